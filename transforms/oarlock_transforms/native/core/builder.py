"""Memory, control flow and calls for generated code, on top of `Lanes`."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from mlir import ir
from mlir.dialects import builtin, func, llvm, scf

from oarlock_dialect.builder import build
from oarlock_dialect.lanes import Lanes, align, constant, doubled, from_parts, machine_type, rebind, select
from oarlock_dialect.ops import lowered
from oarlock_dialect.regions import operations
from oarlock_dialect.types import BOOL, INT32, INT64, UINT8, real_dtype
from oarlock_transforms.functions import body_of, name_of, new_function, retype

Integer = Lanes | int
WORD = 8
ANY_BUFFER = -1
"""A `Pointer.region` that includes all those above it, which are buffers'. Those below it are the runtime's."""


@functools.cache
def pointer_type() -> ir.Type:
    return llvm.PointerType.get()


def word(x: Integer) -> Lanes:
    return x if isinstance(x, Lanes) else constant(x)


def stored_dtype(dtype: np.dtype) -> np.dtype:
    return UINT8 if dtype == BOOL else dtype


@functools.cache
def _alias_tags(region: int | None) -> ir.ArrayAttr | None:
    """To LLVM, each region is a type of its own. The bindings have no builder for these attributes."""
    if region is None:
        return None
    parent = '#llvm.tbaa_root<id = "oar">'
    if region > ANY_BUFFER:
        parent = f'#llvm.tbaa_type_desc<id = "{ANY_BUFFER}", members = {{<{parent}, 0>}}>'
    type_ = f'<id = "{region}", members = {{<{parent}, 0>}}>'
    return ir.Attribute.parse(f"[#llvm.tbaa_tag<base_type = {type_}, access_type = {type_}, offset = 0>]")


class Pointer:
    """The address of elements of `dtype`, or a vector of such addresses.

    Pointers with different `region` numbers are promised never to meet, but for `ANY_BUFFER`. One with none may meet any.
    """

    def __init__(
        self, value: ir.Value, dtype: np.dtype = INT64, region: int | None = None, is_aligned: bool = True
    ) -> None:
        self.value, self.dtype, self.region, self.is_aligned = value, dtype, region, is_aligned

    @staticmethod
    def at(address: Lanes, dtype: Any = INT64) -> Pointer:
        return Pointer(llvm.inttoptr(pointer_type(), address.value), np.dtype(dtype))

    @property
    def address(self) -> Lanes:
        return Lanes(llvm.ptrtoint(machine_type(INT64), self.value), INT64)

    def to(self, dtype: np.dtype) -> Pointer:
        return Pointer(self.value, dtype, self.region, self.is_aligned)

    def to_unaligned(self, dtype: np.dtype) -> Pointer:
        return Pointer(self.value, dtype, self.region, is_aligned=False)

    @property
    def _alignment(self) -> int:
        return self.dtype.itemsize if self.is_aligned else 1

    def __add__(self, offset: Integer) -> Pointer:
        offset = word(offset)
        result = pointer_type() if offset.width == 1 else ir.VectorType.get([offset.width], pointer_type())
        element = machine_type(stored_dtype(self.dtype))
        moved = llvm.GEPOp(result, self.value, [offset.value], [-(2**31)], element, None)
        return Pointer(moved.result, self.dtype, self.region, self.is_aligned)

    def __getitem__(self, offset: Integer) -> Lanes:
        return (self + offset).load()

    def __setitem__(self, offset: Integer, value: Lanes | int) -> None:
        (self + offset).store(value if isinstance(value, Lanes) else constant(value, self.dtype))

    def prefetch(self) -> None:
        llvm.intr_prefetch(self.value, 0, 2, 1)  # For reading, into the second-level cache, as data.

    def load(self, width: int = 1, mask: Lanes | None = None) -> Lanes:
        """Lanes that `mask` turns off touch no memory, and hold 0."""
        if self.dtype.kind == "c":
            parts = self.to(real_dtype(self.dtype))
            if self.value.type != pointer_type():
                return from_parts(*((parts + constant(k, INT64, width)).load(width, mask) for k in (0, 1)))
            return Lanes(
                parts.load(2 * width, None if mask is None else doubled(mask)).value, self.dtype, width
            )
        stored = stored_dtype(self.dtype)
        result, size = machine_type(stored, width), self._alignment
        if self.value.type != pointer_type():
            enabled = constant(True, BOOL, width) if mask is None else mask
            zeros = constant(0, stored, width)
            loaded = llvm.intr_masked_gather(result, self.value, enabled.value, [zeros.value], size)
        elif mask is not None:
            loaded = llvm.intr_masked_load(
                result, self.value, mask.value, size, pass_thru=constant(0, stored, width).value
            )
        else:
            loaded = llvm.load(result, self.value, alignment=size, tbaa=_alias_tags(self.region))
        return Lanes(loaded, stored, width).astype(self.dtype)

    def store(self, value: Lanes, mask: Lanes | None = None) -> None:
        stored = value.astype(stored_dtype(self.dtype))
        if self.dtype.kind == "c":
            parts = self.to(real_dtype(self.dtype))
            if self.value.type == pointer_type():
                return parts.store(stored.interleaved, None if mask is None else doubled(mask))
            for k, part in enumerate(stored.parts):
                (parts + constant(k, INT64, value.width)).store(part, mask)
            return None
        if self.value.type != pointer_type():
            enabled = constant(True, BOOL, value.width) if mask is None else mask
            llvm.intr_masked_scatter(stored.value, self.value, enabled.value, self._alignment)
        elif mask is not None:
            llvm.intr_masked_store(stored.value, self.value, mask.value, self._alignment)
        else:
            llvm.store(stored.value, self.value, alignment=self._alignment, tbaa=_alias_tags(self.region))

    def load_strided(self, stride: Lanes, width: int, mask: Lanes | None = None) -> Lanes:
        return (self + lane_numbers(width) * stride).load(width, mask)


def lane_numbers(width: int) -> Lanes:
    numbers = ir.DenseElementsAttr.get(np.arange(width), type=machine_type(INT64, width))
    return Lanes(
        ir.Operation.create("arith.constant", [numbers.type], [], {"value": numbers}).result, INT64, width
    )


def first_lanes(count: Lanes, width: int) -> Lanes:
    """A mask of the first `count` lanes. `count` must fit 32 bits."""
    return lane_numbers(width).astype(INT32) < count.astype(INT32)


def stack(count: int, dtype: np.dtype = INT64, alignment: int = WORD) -> Pointer:
    """Room in the frame of the function that is being built, taken once, at its entry."""
    function = ir.InsertionPoint.current.block.owner.operation
    while function.name != "func.func":
        function = function.parent
    with ir.InsertionPoint.at_block_begin(body_of(function)):
        room = stack_here(constant(count), dtype, alignment)
        # Without a marker, LLVM 22's SROA merges vector stores that fill the room, and aborts if they run backwards.
        if count > 1:
            llvm.intr_lifetime_start(room.value)
        return room


def stack_here(count: Lanes, dtype: np.dtype = INT64, alignment: int = WORD) -> Pointer:
    element = machine_type(stored_dtype(dtype))
    return Pointer(llvm.alloca(pointer_type(), count.value, element, alignment=alignment), dtype)


class Variable:
    """An assignable word. LLVM keeps it in a register."""

    def __init__(self, initial: Integer) -> None:
        self._cell = stack(1)
        self.set(initial)

    def get(self) -> Lanes:
        return self._cell[0]

    def set(self, value: Integer) -> None:
        self._cell[0] = value


@contextlib.contextmanager
def when(condition: Lanes) -> Iterator[None]:
    with ir.InsertionPoint(scf.IfOp(condition.value).then_block):
        yield
        scf.YieldOp([])


@contextlib.contextmanager
def while_(test: Callable[[], Lanes]) -> Iterator[None]:
    repeat = scf.WhileOp([], [])
    with ir.InsertionPoint(repeat.before.blocks.append()):
        scf.ConditionOp(test().value, [])
    with ir.InsertionPoint(repeat.after.blocks.append()):
        yield
        scf.YieldOp([])


@contextlib.contextmanager
def for_(start: Integer, stop: Integer, step: Integer = 1) -> Iterator[Lanes]:
    repeat = scf.ForOp(word(start).value, word(stop).value, word(step).value)
    with ir.InsertionPoint(repeat.body):
        yield Lanes(repeat.induction_variable, INT64)
        scf.YieldOp([])


def accumulate(
    start: Integer, stop: Integer, step: Integer, state: Sequence[Lanes], body: Callable[..., Sequence[Lanes]]
) -> list[Lanes]:
    """A counted loop in which `body(counter, *state)` gives the next state."""
    repeat = scf.ForOp(word(start).value, word(stop).value, word(step).value, [x.value for x in state])
    with ir.InsertionPoint(repeat.body):
        after = body(Lanes(repeat.induction_variable, INT64), *rebind(repeat.inner_iter_args, state))
        scf.YieldOp([x.value for x in after])
    return rebind(repeat.results, state)


def return_if(condition: Lanes, result: Integer = 0) -> None:
    with when(condition):
        leave(result)


def leave(result: Integer = 0) -> None:
    """Return from the function. This must be the last thing in a `when`."""
    build(lowered.exit_, word(result).value)


def size_in_bytes(count: Lanes, dtype: np.dtype) -> Lanes:
    """A count whose size would wrap around gives one that no allocator can meet."""
    return select(count.bitcast(np.uint64) < 2**56, count * dtype.itemsize, 2**60)


def ceiling(x: Any, divisor: Any) -> Any:
    """How many parts of `divisor` it takes to cover `x`."""
    return (x + divisor - 1) // divisor


_ORDER = llvm.AtomicOrdering.seq_cst


def atomic_load(place: Pointer) -> Lanes:
    return Lanes(llvm.load(machine_type(INT64), place.value, alignment=WORD, ordering=_ORDER), INT64)


def publish(place: Pointer, value: Integer) -> None:
    """A store that other threads see only after all earlier ones. It does not wait, as the others here do."""
    llvm.store(word(value).value, place.value, alignment=WORD, ordering=llvm.AtomicOrdering.release)


def atomic_add(place: Pointer, amount: Integer) -> Lanes:
    """Returns the value from before."""
    return Lanes(llvm.atomicrmw(llvm.AtomicBinOp.add, place.value, word(amount).value, _ORDER), INT64)


def atomic_swap(place: Pointer, value: Integer) -> Lanes:
    return Lanes(llvm.atomicrmw(llvm.AtomicBinOp.xchg, place.value, word(value).value, _ORDER), INT64)


class Unit:
    """A module that functions are being added to. Addresses pass between them as plain words."""

    def __init__(self, module: ir.Module) -> None:
        self.module = module
        self._symbols = {name_of(f): f for f in operations(module.body) if "sym_name" in f.attributes}

    def has(self, name: str) -> bool:
        return name in self._symbols

    @contextlib.contextmanager
    def define(
        self, name: str, arguments: Sequence[ir.Type], export: bool = False, inline: bool | None = None
    ) -> Iterator[list[ir.Value]]:
        """The body of the `with` builds the function's, and must end with `finish`. By default LLVM decides to `inline`."""
        if name in self._symbols:
            self._symbols[name].erase()
        function = self._symbols[name] = new_function(self.module, name, arguments, private=not export)
        if not export:
            function.attributes["llvm.linkage"] = ir.Attribute.parse("#llvm.linkage<internal>")
        if inline is not None:
            wish = ir.StringAttr.get("alwaysinline" if inline else "noinline")
            function.attributes["passthrough"] = ir.ArrayAttr.get([wish])
        with ir.InsertionPoint(body_of(function)):
            yield list(body_of(function).arguments)
        retype(function)

    def function(self, body: Callable[..., Integer | None]) -> Callable[..., Lanes]:
        """Decorator: export `oar_<name>`, which takes and returns words. The result emits a call of it."""
        name, count = f"oar_{body.__name__}", len(inspect.signature(body).parameters)
        with self.define(name, [machine_type(INT64)] * count, export=True) as arguments:
            result = body(*(Lanes(argument, INT64) for argument in arguments))
            finish(0 if result is None else result)
        return functools.partial(self.call, name)

    def call(self, name: str, *arguments: Any, returns: np.dtype | None = INT64) -> Any:
        """Call a function of this module, or declare and call one from outside."""
        values = [word(x).value if isinstance(x, int) else x.value for x in arguments]
        results = [] if returns is None else [machine_type(returns)]
        self._declare(name, [value.type for value in values], results)
        call = func.CallOp(results, name, values)
        return None if returns is None else Lanes(call.result, returns)

    def call_address(self, address: Lanes, *arguments: Integer) -> Lanes:
        return self.call_typed(address, align(*arguments), INT64)

    def call_typed(self, address: Lanes, arguments: Sequence[Lanes], returns: np.dtype) -> Lanes:
        values, results = [x.value for x in arguments], [machine_type(returns)]
        signature = ir.FunctionType.get([value.type for value in values], results)
        callee = builtin.unrealized_conversion_cast([signature], [Pointer.at(address).value])
        return Lanes(func.call_indirect(results, callee, values), returns)

    def address_of(self, name: str) -> Lanes:
        """The address of a function, or of any symbol from outside."""
        signature = self._declare(name, [], []).attributes["function_type"].value
        return Pointer(
            builtin.unrealized_conversion_cast([pointer_type()], [func.constant(signature, name)])
        ).address

    def data(self, name: str, contents: np.ndarray, writable: bool = False) -> Pointer:
        """A static array that starts with `contents`."""
        if name not in self._symbols:
            raw = np.frombuffer(contents.tobytes() or b"\0", np.int8)
            self._symbols[name] = llvm.GlobalOp(
                ir.Type.parse(f"!llvm.array<{raw.size} x i8>"),
                name,
                ir.Attribute.parse("#llvm.linkage<internal>"),
                constant=not writable,
                value=ir.DenseElementsAttr.get(raw),
                alignment=128,
                ip=ir.InsertionPoint(self.module.body),
            ).operation
        return Pointer(llvm.mlir_addressof(pointer_type(), name), contents.dtype)

    def literal(self, contents: np.ndarray) -> Pointer:
        return self.data(f"literal_{len(self._symbols)}", contents)

    def state(self, name: str, words: int) -> Pointer:
        return self.data(name, np.zeros(words, np.int64), writable=True)

    def _declare(self, name: str, arguments: list[ir.Type], results: list[ir.Type]) -> ir.Operation:
        if name not in self._symbols:
            signature, place = ir.FunctionType.get(arguments, results), ir.InsertionPoint(self.module.body)
            self._symbols[name] = func.FuncOp(name, signature, visibility="private", ip=place).operation
        return self._symbols[name]


def finish(result: Integer = 0) -> None:
    func.ReturnOp([word(result).value])
