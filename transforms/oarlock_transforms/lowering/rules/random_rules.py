"""Lowering of the ops for random numbers, to calls of NumPy's distributions and of the support library."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from oarlock_dialect.ops import lowered, random
from oarlock_dialect.types import INT32, INT64, UINT64
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.fusion.tensors import Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import ZERO, Node, Poly
from oarlock_transforms.lowering.lowering import Lowering, rule

_BINOMIAL_WORDS = 17
"""The size of NumPy's `binomial_t`, in which it keeps what it has worked out from the last `n` and `p`."""
_MOST_BALLS = 10**9
_LONG_DRAW, _WORK_OF_DRAW = 1000, 32

_COPIES = {
    "PCG64": ([2], [1, None, 2, 3, 4, 5]),
    "PCG64DXSM": ([2], [1, None, 2, 3, 4, 5]),
    "Philox": ([10, 8], [*range(2, 14)]),
}
"""These states hold pointers in C, so a routine gets a copy: the places in it that its first words point to, and
the place of each word of ours."""
_POSITIONS = {"MT19937": (random.TWISTER_WORDS, random.TWISTER_WORDS), "Philox": (0, 4)}
"""Which word of a state is an index into it, and the most that it may be."""


def _routine(host: HostEmitter, name: str) -> Node:
    return host.emit(lowered.routine_address, result=INT64, routine=name)


def _address(host: HostEmitter, array: Strided) -> Poly:
    return array.offset * array.dtype.itemsize + host.emit(lowered.address, array.memory.buffer, result=INT64)


def _require_state(host: HostEmitter, state: Strided, *faults: Node) -> None:
    unfit = nodes.either(state.writable.same(0), state.strides[0].differs(1), *faults)
    host.check(unfit, ValueError, "this is not the state of a bit generator")


def _before_update(lowering: Lowering) -> None:
    lowering.scheduler.before_writing({lowering.aliases[lowering.instruction.operands[0]]})


@rule(random.twister_word)
def _twister_word(lowering: Lowering, state: Strided, key: int) -> Node | None:
    _require_state(host := lowering.host, state)
    if host.is_probe:
        return None
    _before_update(lowering)
    memory, first = state.memory, state.offset + key
    counter = state.offset + (0 if key else random.TWISTER_WORDS)
    used = Poly.of(nodes.cast(host.load(memory, counter), INT64))
    with host.when(is_spent := nodes.negate(used.below(random.TWISTER_WORDS))):
        host.emit(lowered.call_address, _routine(host, "oar_twist"), memory.buffer, first, result=INT64)
    position = nodes.choose(is_spent, 0, used)
    host.store(memory, counter, nodes.cast((position + 1).node, random.UINT32))
    return nodes.apply(random.temper, host.load(memory, first + position))


@rule(random.drawing)
def _drawing(lowering: Lowering, active: int) -> None:
    lowering.host.emit(random.drawing, active=active)


@rule(random.entropy)
def _entropy(lowering: Lowering) -> Strided:
    host = lowering.host
    words = host.allocate((Poly.of(4),), random.UINT32)
    arguments = words.memory.buffer, ZERO, Poly.of(16)
    status = host.emit(lowered.call_address, _routine(host, "random:getentropy"), *arguments, result=INT32)
    host.check(Poly.of(nodes.cast(status, INT64)).differs(0), OSError, "the system gave no entropy")
    return words


@rule(random.draw)
def _draw(
    lowering: Lowering, state: Strided, counted: Tensor, *given: Tensor, generator: str, distribution: str
) -> Strided | None:
    host, dtype = lowering.host, lowering.result_type.dtype
    count = Poly.of(lowering.scheduler.scalar(counted))
    _require_state(host, state)
    if generator in _POSITIONS:
        word, most = _POSITIONS[generator]
        position = Poly.of(nodes.cast(host.load(state.memory, state.offset + word), INT64))
        _require_state(host, state, nodes.beyond(position, Poly.of(most + 1)))
    for x in given:
        if x.shape:
            host.check(
                x.shape[0].differs(count), ValueError, "a parameter does not have a value for each draw"
            )
    shape = lowering.shapes.checked_sizes((count,), dtype)
    if host.is_probe:
        return None
    _before_update(lowering)
    parameters = [lowering.scheduler.stored(x) if x.shape else lowering.scheduler.scalar(x) for x in given]
    result, function = host.allocate(shape, dtype), _routine(host, f"random:random_{distribution}")
    workspace: list[Node | Poly] = []
    if distribution == "binomial":
        workspace += host.new_buffer(Poly.of(_BINOMIAL_WORDS), INT64), ZERO
        host.emit(lowered.store, *workspace, ZERO)
    if (is_long := Poly.of(_LONG_DRAW).below(count)).known is not False:
        with host.when(is_long):  # It then runs without the GIL.
            host.emit(lowered.poll_iterations, count * _WORK_OF_DRAW)
    with _bit_generator(host, state, generator) as interface, host.for_each(shape[0]) as k:
        values = [host.load(x.memory, x.position((k,))) if isinstance(x, Strided) else x for x in parameters]
        if distribution == "hypergeometric":
            _check_urn(host, [*map(Poly.of, values)])
        drawn = host.emit(lowered.call_address, function, interface, ZERO, *values, *workspace, result=dtype)
        host.store(result.memory, k, drawn)
    return result


def _check_urn(host: HostEmitter, sizes: Sequence[Poly]) -> None:
    """NumPy indexes a table with these, and leaves it to its caller to check them."""
    good, bad, sample = sizes
    faults = (nodes.beyond(x, Poly.of(_MOST_BALLS)) for x in (good, bad))
    failed = nodes.either(*faults, nodes.beyond(sample, good + bad + 1))
    host.check(failed, ValueError, "the sizes of a hypergeometric distribution are out of range")


@contextlib.contextmanager
def _bit_generator(host: HostEmitter, state: Strided, generator: str) -> Iterator[Node]:
    """A buffer that holds NumPy's `bitgen_t` for `state`."""
    pointers, places = _COPIES.get(generator, ((), ()))
    copied = [(state.offset + word, Poly.of(place)) for word, place in enumerate(places) if place is not None]
    held = host.allocate((Poly.of(2 + len(places)),), UINT64) if copied else state
    for word, place in enumerate(pointers):
        pointer = _address(host, held) + place * np.dtype(UINT64).itemsize
        host.emit(lowered.store, held.memory.buffer, Poly.of(word), nodes.cast(pointer.node, UINT64))
    for ours, theirs in copied:
        host.emit(lowered.store, held.memory.buffer, theirs, host.load(state.memory, ours))
    functions = (_routine(host, f"random:{generator}.next_{x}") for x in ("uint64", "uint32", "double"))
    interface = host.new_buffer(Poly.of(5), INT64)
    for word, address in enumerate((_address(host, held).node, *functions, ZERO.node)):
        host.emit(lowered.store, interface, Poly.of(word), address)
    yield interface
    for ours, theirs in copied:
        host.store(state.memory, ours, host.emit(lowered.load, held.memory.buffer, theirs, result=UINT64))
    if not copied:  # This use keeps the state alive, which the routine has reached only by its address.
        host.load(state.memory, state.offset)
