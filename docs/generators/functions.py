"""Writes docs/functions.md from the function table."""

import inspect
import textwrap
from collections import defaultdict
from pathlib import Path

import numpy as np

from oarlock.frontend.catalogue import numpy_entries
from oarlock.frontend.composites.bodies import SOURCES
from oarlock.frontend.model.table import TABLE, Entry
from oarlock_dialect.ops.composites import reduce_mean

PAGE = Path(__file__).parents[1] / "functions.md"

INTRODUCTION = """\
# NumPy and SciPy functions

These can be called in compiled code. Any other, and any parameter that is not listed, is
[left to the interpreter](interpreter.md). [Libraries](libraries.md) has random numbers, ufuncs of other packages, distributions,
sparse matrices, records and times, and the limits of SciPy's functions. `python docs/generators/functions.py` writes this page from the compiler's table.

The dtypes are bool, the signed and unsigned integers, float16, float32, float64, complex64 and complex128.
Axes, dtypes and modes must be known at compile time: constants, or arguments, which are specialised for.
Sizes, slice bounds and indices may depend on the data. What NumPy returns as a view is a view.

## Indexing

Integers, slices, `None`, `...`, integer arrays, lists and boolean masks mix as in NumPy, for reading and
writing. Every index is checked. `a.flat` can be indexed, assigned to by index and looped over.
An assignment with two faults, such as a bad index into a read-only array, may raise the error for either.

An argument may overlap itself, as a writeable sliding window does. Where one operation stores different values in
one element, which of them stays is left open, as in NumPy.

## Overflow

- An array of `2**63` bytes or more raises NumPy's `ValueError`. Where run-time sizes get there by broadcasting, a
  product, `arange`, joining or indexing, it may end the call at once, as `MemoryError` does.
- Computing `2**47` elements or more raises `MemoryError`, even if fusion would give them no memory.
- A float that an integer dtype cannot hold becomes what NumPy makes of one such number on the target: arm64
  saturates, and x86-64 does not. NumPy's own result for a long array can differ from that.
- Complex arrays multiply with a fused multiply-add and scalars without, as in NumPy, so the same parts become infinite.
  In sums of products, running products and `np.multiply` of scalars, a part that overflows may be NaN in its place.

## Limits

| Call | Limit |
| --- | --- |
| `np.pad` | The modes are constant, edge, reflect, symmetric, wrap and empty. |
| Quantiles and percentiles | The methods are linear, lower, higher, nearest and midpoint. |
| `np.nanquantile`, `np.nanpercentile` | Where the first slice is all NaN, NumPy may give a narrower dtype. |
| Histograms | `bins` is a number or the edges. |
| `np.partition`, `np.argpartition` | They call NumPy's own selection, which takes the GIL for a moment. On a GPU they sort, so the order on each side of `kth` differs. Before NumPy 2.3, a bool `kth` is refused. |
| `np.searchsorted`, `np.interp`, `np.digitize` | Points out of order give undefined results, and not NumPy's. |
| `np.dot`, `np.inner`, `np.tensordot` | With a one-element operand, NumPy's zeros may differ in sign, and its `0 * nan` may be 0. |
| `np.clip` | A zero that meets a bound of zero takes the bound's sign. In NumPy it does so only if a bound is an array. |
| `np.linalg.eig`, `eigvals` | Before NumPy 2.5 the result is real if every eigenvalue is, so the code that uses it is compiled for both dtypes. |
| `np.linalg.cond` | `p="nuc"` raises `LinAlgError` for a singular matrix, where the newest NumPy gives infinity. |
| `np.broadcast_arrays` | A result that had to be broadcast is read-only. |
| `np.trim_zeros` | One dimension. |
| `ndarray.view` | Only to a plain `ndarray`. A wider view that is written or returned needs rows that are known to be whole elements apart, as those of a contiguous array are. In a view as `bool`, a byte above 1 is true, and may be 1 in a copy or when it is viewed as a number again. |
| `as_strided` | Strides are multiples of the item size. The view stays within the argument or the new array that it was sliced from in the same function, or raises `ValueError`. |
| `ndarray.flags` | Not `owndata` or `aligned`. It cannot be printed, copied or returned. Reading `writeable` counts as a write, so a program that does it to a captured array cannot be saved. |
| `ndarray.setflags`, assignment to `shape` or `flags.writeable` | Only on an array or a view that was made in the same block, and that no branch, loop or run-time list has given another name. `writeable` can be cleared, but not set again. From NumPy 2.5, which deprecates it, assignment to `shape` is refused. |
| `np.vectorize` | No `signature` or `cache`, and no list of mixed types. Without `otypes` it makes NumPy's extra first call. Each result is converted at once. A function that prints, draws or writes raises `NotImplementedError` for an array that is not in C order. |
| `scipy.special.logsumexp` | An empty sum over several axes gives `-inf`. SciPy raises `IndexError`. |
| `np.linalg.svd` and its users, such as `pinv` | An infinity raises `LinAlgError`, as a NaN does. NumPy gives NaN or hangs. |
| `np.linalg.pinv` | An empty matrix of integers raises `NotImplementedError`. |
| `np.linalg.qr` | The modes are reduced, complete and r. |
| `np.einsum`, `np.linalg.multi_dot` | Operands are multiplied in pairs, in the order with the fewest multiplications, whatever `optimize` says. With open sizes, the program chooses among up to three orders. Past six operands, only neighbours are paired. `multi_dot`, and `einsum` with `optimize`, refuse mixed dtypes where NumPy might do a step in bool or in a narrower integer. A diagonal that `einsum` returns is read-only. |
| `np.power.at` | It stops at a negative integer exponent. NumPy goes on, and then raises the same error. |
| `np.power.reduce`, `np.arctan2.reduce` | They take the elements in turn. On AVX-512, NumPy's loops for floats may skip some. |
| `np.ldexp` | No `reduce` or `accumulate`. |
| `ufunc.reduce` | `where=` only for `add`, `multiply`, `maximum`, `minimum`, `logical_and` and `logical_or`. |
| Medians, quantiles, histograms, `interp`, `corrcoef`, `nanmax`, `nanmin` | No complex numbers. |
| `arange`, `geomspace`, `erf`, `expit`, `logsumexp` | No complex numbers. |
| `out=` of a reduction | Its dtype must be of the result's kind or a wider one. |
| `ufunc.at` | A read-only array raises `ValueError`. NumPy writes to it. |
| `order=` | `"C"` and `"F"`, and `"K"` where it is the default. |
"""

UFUNCS = """\
## Ufuncs

Each takes `out`, `where`, `dtype` and `casting`, and has the method `at`. Those of two operands also have
`outer`, `reduce` and `accumulate`, and `add`, `multiply`, `maximum` and `minimum` have `reduceat`.
Operators and NumPy's aliases, such as `np.abs` and `np.mod`, work too.
"""


def parameters(key):
    entry = TABLE[key]
    if key in (np.mean, np.ndarray.mean):  # Its entry makes a composite op, and passes the arguments on.
        entry = Entry(SOURCES[reduce_mean], is_intrinsic=False)
    given = list(inspect.signature(entry.function).parameters.values())[entry.is_intrinsic :]
    return ["*" * (p.kind is p.VAR_POSITIONAL) + p.name for p in given if p.kind is not p.VAR_KEYWORD]


def spelling(name, key):
    if name.startswith("np.") and getattr(key, "__name__", None) == "__getitem__":
        return f"`{name}[...]`", ""
    if inspect.isdatadescriptor(key):
        return f"`{name}`", ""
    return f"`{name}()`", ", ".join(parameters(key)[name.startswith("ndarray.") :])


def page():
    entries = numpy_entries()
    ufuncs = [name for name in entries if f"{name}.at" in entries]
    sections = defaultdict(list)
    for name, key in entries.items():
        if name not in ufuncs and not isinstance(getattr(key, "__self__", None), np.ufunc):
            title = {"ndarray": "Array methods and attributes", "scipy": "SciPy"}.get(
                name.split(".")[0], "Functions"
            )
            sections[title].append("| {} | {} |".format(*spelling(name, key)))
    parts = [INTRODUCTION, UFUNCS, textwrap.fill(", ".join(f"`{name[3:]}`" for name in ufuncs), 110) + "\n"]
    for title in ("Functions", "Array methods and attributes", "SciPy"):
        parts.append(
            "\n".join([f"## {title}\n", "| Name | Parameters |", "| --- | --- |", *sections[title], ""])
        )
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
