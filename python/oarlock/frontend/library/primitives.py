"""What the library needs and Python has no spelling for."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.evaluation import raising
from oarlock.frontend.evaluation.calls import evaluate_now
from oarlock.frontend.heap import lists
from oarlock.frontend.limits import SMALL_LIST
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import TABLE, primitive
from oarlock.frontend.objects import operands
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import arrays, views
from oarlock_dialect.schema import OPS, ROW_LENGTH, Unsupported


@primitive
def refuse(t: Tracer, cause: str, fix: str = "") -> None:
    """Raise `CompileError` at the user's line."""
    raise Unsupported(cause, fix)


@primitive
def slower_than_python(t: Tracer, what: str) -> None:
    """`what` takes time in proportion to a container's size, where CPython's does not, so a loop may be quadratic."""
    if t.budget.can_interpret and t.loops.enclosing:
        raise Unsupported(
            f"{what} in a loop is slower in compiled code than in the interpreter", "keep a list"
        )


@primitive
def is_from_outside(t: Tracer, box: v.Object) -> bool:
    """Whether it may be an object on the heap that the entry has made of the caller's."""
    return box.is_on_heap and t.hints.heap.note_used(box.shape).is_from_outside


@primitive
def without_effects(t: Tracer, function: Any, cause: str, fix: str) -> Any:
    """`function()`, for a call that CPython may not make. It is refused if a program could tell that it was made."""
    before, began, changes = dict(t.path.state), v.tick(), t.visible_changes
    result = t.call(function)
    older = ((box, x) for box, x in t.path.state.items() if box.born < began and x is not v.DEAD)
    if t.visible_changes != changes or any(x is not before.get(box, box.initial) for box, x in older):
        raise Unsupported(cause, fix)
    return result


@primitive
def warn(t: Tracer, category: str, message: str, value: Any = 0) -> None:
    """Issue a warning, with a Python number for any `{}` in `message`."""
    raising.warn(t, category, message, value)


@primitive
def known(t: Tracer, value: Any, what: str) -> Any:
    """`value` as a constant. An argument that it depends on is specialised for; otherwise this refuses."""
    return t.constant(value, what)


@primitive
def is_known(t: Tracer, value: Any) -> bool:
    return v.is_constant(value)


@primitive
def for_each_type(t: Tracer, function: Any, value: Any) -> Any:
    """`function(value)`, traced once for each type or rank that `value` may have at run time."""
    return t.call(function, value)


@primitive
def axes_of(t: Tracer, axis: Any, rank: int) -> tuple[int, ...]:
    """One axis, several or `None` for all, as a constant tuple of axes that count from 0."""
    return tuple(range(rank)) if axis is None else operands.known_axes(t, axis, rank)


@primitive
def dtype_from(t: Tracer, function: Any, *args: Any) -> np.dtype:
    """The dtype that NumPy's `function` gives for arguments of these types. It raises what NumPy would."""

    def sample(x: Any) -> Any:
        if isinstance(x, v.Array):
            return np.ones((1,) * x.rank, x.dtype)
        return x.type.python(1) if isinstance(x, v.Number) else t.constant(x, "this argument")

    samples = [sample(x) for x in args]
    return evaluate_now(t, lambda: np.asarray(function(*samples)).dtype)


@primitive
def windows(t: Tracer, x: Any, axis: int, size: Any) -> v.Array:
    """A read-only view with a new last axis, which runs over each `size` neighbours along `axis`."""
    return operands.view(t, views.windows, x, size, axis=axis, sizes=(operands.entry(t, size),))


@primitive
def main_diagonal(t: Tracer, x: Any) -> v.Array:
    """A read-only view of the diagonal of the last two axes."""
    return operands.view(t, views.diagonal, x)


@primitive
def fold(t: Tracer, name: str, x: Any, axes: tuple[int, ...], keepdims: Any) -> v.Array:
    """The `sum`, `prod`, `max`, `min`, `any` or `all` over `axes`."""
    keep = int(bool(t.constant(keepdims, "`keepdims`")))
    return operands.result(
        t, t.emit(OPS[f"reduce_{name}"], operands.tensor(t, x), axes=tuple(sorted(axes)), keepdims=keep), [x]
    )


@primitive
def iota(t: Tracer, count: Any) -> v.Array:
    """`np.arange(count)`, for an integer."""
    return operands.result(t, t.emit(arrays.iota, shape=(operands.entry(t, count),)), [count])


@primitive
def take(t: Tracer, x: Any, indices: Any, axis: int, clip: bool = False) -> v.Array:
    """With `clip`, there is no pass over the indices to check them, so it suits those known to be valid."""
    op = arrays.take_clipped if clip else arrays.take
    taken = t.emit(op, operands.tensor(t, x), operands.tensor(t, indices), axis=axis)
    return operands.result(t, taken, [x, indices])


@primitive
def apply(t: Tracer, name: str, /, *given: Any, **attributes: int) -> Any:
    """An op that has no NumPy spelling, such as those of `oarlock_dialect.ops.routines`. Several results are a tuple."""
    emitted = t.emit(OPS[name], *(operands.tensor(t, x) for x in given), **attributes)
    if isinstance(emitted, tuple):
        return tuple(operands.result(t, value, given) for value in emitted)
    return operands.result(t, emitted, given)


@primitive
def fourier(t: Tracer, name: str, x: Any, scale: Any, axis: int, points: Any) -> v.Array:
    """`scale` times the plain sums of `fft`, `ifft`, `rfft` or `irfft`."""
    transformed = t.emit(
        OPS[name],
        operands.tensor(t, x),
        operands.tensor(t, scale),
        axis=axis,
        sizes=(operands.entry(t, points),),
    )
    return operands.result(t, transformed, [x, points])


@primitive
def concat(t: Tracer, parts: tuple[Any, ...], axis: int) -> v.Array:
    """Join a fixed number of arrays."""
    tensors = [operands.tensor(t, part) for part in parts]
    while len(tensors) > ROW_LENGTH:
        tensors = [
            t.emit(arrays.concat, *tensors[k : k + ROW_LENGTH], axis=axis)
            for k in range(0, len(tensors), ROW_LENGTH)
        ]
    return operands.result(t, t.emit(arrays.concat, *tensors, axis=axis), parts)


@primitive
def is_packed(t: Tracer, x: Any) -> Any:
    """Whether an array is contiguous in C order."""
    return v.Number(t.emit(arrays.is_packed, x.value)) if x.type.ref else True


@primitive
def scipy_special(t: Tracer, name: str, *args: Any) -> Any:
    """A function of `scipy.special`, which need not be installed."""
    return TABLE[f"scipy.special.{name}"].function(t, *args)


@primitive
def elements_of(t: Tracer, items: Any) -> v.Array | None:
    """An array of the items of a list on the heap, if they are numbers of one type."""
    found = lists.elements(t, items) if v.is_on_heap(items) and items.kind is list else None
    return found and operands.result(t, found, ())


@primitive
def set_elements(t: Tracer, items: v.Object, x: v.Array) -> None:
    lists.set_elements(t, items, operands.tensor(t, x))


@primitive
def list_of(t: Tracer, x: v.Array) -> v.Object | None:
    """`x.tolist()` in one step, if that gives a list on the heap with rows like the elements of `x`."""
    is_long = x.rank == 1 and (x.shape[0] is None or x.shape[0] > SMALL_LIST)
    if not (t.hints.heap.is_on and is_long and x.dtype in (np.bool_, np.int64, np.float64)):
        return None
    return lists.of_elements(t, t.hints.heap.shape_at(t.site(), list), operands.tensor(t, x))


@primitive
def sorted_now(t: Tracer, keys: Any, reverse: bool) -> Any:
    """The order that sorts a list of constants, or `None` if they are not all constants."""
    items = tuple(t.items(keys))
    if not v.is_constant(items):
        return None
    return evaluate_now(t, lambda: tuple(sorted(range(len(items)), key=items.__getitem__, reverse=reverse)))
