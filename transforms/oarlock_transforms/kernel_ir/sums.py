"""Compensated addition, by which every target keeps a long sum of floats accurate."""

from __future__ import annotations

import math

from oarlock_dialect.lanes import Lanes, select
from oarlock_dialect.ops import arrays
from oarlock_transforms.kernel_ir.nodes import Node


def is_float_sum(fold: Node) -> bool:
    return fold.detail is arrays.reduce_sum and fold.dtype.kind in "fc"


def accumulated(fold: Node, partial: Lanes, total: Lanes, error: Lanes | None = None) -> list[Lanes]:
    """The total with `partial` folded in, and its `error` if one is kept."""
    after = fold.detail.combine.emit(total, partial)
    if error is None:
        return [after]
    taken = after - total  # Knuth's two-sum recovers exactly what the addition rounded away.
    return [after, error + ((total - (after - taken)) + (partial - taken))]


def corrected(total: Lanes, error: Lanes | None = None) -> Lanes:
    """Past an infinity, the error is a NaN that says nothing."""
    if error is None:
        return total
    main, rest = (x.interleaved if x.dtype.kind == "c" else x for x in (total, error))
    return Lanes(select(abs(main) < math.inf, main + rest, main).value, total.dtype, total.width)
