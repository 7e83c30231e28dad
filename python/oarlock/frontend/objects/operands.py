"""Between traced values and the operands and results of array ops."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.builder import definition
from oarlock_dialect.ops import effects, elementwise, views
from oarlock_dialect.regions import producer
from oarlock_dialect.schema import Op, Unsupported
from oarlock_dialect.types import PYTHON_NUMBERS, type_of


def is_number(value: Any) -> bool:
    """Whether it is a Python `bool`, `int` or `float`."""
    return isinstance(value, v.Number) or type(value) in PYTHON_NUMBERS


def is_numpy(value: Any) -> bool:
    return isinstance(value, v.Array | np.generic)


def array(t: Tracer, value: Any) -> v.Array:
    """An array or a NumPy scalar for anything that NumPy would make an array of."""
    if isinstance(value, v.Array):
        return value
    if isinstance(value, np.generic):
        return v.Array(t.ssa(value))
    if is_number(value):
        dtype = PYTHON_NUMBERS[v.python_type(value)].dtype
        return v.Array(t.emit(elementwise.cast, t.ssa(value), dtype=dtype), v.hints_of(value))
    converted = t.call(np.asarray, value)
    if isinstance(converted, v.Encoded):
        raise Unsupported(
            f"an array of {converted.dtype} cannot be used in this way in compiled code", USE_OUTSIDE
        )
    if isinstance(converted, v.Choice):
        raise SplitNeeded(value, converted)
    return converted


class SplitNeeded(Exception):
    """The array that `value` gives has a dtype that is known only at run time."""

    def __init__(self, value: Any, converted: v.Choice) -> None:
        self.value, self.converted = value, converted


def is_new_object(array: v.Array) -> bool:
    """Whether it is made where it is defined, and so is none of the arrays that were there before."""
    if (made_by := producer(array.value)) is None:
        return False
    op = definition(made_by)
    is_view = isinstance(op, views.View) and op is not views.relax
    return op is effects.new or is_view or made_by.name == "func.call"  # Outlined helpers return new arrays.


def tensor(t: Tracer, value: Any) -> ir.Value:
    """What `value` holds now."""
    held = array(t, value)
    return t.emit(effects.read, held.value) if held.type.ref else held.value


def weak(t: Tracer, value: Any) -> ir.Value:
    """As `tensor`, but a Python number stays one, and so does not affect promotion."""
    return t.ssa(value) if is_number(value) else tensor(t, value)


def result(t: Tracer, value: ir.Value, sources: Sequence[Any], keep_rank_0: bool = False) -> v.Array:
    """A computed tensor as NumPy hands it over: a new array or, at rank 0, a scalar."""
    shape = type_of(value).shape
    return derived(t.emit(effects.new, value) if shape or keep_rank_0 else value, sources)


def in_c_order(t: Tracer, value: ir.Value) -> ir.Value:
    """A new array that is C-ordered in NumPy too, whatever the order of what it was computed from."""
    return t.emit(effects.new, value, order="C")


def derived(value: ir.Value, sources: Sequence[Any]) -> v.Array:
    given = [part for part in v.contained(tuple(sources)) if isinstance(part, v.Runtime)]
    # Making inputs constant can fix an open size, or a scalar that comes from scalars, but not data.
    can_be_fixed = None in type_of(value).shape or not any(part.type.shape for part in given)
    return v.Array(
        value,
        v.hints_of(*given) if can_be_fixed else frozenset(),
        v.TensorInfo.combined(*(part.tensor_info for part in given)),
    )


def view(t: Tracer, op: Op, source: Any, sizes_from: Any = (), **attributes: Any) -> v.Array:
    """A view of an array. A scalar has no memory to share, so it gets some first."""
    base = array(t, source)
    reference = base.value if base.type.ref else t.emit(effects.new, base.value)
    return derived(t.emit(op, reference, **attributes), [base, sizes_from])


def entry(t: Tracer, value: Any) -> int | ir.Value:
    """An index or a size, for a `Sizes` attribute."""
    number = t.call(operator.index, value)
    return number.value if isinstance(number, v.Number) else max(min(number, 2**63 - 1), 1 - 2**63)


def as_tuple(t: Tracer, value: Any) -> tuple[Any, ...]:
    """A shape or some axes, given as one integer or as several."""
    is_one = is_number(value) or value is None or (is_numpy(value) and not value.shape)
    is_one = is_one or (not is_numpy(value) and hasattr(v.python_type(value), "__index__"))
    return (value,) if is_one else tuple(t.items(value))


def known_integer(t: Tracer, value: Any, what: str) -> int:
    return int(t.constant(t.call(operator.index, value), what))


def known_axes(t: Tracer, value: Any, rank: int) -> tuple[int, ...]:
    axes = tuple(known_integer(t, axis, "an axis") for axis in as_tuple(t, value))
    return tuple(t.call(np.lib.array_utils.normalize_axis_tuple, axes, rank))


def known_dtype(t: Tracer, value: Any) -> np.dtype:
    return t.call(np.dtype, value)
