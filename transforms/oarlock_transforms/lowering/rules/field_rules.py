"""Lowering of the fields of structured arrays."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from mlir import ir

from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import fields
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import UINT8
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.fusion.tensors import Tensor
from oarlock_transforms.kernel_ir.access import packed_strides
from oarlock_transforms.kernel_ir.nodes import Poly
from oarlock_transforms.lowering.lowering import Lowering, rule


@rule(fields.field)
def _field(
    lowering: Lowering, x: Tensor | Strided, offset: int, dtype: np.dtype, shape: tuple[int, ...]
) -> Strided:
    if lowering.host.on_gpu:
        raise Unsupported(
            "a field of a structured array has no GPU lowering",
            "pass an array for each field",
            from_location(ir.Location.current),
        )
    rows = _in_rows(lowering, x) if isinstance(x, Tensor) else x
    if rows.shape[-1] != 1:  # No traced program fails this, but a hand-made file could read out of bounds.
        lowering.host.check(rows.strides[-1].differs(1), RuntimeError, "the bytes of a record lie apart")
    sizes = tuple(map(Poly.of, shape))
    return replace(
        rows,
        offset=rows.offset + offset,
        shape=(*rows.shape[:-1], *sizes),
        strides=(*rows.strides[:-1], *(stride * dtype.itemsize for stride in packed_strides(sizes))),
        element=None if dtype == UINT8 else dtype,
    )


def _in_rows(lowering: Lowering, x: Tensor) -> Strided:
    if x.is_view_of_memory and (stored := lowering.scheduler.stored(x)).strides[-1] == 1:
        return stored
    return lowering.scheduler.packed(x)
