"""Walks one function in order, and keeps what each of its values has become."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any

from mlir import ir

from oarlock_dialect.builder import Instruction, decode, definition
from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import effects
from oarlock_dialect.regions import operations, walk
from oarlock_dialect.schema import Op, Sizes, Unsupported
from oarlock_dialect.types import Array, List, type_of
from oarlock_transforms.analysis.aliasing import AliasClass, Aliasing
from oarlock_transforms.functions import body_of, callee_name
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.fusion.scheduler import Scheduler
from oarlock_transforms.fusion.shapes import Shapes
from oarlock_transforms.fusion.tensors import Tensor
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.lowering.byte_lists import may_hold_fields
from oarlock_transforms.lowering.carrying import Carrier, Settled, is_scalar

Lowered = Tensor | Strided | Node | None
"""What a value has become: a tensor or number, a reference, a list's records, or nothing."""

Rule = Callable[..., Any]
RULES: dict[Op | type | str, Rule] = {}

_TAKING_FIELDS = frozenset(
    """bitcast box broadcast_to checkpoint component diagonal dim expand_dims field host is_packed is_writable keep pick
    probe raise read relax reshape slice stride transpose windows write""".split()
)
"""The ops whose rules allow for a reference that is counted in bytes."""


def rule(*subjects: Op | type | str) -> Callable[[Rule], Rule]:
    """Register how to lower some `oar` ops or families of them, or the `scf` ops with these names.

    The rule of an `oar` op takes the lowering, the operands and the attributes.
    """

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(subjects, function))
        return function

    return register


def _is_in_bytes(value: Lowered) -> bool:
    return isinstance(value, Strided) and value.element is not None


class Lowering:
    def __init__(self, function: ir.Operation, host: HostEmitter, aliasing: Aliasing) -> None:
        self.host, self.scheduler, self.shapes = host, Scheduler(host), Shapes(host)
        self.aliasing, self.aliases = aliasing, aliasing.classes(function)
        self.values: dict[ir.Value, Lowered] = {}
        self.positions = {operation: position for position, operation in enumerate(walk(function))}
        self.last_uses = {
            x: position for operation, position in self.positions.items() for x in operation.operands
        }
        self.loop_plans: dict[ir.Operation, list[Carrier]] = {}
        self._function, self._in_bytes = function, dict[AliasClass, bool]()
        self.probed: dict[tuple[Any, ...], Any] = {}
        """The results of an op whose probe had to compute them, by its operands and attributes."""
        self.instruction: Instruction
        self.operation: ir.Operation

    def through(self, host: HostEmitter) -> Lowering:
        """A lowering of the same values, whose rules emit their checks through `host`."""
        other = copy.copy(self)
        other.host, other.shapes = host, self.shapes.through(host)
        return other

    def lower_block(self, block: ir.Block) -> list[ir.Value]:
        """Lower all but the terminator, and return that one's operands."""
        *body, terminator = operations(block)
        for operation in body:
            self.scheduler.now, self.operation = self.positions[operation], operation
            with operation.location:
                if definition(operation) is None:
                    self.bind_all(operation.results, RULES[operation.name](self, operation))
                else:
                    result = self.apply(decode(operation))
                    results = result if type(result) is tuple else [result] * len(operation.results)
                    self.bind_all(operation.results, results)
        self.scheduler.now = self.positions[terminator]
        return list(terminator.operands)

    def apply(self, instruction: Instruction) -> Any:
        op, self.instruction = instruction.op, instruction
        lower = RULES.get(op) or next(RULES[family] for family in type(op).__mro__ if family in RULES)
        attributes = {
            name: tuple(map(self.integer, value)) if op.attributes.get(name) is Sizes else value
            for name, value in instruction.attributes.items()
        }
        given = [self.values[operand] for operand in instruction.operands]
        if any(map(_is_in_bytes, given)) and not (op.name in _TAKING_FIELDS or self.has_list_in_bytes):
            raise Unsupported(
                "this cannot be done to a field of records, or to an array that is not aligned",
                "work on a copy of it",
                from_location(ir.Location.current),
            )
        return lower(self, *given, **attributes)

    @property
    def has_list_in_bytes(self) -> bool:
        """Whether the op reaches into a list whose arrays count in bytes."""
        if not isinstance(self.instruction.op, effects.ListAccess):
            return False
        group = self.aliases.get(self.instruction.operands[0])
        if group is not None and group not in self._in_bytes:
            unaligned = [x for x in body_of(self._function).arguments if _is_in_bytes(self.values[x])]
            self._in_bytes[group] = may_hold_fields(group, self._function, unaligned)
        return group is not None and self._in_bytes[group]

    def bind_all(self, values: Sequence[ir.Value], results: Sequence[Lowered]) -> None:
        for value, result in zip(values, results, strict=True):
            type_ = type_of(value)
            if isinstance(result, Node) and not isinstance(type_, List):
                result = Tensor.of_scalar(result)
            elif isinstance(result, Strided) and not type_.ref:
                result = Tensor.in_memory(result)
            if isinstance(result, Tensor) and not result.shape:
                # Scalars are computed at once, on the host, where branches and indices need them.
                result = Tensor.of_scalar(node := self.scheduler.scalar(result))
                self.host.value(node)
            elif isinstance(result, Tensor):
                self.scheduler.track(result, self.last_uses.get(value, -1))
            stored = result.stored if isinstance(result, Tensor) else result
            if isinstance(stored, Strided) and stored.is_packed:
                self.shapes.limits.note_fitting(stored.shape)
            self.values[value] = result

    def scalar(self, value: ir.Value) -> Node:
        tensor = self.values[value]
        assert isinstance(tensor, Tensor) and tensor.scalar is not None
        return tensor.scalar

    def integer(self, entry: ir.Value | int) -> Poly:
        return Poly.of(entry if isinstance(entry, int) else self.scalar(entry))

    def settle_all(self, values: Sequence[ir.Value]) -> list[Settled]:
        """Values in the form in which they can leave the block, or the program."""
        self.scheduler.now -= 0.5  # Each is still wanted while the others are computed.
        settled: list[Settled] = []
        for value in values:
            lowered = self.values[value]
            if isinstance(lowered, Tensor):
                settled.append(
                    lowered.scalar if is_scalar(type_of(value)) else self.scheduler.unchanging(lowered)
                )
            else:
                settled.append(lowered)
        self.scheduler.now += 0.5
        return settled

    def written_by(self, operation: ir.Operation) -> set[AliasClass]:
        """Apart from what the ops that are nested in it write."""
        if operation.name == "func.call":
            summary = self.aliasing.summary(self.aliasing.graph.callees[callee_name(operation)])
            written = {self.aliases[operation.operands[position]] for position in summary.writes}
            return written | {self.aliases.heap} if summary.writes_heap else written
        op = definition(operation)
        return (
            {self.aliases[operation.operands[0]]}
            if op and (op is effects.write or op.updates_first)
            else set()
        )

    def carriers(self, values: Sequence[ir.Value]) -> list[Carrier]:
        return [Carrier(type_of(value), self.aliases.get(value)) for value in values]

    @property
    def operand_types(self) -> list[Any]:
        return [type_of(operand) for operand in self.instruction.operands]

    @property
    def result_type(self) -> Array:
        return self.instruction.infer()

    @property
    def result_aliases(self) -> AliasClass:
        return self.aliases[self.operation.result]
