"""Lowering of sorts: to NumPy's own on the CPU, and to a network of kernels on the GPU."""

from __future__ import annotations

from dataclasses import replace

from oarlock_dialect.ops import routines
from oarlock_dialect.types import INT64
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.fusion.network_sort import stable_order
from oarlock_transforms.fusion.tensors import Reader, Tensor
from oarlock_transforms.kernel_ir.nodes import ONE, Index, Node, Poly
from oarlock_transforms.lowering.lowering import Lowering, rule
from oarlock_transforms.lowering.routine_calls import call_routine


@rule(routines.Sort)
def _sort(lowering: Lowering, x: Tensor, stable: int) -> Strided:
    op, length = lowering.instruction.op, x.shape[-1]
    if lowering.host.on_gpu:
        keys = lowering.scheduler.packed(x)
        order, given = Tensor.in_memory(stable_order(lowering.host, keys)), Tensor.in_memory(keys)

        def element(reader: Reader, index: Index) -> Node:
            position = reader.at(order, index)
            return reader.at(given, (*index[:-1], Poly.of(position))) if op is routines.sort else position

        return lowering.scheduler.copied(
            Tensor(x.shape, lowering.result_type.dtype, element, inputs=(order, given))
        )
    arrays = [lowering.scheduler.copied(x) if op is routines.sort else lowering.scheduler.packed(x)]
    if op is routines.argsort:
        arrays.append(lowering.scheduler.copied(Tensor(x.shape, INT64, lambda reader, index: index[-1].node)))
    with lowering.host.when(ONE.below(length)), lowering.host.for_each(Poly.product(x.shape[:-1])) as row:
        rows = [replace(array, offset=array.offset + row * length) for array in arrays]
        routine = f"{op.name}_{int(bool(stable))}_{x.dtype}"
        call_routine(lowering.host, routine, length * 16, *rows, length, 0, out_of_memory=-1)
    return arrays[-1]
