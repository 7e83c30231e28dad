"""Writes docs/dialect.md from the op table."""

import inspect
from pathlib import Path

import numpy as np

import oarlock
from oarlock.frontend.composites.definitions import DEFINITIONS
from oarlock.nn import functional
from oarlock.rewrite.patterns.paddle_names import PADDLE_OPS
from oarlock_dialect.ops import (
    arrays,
    effects,
    elementwise,
    foreign,
    python_numbers,
    random,
    routines,
    solvers,
    views,
    warnings,
)
from oarlock_dialect.ops.composites import Composite
from oarlock_dialect.ops.lowered import Lowered
from oarlock_dialect.ops.text import TextOp
from oarlock_dialect.schema import OPS, ROW_LENGTH, Effect, Op, Sizes

PAGE = Path(__file__).parents[1] / "dialect.md"

INTRODUCTION = f"""\
# The `oar` dialect

A program is a `func.func` of `oar` ops, with `scf.if`, `scf.for` and `scf.while` for control flow. Ops print in
MLIR's generic form. `python docs/generators/dialect.py` writes this page from the op table, which also generates
the dialect's IRDL.

```mlir
func.func @main(%x: tensor<?x6xf32>) -> !oar.ref<tensor<?xf32>> {{
  %0 = "oar.tanh"(%x) : (tensor<?x6xf32>) -> tensor<?x6xf32>
  %1 = "oar.reduce_sum"(%0) {{axes = array<i64: 1>, keepdims = 0}} : (tensor<?x6xf32>) -> tensor<?xf32>
  %2 = "oar.new"(%1) : (tensor<?xf32>) -> !oar.ref<tensor<?xf32>>
  return %2 : !oar.ref<tensor<?xf32>>
}}
```

## Types

| Type | Holds |
| --- | --- |
| `i1`, `i64`, `f64`, `complex<f64>` | A Python `bool`, `int`, `float` or `complex`. It promotes weakly. |
| `tensor<?x6xf32>` | An immutable array. `?` is an open dimension, and rank 0 is a NumPy scalar. |
| `!oar.ref<tensor<?x6xf32>>` | A strided view of memory that others may share and write. |
| `!oar.list<T>` | A mutable list of numbers, scalars, references or lists. |
| `!oar.buffer<f32>` | Flat, reference-counted memory. It appears once kernels are formed. |

Elements are `i1`, `i8` to `i64`, `ui8` to `ui64`, `f16`, `f32`, `f64`, `complex<f32>` and `complex<f64>`.

## Functions

| Kind | Declared by | Is |
| --- | --- | --- |
| Program | Being public | What the runtime calls |
| Callee | `oar.callee` | What `func.call` calls. It may raise, have several results, and be recursive. |
| Composite | `oar.composite` | The body of a [composite](#composites). A private function that declares no kind is one too. |
| Kernel | `oar.kernel` | A fused loop nest. It appears once kernels are formed. |

## Operands and attributes

The types of an op's results follow from its operands and attributes. An operand marked `*` stands for
up to {ROW_LENGTH} operands of any types, and the op then has `operandSegmentSizes`: a one for each operand that is
there, and a zero for each that is not. Axes count from 0.

| Kind | In MLIR |
| --- | --- |
| int | An `i64` |
| ints | An `array<i64>` |
| sizes | An `array<i64>` in which each -2^63 stands for the next of the `i64` operands after the named ones |
| text, dtype | A string. A dtype has NumPy's name. |
| data | Dense elements |
| type | A type |
| dict | A dictionary of attributes |

An op is pure unless its table gives an effect. Where only the run can tell that NumPy would raise, as with an
index or an open size, the op raises too. That is ordered like any other effect.

| Effect | The op |
| --- | --- |
"""

KINDS = {
    int: "int",
    tuple: "ints",
    Sizes: "sizes",
    str: "text",
    np.dtype: "dtype",
    np.ndarray: "data",
    object: "type",
    dict: "dict",
}

SECTIONS = {
    "Random numbers": (
        (random,),
        "[The saved format](format.md#generators) describes each generator's state.",
    ),
    "Elementwise": (elementwise.Elementwise, "Each broadcasts and promotes its operands as NumPy does."),
    "Reductions": (arrays.Reduction, "Each folds `axes` away, in the dtype that NumPy would use."),
    "Views": (
        views.View,
        "Of a tensor each gives a tensor, and of a reference a reference to the same memory.",
    ),
    "Python numbers": (
        python_numbers.PythonArithmetic,
        "Each gives Python's result or raises Python's error.",
    ),
    "Composites": (
        Composite,
        "Each stays one op until the rewrite passes have run. It gives what the private function `body` (text)\n"
        "gives: a tensor of `type`, or one of `errors` (text). The body is already specialised for the attributes below,\n"
        "which are there for patterns to read. Those of the kind data hold a Python int or float.",
    ),
    "Library routines": ((routines, solvers), "These call NumPy's sorts, selection and FFTs, and LAPACK."),
    "Foreign code": ((foreign,), "These call the inner loops of ufuncs, and C functions."),
    "References, lists and the interpreter": (
        (effects, warnings),
        "[The saved format](format.md#templates) describes templates.",
    ),
    "Lowered ops": (
        Lowered,
        "`form-kernels` and later passes make these. They are never saved, and may change in any release.\n\n"
        "Between kernels, constants and index arithmetic are `arith` ops, and other scalars are elementwise ops on\n"
        "signless types. There `unsigned` (ints) lists the unsigned operands, with the result counted last, and\n"
        "`c_library` asks for the C library's function. `expand-scalars` turns those into machine code, and removes\n"
        "`check`, `check_index`, `fails`, `size` and `alias_class`.",
    ),
    "Other ops": (Op, "These make, measure, convert and combine values."),
}


def section_of(op):
    if op.lowered:
        return "Lowered ops"
    return next(
        title
        for title, (family, _) in SECTIONS.items()
        if (inspect.getmodule(op) in family if isinstance(family, tuple) else isinstance(op, family))
    )


def meaning(op):
    match op:
        case Lowered() | TextOp() if op.description:
            return op.description
        case elementwise.Elementwise() if inspect.getmodule(op) is random:
            return op.lower.__doc__
        case elementwise.Elementwise():
            return f"`{op.spelling}`"
        case arrays.Reduction() if not op.lowered:
            return f"`{op.combine.spelling}.reduce`"
        case python_numbers.PythonArithmetic():
            return f"`operator.{op.function.__name__}`"
        case routines.Packed():
            return (
                f"`{op.unpacked.name}`, as older files have it: one vector of the results, column by column."
            )
        case Composite():
            function = DEFINITIONS[op].function
            home = next(
                x for x in (np, oarlock, functional) if getattr(x, function.__name__, None) is function
            )
            return f"`{home.__name__}.{function.__name__}`"
    return " ".join((type(op).__doc__ or "").split())


def op_cells(op):
    attributes = [f"`{name}`: {KINDS[kind]}" for name, kind in op.attributes.items()]
    attributes += [f"`{name}`: {KINDS[kind]}, optional" for name, kind in op.optional.items()]
    return {
        "Op": f"`{op.name}({', '.join(op.operands)})`",
        "Results": ", ".join(f"`{name}`" for name in op.results) if len(op.results) > 1 else "",
        "Attributes": ", ".join(attributes[: len(op.options)] if isinstance(op, Composite) else attributes),
        "Effect": "" if op.effect is Effect.PURE else op.effect.name.lower(),
        "Meaning": meaning(op),
    }


def paddle_op_cells(name, paddle_op):
    renamed = [f"`{theirs}` is `{ours}`" for theirs, ours in paddle_op.renamed.items()]
    return {
        "Name": f"`{name}`",
        "Op": f"`{paddle_op.op.name}`",
        "Slots": ", ".join(f"`{slot}`" for slot in paddle_op.slots),
        "Attributes": ", ".join(
            [*renamed, *(f"`{x}`" for x in (*paddle_op.implied, paddle_op.constant) if x)]
        ),
    }


def table(rows):
    """Columns that are empty in every row are left out."""
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    lines = [names, ["---"] * len(names), *([row[name] for name in names] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def page():
    effect_rows = (f"| {x.name.lower()} | {x.value.capitalize()} |\n" for x in Effect)
    parts = [INTRODUCTION + "".join(effect_rows)]
    for title in sorted(SECTIONS, key=lambda title: title == "Lowered ops"):
        rows = [op_cells(OPS[name]) for name in sorted(OPS) if section_of(OPS[name]) == title]
        parts.append(f"## {title}\n\n{SECTIONS[title][1]}\n\n{table(rows)}")
    paddle_ops = table([paddle_op_cells(*entry) for entry in PADDLE_OPS.items()])
    parts.append(f"## PaddlePaddle's names\n\n[`PassDesc.OP`](passes.md) takes these too.\n\n{paddle_ops}")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
