"""Lowering of sorts and partitions: to NumPy's own on the CPU, and to a network of kernels on the GPU."""

from __future__ import annotations

from dataclasses import replace

from oarlock_dialect.ops import lowered, routines
from oarlock_dialect.types import INT64
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.fusion.network_sort import stable_order
from oarlock_transforms.fusion.tensors import Reader, Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import ONE, ZERO, Index, Node, Poly
from oarlock_transforms.lowering.lowering import Lowering, rule
from oarlock_transforms.lowering.routine_calls import call_routine

_WRITABLE_C_ARRAY, _INTROSELECT = 0x501, 0


def _by_network(lowering: Lowering, x: Tensor, gives_positions: bool) -> Strided:
    keys = lowering.scheduler.packed(x)
    order, given = Tensor.in_memory(stable_order(lowering.host, keys)), Tensor.in_memory(keys)

    def element(reader: Reader, index: Index) -> Node:
        position = reader.at(order, index)
        return position if gives_positions else reader.at(given, (*index[:-1], Poly.of(position)))

    return lowering.scheduler.copied(
        Tensor(x.shape, lowering.result_type.dtype, element, inputs=(order, given))
    )


@rule(routines.Sort)
def _sort(lowering: Lowering, x: Tensor, stable: int) -> Strided:
    op, length = lowering.instruction.op, x.shape[-1]
    if lowering.host.on_gpu:
        return _by_network(lowering, x, op is routines.argsort)
    arrays = [lowering.scheduler.copied(x) if op is routines.sort else lowering.scheduler.packed(x)]
    if op is routines.argsort:
        arrays.append(lowering.scheduler.copied(Tensor(x.shape, INT64, lambda reader, index: index[-1].node)))
    with lowering.host.when(ONE.below(length)), lowering.host.for_each(Poly.product(x.shape[:-1])) as row:
        rows = [replace(array, offset=array.offset + row * length) for array in arrays]
        routine = f"{op.name}_{int(bool(stable))}_{x.dtype}"
        call_routine(lowering.host, routine, length * 16, *rows, length, 0, out_of_memory=-1)
    return arrays[-1]


def _api(host: HostEmitter, name: str) -> Node:
    return host.emit(lowered.routine_address, result=INT64, routine=f"c_api:{name}")


def _call(host: HostEmitter, name: str, *arguments: Node | Poly | int) -> Poly:
    return Poly.of(
        host.emit(lowered.call_address, _api(host, name), *map(nodes.as_node, arguments), result=INT64)
    )


def _wrapped(host: HostEmitter, array: Strided, *shape: Poly) -> Poly:
    """A new NumPy array over packed memory, or 0."""
    sizes = host.allocate((Poly.of(len(shape)),), INT64)
    for axis, size in enumerate(shape):
        host.store(sizes.memory, Poly.of(axis), size.node)
    header = _api(host, "PyArray_Type"), len(shape), sizes.memory.buffer, ZERO, array.dtype.num
    return _call(host, "PyArray_New", *header, 0, array.memory.buffer, array.offset, 0, _WRITABLE_C_ARRAY, 0)


@rule(routines.Partition)
def _partition(lowering: Lowering, x: Tensor, places: Tensor) -> Strided:
    """NumPy publishes its selection only as a function of array objects, so this takes the GIL to make some."""
    host, gives_positions = lowering.host, lowering.instruction.op is routines.argpartition
    if host.on_gpu:
        return _by_network(lowering, x, gives_positions)
    keys = lowering.scheduler.packed(x) if gives_positions else lowering.scheduler.copied(x)
    result, wanted = (
        host.allocate(x.shape, INT64) if gives_positions else keys,
        lowering.scheduler.packed(places),
    )
    rows = Poly.product(x.shape[:-1]), x.shape[-1]
    with host.when(Poly.product(rows).differs(0)):
        host.emit(lowered.after_loops)
        objects = [_wrapped(host, keys, *rows), _wrapped(host, wanted, *wanted.shape)]
        objects += [_wrapped(host, result, *rows)] if gives_positions else []
        with host.when(nodes.both(*(made.differs(0) for made in objects))):
            name = "PyArray_ArgPartition" if gives_positions else "PyArray_Partition"
            found = _call(host, name, *objects[:2], 1, _INTROSELECT)
            if gives_positions:
                with host.when(found.differs(0)):
                    _call(host, "PyArray_CopyInto", objects[2], found)
                    _call(host, "Py_DecRef", found)
        for made in objects:
            _call(host, "Py_DecRef", made)
        host.emit(lowered.after_loops, *(array.memory.buffer for array in (keys, wanted, result)))
    return result
