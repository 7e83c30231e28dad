"""Ops that run code of other packages: the inner loop of a ufunc, or any C function."""

from __future__ import annotations

import numpy as np

from oarlock_dialect.ops.arrays import require_tensors
from oarlock_dialect.schema import (
    Effect,
    Errors,
    Op,
    broadcast_shapes,
    errors_if,
    may_not_broadcast,
    register,
    require,
    sized,
)
from oarlock_dialect.types import ELEMENT_NAMES, PY_INT, Array, List, Number

_DTYPES = {dtype.name: dtype for dtype in ELEMENT_NAMES}


def loop_dtypes(loop: str) -> tuple[list[np.dtype], list[np.dtype]]:
    """Those of the operands and those of the results, for a loop such as `int64,float64->float64`."""
    given, _, made = (part.split(",") for part in loop.partition("->"))
    require(_DTYPES.keys() >= {*given, *made}, "`loop` must list dtypes")
    return [_DTYPES[name] for name in given], [_DTYPES[name] for name in made]


class Ufunc(Op):
    """The ufunc with the dotted name `ufunc`, by its inner loop for the dtypes in `loop`. The operands broadcast."""

    operands = ("*x",)
    attributes = {"ufunc": str, "loop": str}
    first_format = 4

    def __init__(self, count: int) -> None:
        """An op has a fixed number of results, so there is one for each `count` of them."""
        self.name = "ufunc" if count == 1 else f"ufunc_{count}"
        self.results = ("result",) if count == 1 else tuple(f"result{k}" for k in range(count))

    def infer(self, *operands: Array, ufunc: str, loop: str) -> Array | tuple[Array, ...]:
        require_tensors(*operands)
        parts = ufunc.split(".")
        require(len(parts) > 1 and all(map(str.isidentifier, parts)), "`ufunc` must be a dotted name")
        given, made = loop_dtypes(loop)
        require(given == [x.dtype for x in operands], "the operands must have the dtypes of the loop")
        require(len(made) == len(self.results), "the loop has another number of results")
        results = tuple(sized(broadcast_shapes(*(x.shape for x in operands)), dtype) for dtype in made)
        return results if results[1:] else results[0]

    def raises(self, *operands: Array, ufunc: str, loop: str) -> Errors:
        # `Exception` stands for whatever the loop itself raises.
        return Exception, *errors_if(may_not_broadcast(*(x.shape for x in operands)), ValueError)


UFUNCS = {count: register(Ufunc(count)) for count in (1, 2, 4)}
"""By their number of results. No ufunc of SciPy has another number."""


class Lend(Op):
    """C gets the address of `array`, and may use it in any later `c_call`. It is never saved.

    C sees the order in memory, so this uses the result of the array's `is_packed`. That refuses an unknown order.
    """

    name = "lend"
    operands = ("array", "is_packed")
    effect, updates_first, has_result, first_format = Effect.WRITES, True, False, None

    def infer(self, array: Array, is_packed: Number) -> None:
        require(isinstance(array, Array) and array.ref, "the operand must be a reference")


lend = register(Lend())


class Keep(Op):
    """The `c_call` beside it may read and write `arrays`, a reference or a list of them, which must last until here.

    It is never saved.
    """

    name = "keep"
    operands = ("arrays",)
    effect, updates_first, has_result, first_format = Effect.WRITES, True, False, None

    def infer(self, arrays: Array | List) -> None:
        require(isinstance(arrays, List) or getattr(arrays, "ref", False), "the operand must hold references")


keep = register(Keep())


class CCall(Op):
    """Calls the C function at `address` with real scalars, and a pointer for each reference. It is never saved."""

    name = "c_call"
    operands = ("address", "*argument")
    attributes = {"returns": np.dtype}
    effect, first_format = Effect.WRITES, None

    def infer(self, address: Number, *arguments: Array, returns: np.dtype) -> Array:
        require(address == PY_INT, "the address must be an int")
        require(
            all(isinstance(x, Array) and (x.ref or not x.shape) for x in arguments),
            "the arguments must be scalars and references",
        )
        return Array((), returns)


c_call = register(CCall())
