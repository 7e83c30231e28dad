"""What each view op means, as a map between indices. It serves references and tensors alike."""

from __future__ import annotations

from collections.abc import Callable

from oarlock_dialect.ops import views
from oarlock_dialect.ops.views import FAR
from oarlock_dialect.schema import Op
from oarlock_transforms.fusion.memory import IndexMap
from oarlock_transforms.fusion.shapes import Shapes, stretch
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import ZERO, Index, Poly, at_least, at_most, choose


def _transpose(shapes: Shapes, old: Index, axes: tuple[int, ...]) -> IndexMap:
    return IndexMap(
        tuple(old[axis] for axis in axes), lambda index: tuple(index[axes.index(k)] for k in range(len(old)))
    )


def _expand_dims(shapes: Shapes, old: Index, axes: tuple[int, ...]) -> IndexMap:
    sizes = iter(old)
    shape = tuple(nodes.ONE if axis in axes else next(sizes) for axis in range(len(old) + len(axes)))
    return IndexMap(shape, lambda index: tuple(i for axis, i in enumerate(index) if axis not in axes))


def _slice(
    shapes: Shapes, old: Index, axes: tuple[int, ...], starts: Index, ends: Index, steps: Index
) -> IndexMap:
    shape, firsts, strides = list(old), [ZERO] * len(old), [nodes.ONE] * len(old)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        shapes.host.check(step.same(0), ValueError, "slice step cannot be zero")
        firsts[axis], shape[axis] = _slice_range(old[axis], start, end, step)
        strides[axis] = step

    def source(index: Index) -> Index:
        return tuple(first + i * step for first, i, step in zip(firsts, index, strides, strict=True))

    return IndexMap(tuple(shape), source)


def _slice_range(size: Poly, start: Poly, end: Poly, step: Poly) -> tuple[Poly, Poly]:
    """The first index and the length, as `slice.indices` has them.

    A bound is clamped only on the side where that changes a slice that has elements. So `x[1:]` and
    `x[:-1]` get the same expression for their length, and need no check against each other.
    """

    def position(bound: Poly, low: Poly | None, high: Poly | None) -> Poly:
        if high is not None and bound == FAR:
            return high
        if low is not None and bound == -FAR:
            return low
        from_end = bound + size if low is None else at_least(bound + size, low)
        return choose(bound.below(0), from_end, bound if high is None else at_most(bound, high))

    def length(first: Poly, last: Poly, stride: Poly) -> Poly:
        if stride == 1 and _is_modest(first, last):
            return at_least(last - first, 0)
        return at_least(choose(first.below(last), nodes.quotient(last - first - 1, stride) + 1, 0), 0)

    up, down = position(start, ZERO, None), position(start, None, size - 1)
    rising = length(up, position(end, None, size), step)
    falling = length(position(end, Poly.of(-1), None), down, -at_least(step, -FAR))
    return choose(step.below(0), down, up), choose(step.below(0), falling, rising)


def _is_modest(*bounds: Poly) -> bool:
    """Whether bounds are too small for their difference to wrap around."""
    return all(abs(c) < 2**40 and all(x.is_size for x in factors) for b in bounds for factors, c in b.terms)


def _pick(shapes: Shapes, old: Index, axes: tuple[int, ...], indices: Index) -> IndexMap:
    fixed = {
        axis: shapes.host.checked_position(index, axis, old[axis])
        for axis, index in zip(axes, indices, strict=True)
    }

    def source(index: Index) -> Index:
        free = iter(index)
        return tuple(fixed[axis] if axis in fixed else next(free) for axis in range(len(old)))

    return IndexMap(tuple(size for axis, size in enumerate(old) if axis not in fixed), source)


def _broadcast_to(shapes: Shapes, old: Index, shape: Index) -> IndexMap:
    shapes.check_signs(shape)
    shapes.check_stretch(old, shape)
    return stretch(old, shape)


def _windows(shapes: Shapes, old: Index, axis: int, sizes: Index) -> IndexMap:
    (window,) = sizes
    shapes.host.check(
        nodes.either(window.below(0), old[axis].below(window)), ValueError, views.windows.MESSAGE
    )
    shape = (*old[:axis], old[axis] - window + 1, *old[axis + 1 :], window)
    return IndexMap(shape, lambda index: (*index[:axis], index[axis] + index[-1], *index[axis + 1 : -1]))


def _diagonal(shapes: Shapes, old: Index) -> IndexMap:
    return IndexMap((*old[:-2], at_most(*old[-2:])), lambda index: (*index, index[-1]))


READ_ONLY_VIEWS = (views.broadcast_to, views.windows, views.diagonal)
VIEW_RULES: dict[Op, Callable[..., IndexMap]] = {
    views.transpose: _transpose,
    views.expand_dims: _expand_dims,
    views.slice_: _slice,
    views.pick: _pick,
    views.windows: _windows,
    views.diagonal: _diagonal,
    views.broadcast_to: _broadcast_to,
}
