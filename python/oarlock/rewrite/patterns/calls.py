"""The op that each function of NumPy and Oarlock records in a pass: the one that the front end emits for it."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from oarlock.frontend.composites.definitions import DEFINITIONS, Definition, ends_with, first_normalized_axis
from oarlock.rewrite.errors import Declined, RewriteError
from oarlock.rewrite.patterns.expressions import derive, known
from oarlock.rewrite.patterns.values import CALLS, Value, apply, with_axes_swapped, with_last_axes_swapped
from oarlock.tensor import arithmetic, core, manipulation
from oarlock_dialect.ops import arrays, composites, views
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.views import FAR
from oarlock_dialect.schema import OPS, Op


def _records(*functions: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(handler: Callable[..., Any]) -> Callable[..., Any]:
        CALLS.update(dict.fromkeys(functions, handler))
        return handler

    return register


def _reduction(op: Op, a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Value:
    return apply(op, a if dtype is None else _astype(a, dtype), axes=axis, keepdims=keepdims)


def _composite(definition: Definition, *args: Any, **kwargs: Any) -> Value:
    try:
        operands, options = definition.split(args, kwargs)
    except TypeError as error:
        raise RewriteError(f"the op `{definition.op.name}` cannot stand for this call: {error}") from None
    if definition.op is composites.add_n and isinstance(operands[0], list | tuple):
        operands = list(operands[0])
    elif definition.op is composites.layer_norm:
        derive(ends_with, operands[0].shape, options["begin_norm_axis"]).EQ(True)
        options["begin_norm_axis"] = derive(first_normalized_axis, options["begin_norm_axis"])
    return apply(definition.op, *operands, **options)


for _op in OPS.values():
    if isinstance(_op, ew.Elementwise):
        CALLS[_op.like or _op.spelling] = functools.partial(apply, _op)
    elif isinstance(_op, arrays.Reduction) and not _op.lowered:
        CALLS[getattr(np, _op.name.removeprefix("reduce_"))] = functools.partial(_reduction, _op)
for _definition in DEFINITIONS.values():
    CALLS[_definition.function] = functools.partial(_composite, _definition)
CALLS |= {
    core.erf: lambda x, name=None: apply(OPS["erf"], x),
    np.amax: CALLS[np.max],
    np.amin: CALLS[np.min],
    np.where: functools.partial(apply, ew.where),
    np.matmul: functools.partial(apply, arrays.matmul),
    np.copy: lambda a: a,
    np.size: lambda a: a.size,
    np.ravel: lambda a: a.reshape(-1),
    np.matrix_transpose: with_last_axes_swapped,
    np.stack: lambda arrays, axis=0: np.concatenate([np.expand_dims(x, axis) for x in arrays], axis),
    np.hstack: lambda tup: np.concatenate(tup, derive(lambda rank: min(rank - 1, 1), tup[0].ndim)),
    np.zeros_like: lambda a, dtype=None: np.full_like(a, 0, dtype),
    np.ones_like: lambda a, dtype=None: np.full_like(a, 1, dtype),
    np.std: lambda *args, **kwargs: np.sqrt(np.var(*args, **kwargs)),
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.swapaxes: lambda a, axis1, axis2: with_axes_swapped(a, axis1, axis2),
    np.transpose: lambda a, axes=None: apply(views.transpose, a, axes=axes),
    np.reshape: lambda a, shape: apply(views.reshape, a, shape=shape),
    np.broadcast_to: lambda array, shape: apply(views.broadcast_to, array, shape=shape),
    np.expand_dims: lambda a, axis: apply(views.expand_dims, a, axes=axis),
    np.concatenate: lambda parts, axis=0: apply(arrays.concat, *parts, axis=axis),
    np.take: lambda a, indices, axis: apply(arrays.take, a, indices, axis=axis),
}


@_records(np.astype)
def _astype(a: Any, dtype: Any) -> Value:
    return apply(ew.cast, a, dtype=dtype)


@_records(np.dot)
def _dot(a: Any, b: Any) -> Value:
    product = apply(arrays.matmul, a, b)
    left, right = (Value(operand).ndim for operand in product.node.operands)
    derive(_dot_is_matmul, left, right).EQ(True)
    return product


def _dot_is_matmul(left: int, right: int) -> bool:
    return min(left, right) > 0 and (left == 1 or right <= 2)


@_records(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for function, bound in ((np.maximum, a_min), (np.maximum, min), (np.minimum, a_max), (np.minimum, max)):
        a = a if bound is None else function(a, bound)
    return a


@_records(np.var)
def _variance(a: Value, axis: Any = None, *, keepdims: bool = False) -> Any:
    centred = a - np.mean(a, axis, keepdims=True)
    return np.mean(centred * centred, axis, keepdims=keepdims)


@_records(np.full_like)
def _full_like(a: Value, fill_value: Any, dtype: Any = None) -> Value:
    element = derive(np.asarray, fill_value, a.dtype if dtype is None else dtype)
    return apply(views.broadcast_to, element, shape=a.shape)


@_records(np.vstack)
def _vstack(tup: Sequence[Any]) -> Any:
    tup[0].ndim.GE(2)
    return np.concatenate(tup)


@_records(np.moveaxis)
def _moveaxis(a: Value, source: Any, destination: Any) -> Value:
    def moved(rank: int) -> tuple[int, ...]:
        return np.moveaxis(np.empty(range(rank)), source, destination).shape

    return apply(views.transpose, a, axes=derive(moved, a.ndim))


@_records(np.squeeze, manipulation.squeeze)
def _squeeze(a: Value, axis: Any = None) -> Value:
    def dropped(shape: tuple[int | None, ...]) -> tuple[int, ...]:
        ones = tuple(k for k, size in enumerate(shape) if size == 1)
        axes = ones if axis is None else normalize_axis_tuple(axis, len(shape))
        if not {*axes} <= {*ones} or (axis is None and None in shape):
            raise Declined(f"the shape {shape} is not known to have ones to squeeze there")
        return tuple(sorted(axes))

    axes = derive(dropped, a.shape)
    return apply(views.pick, a, axes=axes, indices=derive(lambda axes: (0,) * len(axes), axes))


@_records(manipulation.flatten)
def _flatten(x: Value, start_axis: int = 0, stop_axis: int = -1) -> Value:
    def merged(shape: tuple[int, ...]) -> tuple[int, ...]:
        return manipulation.flatten(np.broadcast_to(0, known(shape, x.shape)), start_axis, stop_axis).shape

    return apply(views.reshape, x, shape=derive(merged, x.shape))


@_records(np.split)
def _split(ary: Value, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    if isinstance(cuts := indices_or_sections, int):
        ary.shape[axis].Mod(cuts).EQ(0)
        cuts = [ary.shape[axis] // cuts * k for k in range(1, cuts)]
    return [_slice(ary, [axis], [a], [b]) for a, b in itertools.pairwise([0, *cuts, ary.shape[axis]])]


@_records(manipulation.split)
def _split_by_sizes(x: Value, num_or_sections: Any, axis: int = 0) -> list[Value]:
    if isinstance(num_or_sections, int):
        return _split(x, num_or_sections, axis)
    rest = x.shape[axis] - sum(num_or_sections) - 1
    sizes = [rest if isinstance(size, int) and size == -1 else size for size in num_or_sections]
    x.shape[axis].EQ(sum(sizes))
    return _split(x, list(itertools.accumulate(sizes[:-1])), axis)


@_records(arithmetic.matmul)
def _matmul(x: Any, y: Any, transpose_x: bool = False, transpose_y: bool = False, name: Any = None) -> Value:
    left, right = (
        with_last_axes_swapped(z) if swap else z for z, swap in ((x, transpose_x), (y, transpose_y))
    )
    return apply(arrays.matmul, left, right)


@_records(manipulation.slice)
def _slice(input: Any, axes: Any, starts: Any, ends: Any) -> Value:
    steps = (1,) * len(axes) if isinstance(axes, Sequence) else derive(lambda x: (1,) * len(x), axes)
    return apply(views.slice_, input, axes=axes, starts=starts, ends=ends, steps=steps)


@_records(manipulation.reshape)
def _reshape(x: Any, shape: Any, name: Any = None) -> Value:
    def with_kept_sizes(old: tuple[int, ...], new: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(old[axis] if size == 0 and axis < len(old) else size for axis, size in enumerate(new))

    return apply(views.reshape, x, shape=derive(with_kept_sizes, x.shape, shape))


@_records(np.ndarray.__getitem__)
def _index(x: Value, index: Any) -> Value:
    """Slices, then integers, then new axes: one op for each kind. After `...`, axes count from the end."""
    parts = list(index) if isinstance(index, tuple) else [index]
    if any(isinstance(part, Value | np.ndarray | list) for part in parts):
        raise RewriteError("a pass cannot index with an array; use `np.take(x, indices, axis)`")
    if sliced := _placed([part for part in parts if part is not None], _cuts):
        starts, ends, steps = zip(*map(_bounds, sliced.values()), strict=True)
        x = apply(views.slice_, x, axes=tuple(sliced), starts=starts, ends=ends, steps=steps)
    if picked := _placed([part for part in parts if part is not None], _picks):
        x = apply(views.pick, x, axes=tuple(picked), indices=tuple(picked.values()))
    if added := _placed([part for part in parts if not _picks(part)], lambda part: part is None):
        x = apply(views.expand_dims, x, axes=tuple(added))
    return x


def _cuts(part: Any) -> bool:
    return isinstance(part, slice) and any(x is not None for x in (part.start, part.stop, part.step))


def _picks(part: Any) -> bool:
    return not (part is None or part is Ellipsis or isinstance(part, slice))


def _placed(parts: list[Any], is_wanted: Callable[[Any], bool]) -> dict[int, Any]:
    gap = next((position for position, part in enumerate(parts) if part is Ellipsis), len(parts))
    return {k if k < gap else k - len(parts): part for k, part in enumerate(parts) if is_wanted(part)}


def _bounds(part: slice) -> tuple[Any, Any, Any]:
    step = 1 if part.step is None else part.step
    first, last = (FAR, -FAR) if step < 0 else (0, FAR)
    return first if part.start is None else part.start, last if part.stop is None else part.stop, step
