"""What device code has beyond `Lanes`: threads, barriers, shuffles, shared memory and wide accesses."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from mlir import ir
from mlir.dialects import arith, gpu, llvm, vector

from oarlock_dialect.lanes import Lanes, constant, machine_type
from oarlock_dialect.locations import from_location
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import INT32, INT64, real_dtype
from oarlock_transforms.gpu.words import count_words, from_words, to_words
from oarlock_transforms.native.core.builder import Pointer, pointer_type, stored_dtype

WARP = 32
BLOCK_BITS = 8
BLOCK = 1 << BLOCK_BITS
"""The threads in a block of every parallel kernel."""

WIDEST_BYTES = 16
MAX_PARAMETERS = 4096 // 8
GLOBAL_SPACE, SHARED_SPACE = 1, 3


class DeviceFunction:
    """A `gpu.func` that is being built. Each parameter is a pointer or a word."""

    def __init__(self, module: ir.Operation, name: str, threads: int) -> None:
        self.name, self.threads, self._module = name, threads, module.regions[0].blocks[0]
        self.arguments: list[Lanes] = []
        """The host's value for each parameter."""
        self._function = gpu.GPUFuncOp(
            ir.FunctionType.get([], []),
            name,
            kernel=True,
            known_block_size=[threads, 1, 1],
            ip=ir.InsertionPoint(self._module),
        ).operation
        self._body = self._function.regions[0].blocks.append()
        self._shared_arrays = 0

    @contextlib.contextmanager
    def body(self) -> Iterator[None]:
        with ir.InsertionPoint(self._body):
            yield
            gpu.ReturnOp([])
        if len(self.arguments) > MAX_PARAMETERS:
            raise Unsupported(
                f"this takes more than the {MAX_PARAMETERS} arrays and numbers that one GPU kernel can",
                "compute it in several steps",
                from_location(ir.Location.current),
            )
        signature = ir.FunctionType.get([argument.type for argument in self._body.arguments], [])
        self._function.attributes["function_type"] = ir.TypeAttr.get(signature)

    def receive(self, given: Lanes | Pointer, host: ir.Block) -> Any:
        """The device's copy of a value of the host, whose launch will come at the end of `host`."""
        with ir.InsertionPoint(host):
            self.arguments += [given.address] if isinstance(given, Pointer) else to_words(given)
        if isinstance(given, Pointer):
            return Pointer(self._body.add_argument(pointer_type(), ir.Location.current), given.dtype)
        words = [
            Lanes(self._body.add_argument(machine_type(INT64), ir.Location.current), INT64)
            for _ in range(count_words(given.dtype))
        ]
        with ir.InsertionPoint.at_block_begin(self._body):
            return from_words(words, given.dtype)

    def leave_room_for(self, blocks: int) -> None:
        """Have ptxas use few enough registers that so many blocks share a multiprocessor."""
        self._function.attributes["nvvm.minctasm"] = ir.IntegerAttr.get(machine_type(INT32), blocks)

    def shared(self, size: int, dtype: np.dtype) -> Pointer:
        """`size` elements that the threads of a block share."""
        name = f"{self.name}_shared_{self._shared_arrays}"
        self._shared_arrays += 1
        llvm.GlobalOp(
            ir.Type.parse(f"!llvm.array<{size * dtype.itemsize} x i8>"),
            name,
            ir.Attribute.parse("#llvm.linkage<internal>"),
            alignment=128,
            addr_space=SHARED_SPACE,
            ip=ir.InsertionPoint.at_block_begin(self._module),
        )
        address = llvm.mlir_addressof(llvm.PointerType.get(SHARED_SPACE), name)
        return Pointer(llvm.addrspacecast(pointer_type(), address), dtype)


def thread_number() -> Lanes:
    return Lanes(arith.index_castui(machine_type(INT64), gpu.thread_id(gpu.Dimension.x)), INT64)


def block_number() -> Lanes:
    return Lanes(arith.index_castui(machine_type(INT64), gpu.block_id(gpu.Dimension.x)), INT64)


def barrier() -> None:
    gpu.BarrierOp()


def from_partner(x: Lanes, distance: int) -> Lanes:
    """`x` in the lane whose number differs from ours by the bit `distance`. The whole warp must call it."""

    def swapped(half: Lanes) -> Lanes:
        operands = [half.astype(INT32), constant(distance, INT32), constant(WARP, INT32)]
        moved = gpu.ShuffleOp(*(operand.value for operand in operands), gpu.ShuffleMode.XOR)
        return Lanes(moved.results[0], np.dtype(np.uint32)).astype(INT64)

    is_long = real_dtype(x.dtype).itemsize == 8
    words = [swapped(word) | swapped(word >> 32) << 32 if is_long else swapped(word) for word in to_words(x)]
    return from_words(words, x.dtype)


def update_atomically(place: Pointer, op_name: str, operand: Lanes) -> None:
    kind = {"add": llvm.AtomicBinOp.add, "maximum": llvm.AtomicBinOp.max}[op_name]
    llvm.atomicrmw(kind, place.value, operand.value, llvm.AtomicOrdering.monotonic, syncscope="device")


def wide_alignment(dtype: np.dtype, width: int) -> int:
    return min(dtype.itemsize * width, WIDEST_BYTES)


def in_space(place: Pointer, space: int) -> Pointer:
    """The same address, for an access that is known to be to global or to shared memory."""
    return Pointer(llvm.addrspacecast(llvm.PointerType.get(space), place.value), place.dtype)


def load_vector(place: Pointer, width: int) -> Lanes:
    """`place` must have the `wide_alignment`. Bools come as bytes."""
    dtype = stored_dtype(place.dtype)
    loaded = llvm.load(machine_type(dtype, width), place.value, alignment=wide_alignment(dtype, width))
    return Lanes(loaded, dtype, width)


def store_vector(place: Pointer, x: Lanes) -> None:
    llvm.store(x.value, place.value, alignment=wide_alignment(x.dtype, x.width))


def elements_of(x: Lanes) -> list[Lanes]:
    return [Lanes(vector.extract(x.value, [], [k]), x.dtype) for k in range(x.width)]


def vector_of(elements: Sequence[Lanes]) -> Lanes:
    dtype, width = stored_dtype(elements[0].dtype), len(elements)
    values = [x.astype(dtype).value for x in elements]
    return Lanes(vector.from_elements(machine_type(dtype, width), values), dtype, width)
