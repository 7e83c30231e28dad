"""The op that each function of NumPy and Oarlock records in a pass: the one that the front end emits for it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import oarlock
from oarlock.frontend.definitions import DEFINITIONS, Definition, ends_with, first_normalized_axis
from oarlock.ir.errors import RewriteError
from oarlock.ir.expressions import derive
from oarlock.ir.values import CALLS, Value, apply, with_axes_swapped, with_last_axes_swapped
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
    elif isinstance(_op, arrays.Reduction):
        CALLS[getattr(np, _op.name.removeprefix("reduce_"))] = functools.partial(_reduction, _op)
for _definition in DEFINITIONS.values():
    CALLS[_definition.function] = functools.partial(_composite, _definition)
CALLS |= {
    oarlock.erf: lambda x, name=None: apply(OPS["erf"], x),
    np.amax: CALLS[np.max],
    np.amin: CALLS[np.min],
    np.where: functools.partial(apply, ew.where),
    np.matmul: functools.partial(apply, arrays.matmul),
    np.dot: functools.partial(apply, arrays.matmul),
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


@_records(oarlock.matmul)
def _matmul(x: Any, y: Any, transpose_x: bool = False, transpose_y: bool = False, name: Any = None) -> Value:
    left, right = (
        with_last_axes_swapped(z) if swap else z for z, swap in ((x, transpose_x), (y, transpose_y))
    )
    return apply(arrays.matmul, left, right)


@_records(oarlock.slice)
def _slice(input: Any, axes: Any, starts: Any, ends: Any) -> Value:
    steps = (1,) * len(axes) if isinstance(axes, Sequence) else derive(lambda x: (1,) * len(x), axes)
    return apply(views.slice_, input, axes=axes, starts=starts, ends=ends, steps=steps)


@_records(oarlock.reshape)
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
