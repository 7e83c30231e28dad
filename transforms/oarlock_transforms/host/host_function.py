"""One function on its way through `lower-host`: its frame, its buffers, and its ways into the interpreter."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from mlir import ir
from mlir.dialects import func, llvm

from oarlock_dialect.builder import definition
from oarlock_dialect.lanes import Lanes, machine_type
from oarlock_dialect.ops import lowered
from oarlock_dialect.regions import blocks, walk
from oarlock_dialect.types import INT64, is_buffer, type_of
from oarlock_transforms.analysis.call_graph import CallGraph
from oarlock_transforms.functions import INLINE, body_of, name_of
from oarlock_transforms.kernel_ir.scalars import word_count
from oarlock_transforms.native.core.builder import ANY_BUFFER, Integer, Pointer, Unit, pointer_type, word
from oarlock_transforms.native.core.frame import Block, Frame
from oarlock_transforms.native.core.stacks import on_home_stack

FAILED = 1


@dataclass
class Program:
    """What a program shares with the callees that it leads to."""

    name: str
    graph: CallGraph
    takes_interrupts: bool
    is_recursive: bool
    """Whether it leads to a recursive callee, and so runs on stacks of our own."""
    charging: set[str]
    """The callees that lead to a kernel or a routine, which charges the frame for its work."""
    sites: list[Any] = field(default_factory=list)
    kernels: list[Any] = field(default_factory=list)
    routines: dict[str, None] = field(default_factory=dict)
    output_words: int = 1

    @staticmethod
    def of(source: ir.Operation, graph: CallGraph) -> Program:
        reached = graph.reached_from(source)
        steps = {name_of(function): walk(function) for function in (source, *reached)}
        charging: set[str] = set()
        for group in reversed(graph.callers_first):
            names = list(map(name_of, group.functions))
            if any(charges_frame(x, graph, charging) for name in names for x in steps.get(name, ())):
                charging.update(names)
        takes_interrupts = any(x.name == "oar.interrupted" for nested in steps.values() for x in nested)
        return Program(
            name_of(source), graph, takes_interrupts, any(map(graph.is_recursive, steps)), charging
        )


def charges_frame(operation: ir.Operation, graph: CallGraph, charging: set[str]) -> bool:
    if operation.name != "func.call":
        return operation.name == "oar.foreign"
    name = operation.attributes["callee"].value
    return name in charging or name not in graph.callees


class HostFunction:
    frame: Frame
    result: ir.Value | None
    """Of the op that is being lowered."""

    def __init__(self, unit: Unit, source: ir.Operation, program: Program) -> None:
        self.unit, self.source, self.program = unit, source, program
        self.pair = llvm.StructType.get_literal([machine_type(INT64), pointer_type()])
        self.types: dict[ir.Value, Any] = {}
        self.regions = dict.fromkeys(body_of(source).arguments, 0)
        """Each allocation is apart from the others, and from the arguments."""
        for operation in walk(source):
            if definition(operation) is lowered.alloc:
                self.regions[operation.result] = len(self.regions) + 1
            for value in (*operation.results, *(x for block in blocks(operation) for x in block.arguments)):
                if is_buffer(value):
                    self.types[value] = type_of(value)
                    value.set_type(self.pair)
        if INLINE in source.attributes:
            self.regions.clear()  # Its callers number their regions for themselves.

    def call_outside(self, function: str | Lanes, *arguments: Integer, returns: np.dtype = INT64) -> Lanes:
        """Call, by its name or its address, a function that may run Python code, which needs the thread's own stack."""
        given = [word(x) for x in (*([] if isinstance(function, str) else [function]), *arguments)]

        def call(operands: list[Lanes]) -> Lanes:
            if isinstance(function, str):
                return self.unit.call(function, *operands, returns=returns)
            return self.unit.call_typed(operands[0], operands[1:], returns)

        if not self.program.is_recursive:
            return call(given)
        types = [x.value.type for x in given]
        name = function if isinstance(function, str) else "_".join(map(str, [*types, returns]))
        if not self.unit.has(name := f"{name}.at_home"):
            with self.unit.define(name, [machine_type(INT64), *types], inline=False) as (frame, *values):
                with on_home_stack(Frame(Lanes(frame, INT64))):
                    result = call([Lanes(value, x.dtype) for value, x in zip(values, given, strict=True)])
                func.ReturnOp([result.value])
        return self.unit.call(name, self.frame.address, *given, returns=returns)

    def _replace(self, old: ir.Value, new: ir.Value) -> None:
        if old in self.types:
            self.types[new] = self.types[old]
        if old in self.regions:
            self.regions[new] = self.regions[old]
        old.replace_all_uses_with(new)

    def _buffer(self, block: Lanes, data: Pointer) -> ir.Value:
        return llvm.insertvalue(
            llvm.insertvalue(llvm.mlir_undef(self.pair), block.value, [0]), data.value, [1]
        )

    def _block(self, buffer: ir.Value) -> Block:
        return Block(Lanes(llvm.extractvalue(machine_type(INT64), buffer, [0]), INT64))

    def _data(self, buffer: ir.Value) -> Pointer:
        data = llvm.extractvalue(pointer_type(), buffer, [1])
        return Pointer(data, self.types[buffer].dtype, self.regions.get(buffer, ANY_BUFFER))

    def _write(self, place: Pointer, value: ir.Value) -> int:
        """Returns how many words that took."""
        if value not in self.types:
            place.to(type_of(value).dtype).store(Lanes(value, type_of(value).dtype))
            return word_count(value)
        place[0], place[1] = self._block(value).address, self._data(value).address
        return 2

    def _read(self, place: Pointer, like: ir.Value) -> ir.Value:
        """What `_write` has put there."""
        if like in self.types:
            return self._buffer(place[0], Pointer.at(place[1]))
        return place.to(type_of(like).dtype).load().value

    def _words_of(self, values: Iterable[ir.Value]) -> int:
        return sum(2 if value in self.types else word_count(value) for value in values)
