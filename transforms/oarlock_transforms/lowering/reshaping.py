"""`reshape`: the one view that may have to copy."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from oarlock_transforms.fusion.memory import IndexMap, Strided
from oarlock_transforms.fusion.shapes import Shapes, shape_fields
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.access import packed_strides
from oarlock_transforms.kernel_ir.nodes import ONE, ZERO, Index, Node, Poly, choose


def resolved_shape(shapes: Shapes, old: Index, asked: Index, dtype: np.dtype) -> Index:
    """`asked`, with its negative size worked out, after checking that the elements fit."""
    total = Poly.product(old)
    is_unknown = [size.below(0) for size in asked]
    unknowns = sum((choose(unknown, 1, 0) for unknown in is_unknown), ZERO)
    shapes.host.check(ONE.below(unknowns), ValueError, "can only specify one unknown dimension")
    given = Poly.product(
        shapes.checked_sizes([choose(u, 1, size) for u, size in zip(is_unknown, asked, strict=True)], dtype)
    )
    rest = total.divided_by(given) or nodes.quotient(total, given)
    shape = tuple(choose(unknown, rest, size) for unknown, size in zip(is_unknown, asked, strict=True))
    misfit = nodes.either(Poly.product(shape).differs(total), nodes.both(unknowns.same(1), given.same(0)))
    message = f"cannot reshape array of size {{}} into shape {shape_fields(asked)}"
    shapes.host.check(misfit, ValueError, message, total, *asked)
    return shape


def _groups(old: Index, new: Index) -> list[list[int]] | None:
    """For each old axis, the new ones that it is split into. Those of size 1 are left out."""
    groups: list[list[int]] = []
    remaining = [axis for axis, size in enumerate(new) if size != 1]
    for size in old:
        groups.append([])
        while Poly.product(new[axis] for axis in groups[-1]) != size:
            if not remaining:
                return None
            groups[-1].append(remaining.pop(0))
    return None if remaining else groups


def merging_map(old: Index, new: Index) -> IndexMap | None:
    """The reshape as an index map, if all it does is merge axes. It divides, so strides cannot describe it."""
    if (groups := _groups(new, old)) is None:
        return None

    def source(index: Index) -> Index:
        found = [ZERO] * len(old)
        for rest, group in zip(index, groups, strict=True):
            for axis in reversed(group[1:]):
                above = nodes.quotient(rest, old[axis])
                found[axis], rest = rest - above * old[axis], above
            for axis in group[:1]:
                found[axis] = rest
        return tuple(found)

    return IndexMap(new, source)


def splitting_view(old: Index, new: Index) -> IndexMap | None:
    """The reshape as a view, if all it does is split axes and add or drop those of size 1."""
    if (groups := _groups(old, new)) is None:
        return None

    def flat(index: Index, group: list[int]) -> Poly:
        strides = packed_strides(tuple(new[axis] for axis in group))
        return sum((index[axis] * stride for axis, stride in zip(group, strides, strict=True)), ZERO)

    return IndexMap(new, lambda index: tuple(flat(index, group) for group in groups))


def without_copy(array: Strided, new: Index) -> tuple[Node, Strided]:
    """Whether strides can describe `array` in the shape `new`, and the result if they can.

    Neighbouring axes whose strides line up form a run. The new shape may cut a run anywhere, but it
    must also have a cut wherever one run ends and the next begins.
    """
    if array.is_packed:
        return nodes.as_node(True), replace(array, shape=new, strides=packed_strides(new))
    if view := splitting_view(array.shape, new):
        return nodes.as_node(True), array.viewed(view)
    cuts = packed_strides(new)
    strides, possible = list(cuts), []
    passed, continuing = ONE, ZERO
    for size, stride in zip(reversed(array.shape), reversed(array.strides), strict=True):
        begins = nodes.both(size.differs(1), nodes.either(passed.same(1), stride.differs(continuing)))
        possible.append(nodes.either(nodes.negate(begins), *(cut.same(passed) for cut in cuts)))
        for axis, cut in enumerate(cuts):
            within = nodes.both(begins, nodes.negate(cut.below(passed)))
            strides[axis] = choose(within, stride * nodes.quotient(cut, passed), strides[axis])
        passed, continuing = passed * size, choose(size.same(1), continuing, stride * size)
    return nodes.either(passed.same(0), nodes.both(*possible)), replace(
        array, shape=new, strides=tuple(strides)
    )
