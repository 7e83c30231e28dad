"""`array[index]`, read and written. Indices that are arrays are handed on to `selection`."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.frontend.control import flow
from oarlock.frontend.intrinsics.conversions import only_element
from oarlock.frontend.library.common import stored_value
from oarlock.frontend.library.core import selection
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import intrinsic
from oarlock.frontend.objects import classes, operands
from oarlock.frontend.releases import BEFORE_2_4
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import effects, views
from oarlock_dialect.ops.views import FAR

_VALID = "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean arrays are valid indices"


@dataclass
class _Selection:
    view: v.Array
    """The array, after the index's slices, new axes and (unless there are `arrays`) integers."""
    is_element: bool = False
    copies: bool = False
    arrays: tuple[Any, ...] = ()
    axes: tuple[int, ...] = ()
    """The first axis of `view` that each of `arrays` indexes."""
    adjacent: bool = True


def _index_part(t: Tracer, part: Any) -> Any:
    if part is None or part is Ellipsis or isinstance(part, slice):
        return part
    if issubclass(v.python_type(part), list | tuple | range):
        listed = t.call(selection.index_array, part)
        if isinstance(listed, v.Choice):
            raise operands.SplitNeeded(part, listed)
        part = listed
    if isinstance(part, v.Wide) or (isinstance(part, v.Object) and classes.special(t, part, "__index__")):
        part = t.call(operator.index, part)
    if isinstance(part, int) and not isinstance(part, bool):
        return int(part)
    if not (operands.is_number(part) or operands.is_numpy(part)):
        t.throw(IndexError(_VALID))
    if _kind(part) not in "biu":
        t.throw(IndexError(_VALID))
    return operands.array(t, part) if _kind(part) == "b" else part


def _kind(part: Any) -> str:
    return np.dtype(part.type.dtype if isinstance(part, v.Runtime) else type(part)).kind


def _is_mask(part: Any) -> bool:
    return isinstance(part, v.Array) and part.dtype == bool


def _is_array(part: Any) -> bool:
    return isinstance(part, v.Array) and (part.rank > 0 or _is_mask(part))


def _axes_used(part: Any) -> int:
    if part is None or part is Ellipsis:
        return 0
    return part.rank if _is_mask(part) else 1


def _bounds(t: Tracer, part: slice) -> list[Any]:
    step = 1 if part.step is None else t.call(operator.index, part.step)

    def bound(given: Any, rising: int, falling: int) -> Any:
        return (
            flow.branch(t, t.call(operator.gt, step, 0), lambda: rising, lambda: falling)
            if given is None
            else given
        )

    return [operands.entry(t, x) for x in (bound(part.start, 0, FAR), bound(part.stop, FAR, -FAR), step)]


def _select(t: Tracer, x: v.Array, index: Any) -> _Selection:
    if isinstance(index, v.Object) and v.public_type(index) is tuple:
        index = tuple(t.items(index))
    parts = [_index_part(t, part) for part in (index if isinstance(index, tuple) else (index,))]
    used, ellipses = sum(map(_axes_used, parts)), sum(part is Ellipsis for part in parts)
    if ellipses > 1:
        t.throw(IndexError("an index can only have a single ellipsis ('...')"))
    if used > x.rank:
        t.throw(
            IndexError(f"too many indices for array: array is {x.rank}-dimensional, but {used} were indexed")
        )
    advanced = any(map(_is_array, parts))
    slices, picks, new_axes, arrays, axis, kept = {}, {}, [], {}, 0, 0
    for position, part in enumerate(parts):
        width = x.rank - used if part is Ellipsis else _axes_used(part)
        if part is None:
            new_axes.append(kept)
        elif isinstance(part, slice):
            if any(bound is not None for bound in v.parts_of(part)):
                slices[axis] = _bounds(t, part)
        elif _is_mask(part) and not part.rank:  # A single bool is a mask on a new axis.
            new_axes.append(kept)
            arrays[position] = (operands.view(t, views.expand_dims, part, axes=(0,)), kept)
            kept += 1
        elif advanced and part is not Ellipsis:
            arrays[position] = (part, kept)
        elif part is not Ellipsis:
            picks[axis] = operands.entry(t, part)
        kept += (part is None) + width * (axis not in picks or width == 0)
        axis += width
    view = x
    if slices:
        starts, ends, steps = zip(*slices.values(), strict=True)
        view = operands.view(
            t, views.slice_, view, tuple(parts), axes=tuple(slices), starts=starts, ends=ends, steps=steps
        )
    if picks:
        view = operands.view(t, views.pick, view, axes=tuple(picks), indices=tuple(picks.values()))
    if new_axes:
        view = operands.view(t, views.expand_dims, view, axes=tuple(new_axes))
    if advanced:
        indices, axes = zip(*arrays.values(), strict=True)
        return _Selection(
            view, arrays=indices, axes=axes, adjacent=max(arrays) - min(arrays) == len(arrays) - 1
        )
    # An integer array of rank 0 indexes as an integer does, but what it gives is a copy.
    copies = any(isinstance(part, v.Array) and part.type.ref for part in parts)
    return _Selection(view, is_element=not view.rank and not ellipses, copies=copies)


@intrinsic(np.ndarray.__getitem__)
def _get(t: Tracer, x: Any, index: Any) -> Any:
    chosen = _select(t, operands.array(t, x), index)
    if chosen.arrays:
        gathered = t.call(selection.gather, chosen.view, chosen.arrays, chosen.axes, chosen.adjacent)
        return operands.derived(gathered.value, [x])
    if chosen.is_element or chosen.copies or not chosen.view.type.ref:
        return operands.result(t, operands.tensor(t, chosen.view), [x], keep_rank_0=not chosen.is_element)
    # `x[:]` is another object than `x`. The library writes `[()]` only to make scalars, so that is left out.
    if isinstance(x, v.Array) and chosen.view.value == x.value and index != ():
        return operands.view(t, views.slice_, x, axes=(), starts=(), ends=(), steps=())
    return operands.derived(chosen.view.value, [chosen.view])


@intrinsic(np.ndarray.__setitem__)
def _set(t: Tracer, x: Any, index: Any, value: Any) -> None:
    if not (isinstance(x, v.Array) and x.type.ref):
        t.throw(TypeError(f"'numpy.{v.python_type(x).__name__}' object does not support item assignment"))
    chosen = _select(t, operands.array(t, x), index)
    if isinstance(value, tuple | v.Object) and v.public_type(value) in (list, tuple):
        if not chosen.arrays and chosen.view.rank:
            return t.call(selection.store_items, chosen.view, value)
    stored = stored_value(t, value, x.dtype, checked=not chosen.arrays)
    if chosen.arrays:
        t.call(selection.scatter, chosen.view, chosen.arrays, chosen.axes, chosen.adjacent, stored)
    elif chosen.is_element and stored.rank and BEFORE_2_4:
        t.call(operator.setitem, chosen.view, (), t.call(only_element, stored, ValueError))
    elif chosen.is_element and stored.rank:
        t.throw(ValueError("setting an array element with a sequence."))
    else:
        t.emit(effects.write, chosen.view.value, operands.tensor(t, stored))


def update_at(ufunc: np.ufunc, t: Tracer, a: Any, indices: Any, b: Any = None, /) -> None:
    """`ufunc.at`, in which an element that is selected twice is updated twice."""
    if not (isinstance(a, v.Array) and a.type.ref):
        t.throw(TypeError("first operand must be array"))
    if (b is None) != (ufunc.nin == 1):
        t.throw(ValueError(f"second operand {'needed for' if b is None else 'provided when unary'} ufunc"))
    chosen, given = _select(t, operands.array(t, a), indices), () if b is None else (operands.array(t, b),)
    if chosen.arrays:
        t.call(
            selection.scatter,
            chosen.view,
            chosen.arrays,
            chosen.axes,
            chosen.adjacent,
            *given or (None,),
            ufunc,
        )
    else:
        t.call(ufunc, chosen.view, *given, out=chosen.view, casting="unsafe")
