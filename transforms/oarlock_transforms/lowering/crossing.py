"""How values cross into and out of a recursive callee.

One copy of the callee serves every level, so it may know only what holds at all of them. As for a loop's
variables, the plan starts from the first values, and widens until it fits all the others.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from mlir import ir

from oarlock_dialect.types import Array, type_of
from oarlock_transforms.analysis.aliasing import AliasClass
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.kernel_ir.access import packed_strides
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.lowering.carrying import (
    Carrier,
    Settled,
    admit_all,
    blank_fields,
    is_scalar,
    receive_all,
    send_all,
    types_of_all,
)

Size = tuple[int, int]
"""The position of an array among the values, and one of its axes."""


class Crossing:
    """The plan for the arguments or for the results of one callee."""

    def __init__(self, values: Sequence[ir.Value]) -> None:
        self.carriers = [Carrier(type_of(value), None) for value in values]
        self._equal_to: dict[Size, Size] | None = None
        """For each size, the first that has always been equal to it. It is `None` until values are admitted."""

    def assume_new_arrays(self) -> None:
        """A guess for results, which the calls in a callee need before its own are known."""
        self._equal_to = {}
        for position, carrier in enumerate(self.carriers):
            if isinstance(type_ := carrier.type, Array) and not is_scalar(type_):
                carrier.common = blank_fields(type_)
                carrier.varying = {2 + axis for axis, size in enumerate(type_.shape) if size is None}
                self._equal_to |= {(position, axis): (position, axis) for axis in range(type_.rank)}

    def admit(self, values: Sequence[Settled]) -> bool:
        """Widen the plan so that it can carry `values`. Returns whether code that followed it is now wrong."""
        before = self.key()
        admit_all(self.carriers, values)
        earlier, self._equal_to, firsts = self._equal_to or {}, {}, dict[Hashable, Size]()
        for position, (carrier, value) in enumerate(zip(self.carriers, values, strict=True)):
            for axis in range(carrier.type.rank if isinstance(carrier.type, Array) else 0):
                size = value.shape[axis] if isinstance(value, Strided) else position
                place = position, axis
                self._equal_to[place] = firsts.setdefault((earlier.get(place), size), place)
        return self.key() != before

    def key(self) -> Hashable:
        """Plans with equal keys give the same code."""
        return tuple(carrier.key() for carrier in self.carriers), tuple(self._repeated_sizes().items())

    def _repeated_sizes(self) -> dict[Size, Size]:
        return {
            size: first
            for size, first in (self._equal_to or {}).items()
            if size != first and 2 + size[1] in self.carriers[size[0]].varying
        }

    def _sending(self) -> list[Carrier]:
        """The carriers, less the sizes that repeat an earlier one."""
        carriers = [replace(carrier, varying=set(carrier.varying)) for carrier in self.carriers]
        for position, axis in self._repeated_sizes():
            carriers[position].varying.remove(2 + axis)
        return carriers

    def types(self) -> list[ir.Type]:
        return types_of_all(self._sending())

    def send(self, host: HostEmitter, values: Sequence[Settled]) -> list[ir.Value]:
        return send_all(host, self._sending(), values)

    def receive(
        self, words: Sequence[ir.Value], values: Sequence[ir.Value], aliases: Mapping[ir.Value, AliasClass]
    ) -> list[Node | Strided]:
        """What `values` become on the side that has these `aliases`."""
        pairs = zip(self._sending(), values, strict=True)
        received = receive_all([replace(carrier, aliases=aliases.get(x)) for carrier, x in pairs], words)
        for (position, axis), (first, first_axis) in self._repeated_sizes().items():
            array, other = received[position], received[first]
            assert isinstance(array, Strided) and isinstance(other, Strided)
            shape: tuple[Poly, ...] = (*array.shape[:axis], other.shape[first_axis], *array.shape[axis + 1 :])
            strides = packed_strides(shape) if self.carriers[position].packed else array.strides
            received[position] = replace(array, shape=shape, strides=strides)
        return received
