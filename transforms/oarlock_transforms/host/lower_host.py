"""The `lower-host` pass."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from mlir import ir

from oarlock_dialect.builder import decode, definition
from oarlock_dialect.lanes import Lanes, greater, machine_type, seldom
from oarlock_dialect.locations import source_lines
from oarlock_dialect.ops import effects, heap, lowered, random
from oarlock_dialect.regions import blocks, operations, walk
from oarlock_dialect.schema import Op
from oarlock_dialect.types import BOOL, INT32, INT64, real_dtype, type_of
from oarlock_transforms.analysis.call_graph import CallGraph
from oarlock_transforms.functions import (
    RESULTS,
    body_of,
    callee_name,
    callees,
    kernels,
    launcher_name,
    programs,
    returned_by,
)
from oarlock_transforms.host.calls import CallingFunction
from oarlock_transforms.host.heap_access import HEAP_RULES
from oarlock_transforms.host.host_function import FAILED, Program
from oarlock_transforms.host.table_access import TABLE_RULES
from oarlock_transforms.kernel_ir.scalars import word_count
from oarlock_transforms.native.core.builder import (
    Pointer,
    Unit,
    Variable,
    finish,
    return_if,
    size_in_bytes,
    stack,
    when,
    word,
)
from oarlock_transforms.native.core.clock import now
from oarlock_transforms.native.core.frame import (
    BLOCK_WORDS,
    CHECKPOINT_REGION,
    CURRENT,
    STALE,
    Block,
    Frame,
    Records,
)
from oarlock_transforms.native.core.stacks import on_new_segment
from oarlock_transforms.native.core.tasks import RUN_TASKS
from oarlock_transforms.native.cpython.pausing import acquire_gil, release_gil

INTERFACE = "oar.interface"
"""A function attribute, in JSON: the words that it reads and writes, its results, callback sites, kernels and routines."""

TIMED = "oar.timed"
"""A module attribute: programs add the runs and nanoseconds of each kernel to `oar_kernel_counters`."""


def lower_host(module: ir.Module) -> None:
    """Give each program the C signature `status(frame, inputs)`, and nested buffers into pointers.

    Expects `plan-buffers` and `emit-cpu-kernels`. Arguments are read from `inputs`, one word each,
    except that a buffer is a two-word block header and then its data. Results go to the frame.
    `calls` says what becomes of a callee.
    """
    unit, graph = Unit(module), CallGraph(module)
    for function in programs(module):
        with function.location:
            HostLowering(unit, function, Program.of(function, graph)).lower()
    for function in (*kernels(module), *callees(module).values()):
        function.erase()


def _checks(function: ir.Operation) -> set[ir.Operation]:
    """The branches that do nothing but raise an error, or test further whether to."""
    found: set[ir.Operation] = set()
    for branch in reversed(walk(function)):
        if branch.name == "scf.if" and not branch.results:
            steps, *otherwise = (operations(block)[:-1] for block in blocks(branch))
            ends = (x in found or x.name == "oar.exit" for x in steps)
            acts = (x.name.startswith(("oar.", "scf.", "func.")) and x not in found for x in steps)
            if not any(otherwise) and any(ends) and (steps[-1].name == "oar.exit" or not any(acts)):
                found.add(branch)
    return found


class HostLowering(CallingFunction):
    def __init__(self, unit: Unit, source: ir.Operation, program: Program) -> None:
        super().__init__(unit, source, program)
        self.checks = _checks(source)
        self.kept_blocks: list[Variable] = []
        """Those that the last checkpoint refers to, and holds a count of."""

    @property
    def outputs(self) -> Pointer:
        return Pointer.at(self.frame.outputs)

    def lower(self) -> None:
        program, position, signature = self.program, 0, [machine_type(INT64)] * 2
        exported, moves = f"program_{program.name}", program.is_recursive
        name = f"{exported}.on_segment" if moves else exported
        with self.unit.define(name, signature, export=not moves, inline=False if moves else None) as (
            frame,
            inputs,
        ):
            self._enter(frame)
            words = Pointer.at(Lanes(inputs, INT64))
            for argument in body_of(self.source).arguments:
                if argument in self.types:
                    value = self._buffer((words + position).address, Pointer.at(words[position + 2]))
                    position += 3
                else:
                    value = self._read(words + position, argument)
                    position += word_count(argument)
                self._replace(argument, value)
            program.output_words = max(program.output_words, self._words_of(returned_by(self.source)))
            function = ir.InsertionPoint.current.block.owner.operation
            returned, outputs, written = self._lower_body(), self.outputs, 0
            for value in returned:
                written += self._write(outputs + written, value)
            self.polls.close()
            finish()
        if moves:
            with self.unit.define(exported, signature, export=True) as arguments:
                function, given = (
                    ir.InsertionPoint.current.block.owner.operation,
                    [Lanes(x, INT64) for x in arguments],
                )
                with on_new_segment(self.unit, Frame(given[0])):
                    status = self.unit.call(name, *given)
                finish(status)
        interface = {
            "results": json.loads(self.source.attributes[RESULTS].value),
            "sites": program.sites,
            "input_words": position,
            "output_words": program.output_words,
            "kernels": program.kernels,
            "routines": [*program.routines],
        }
        function.attributes[INTERFACE] = ir.StringAttr.get(json.dumps(interface))
        self.source.erase()

    def _lower_body(self) -> list[ir.Value]:
        steps, here = walk(self.source)[1:], ir.InsertionPoint.current.block
        if checkpoints := [x for x in steps if definition(x) is lowered.set_checkpoint]:
            most = max(sum(value in self.types for value in x.operands) for x in checkpoints)
            self.kept_blocks = [Variable(self.frame.permanent_block.address) for _ in range(most)]
            # In a region of its own, LLVM may move a loop's checkpoint to after it.
            self.checkpoint = Pointer(Pointer.at(self.frame.checkpoint).value, INT64, CHECKPOINT_REGION)
        for operation in operations(body_of(self.source)):
            here.append(operation)
        replaced = [operation for operation in steps if self._lower(operation)]
        returned = list(steps[-1].operands)
        for operation in (steps[-1], *reversed(replaced)):
            operation.erase()
        return returned

    def _lower(self, operation: ir.Operation) -> bool:
        op = definition(operation)
        if operation in self.checks:
            with ir.InsertionPoint(operation), operation.location:
                operation.operands[0] = seldom(Lanes(operation.operands[0], BOOL)).value
        if op is None and operation.name != "func.call":
            return False
        with ir.InsertionPoint(operation), operation.location:
            operands = list(operation.operands)
            if operation.name == "func.call" and callee_name(operation) in self.program.graph.callees:
                self._call_callee(operation)
            elif op is None:
                arguments = [self._data(x) if x in self.types else Lanes(x, INT64) for x in operands]
                with self._kernel(name := callee_name(operation)):
                    self.unit.call(launcher_name(name), self.frame.address, *arguments)
            else:
                self.operation = operation
                self.result = operation.result if op.has_result else None
                result = _RULES[op](self, *operands, **decode(operation).attributes)
                if op.has_result:
                    self._replace(operation.result, result)
        return True

    @contextlib.contextmanager
    def _kernel(self, name: str) -> Iterator[None]:
        """List the kernel or routine that the body calls, and time it if that is wanted."""
        start = now(self.unit) if TIMED in self.unit.module.operation.attributes else None
        yield
        if start is not None:
            counters = Pointer.at(self.unit.address_of("oar_kernel_counters")) + 2 * len(self.program.kernels)
            counters[0] += 1
            counters[1] += now(self.unit) - start
        self.program.kernels.append([name, source_lines(ir.Location.current)])

    def _allocated(self, block: Lanes) -> ir.Value:
        return_if(block.eq(0), FAILED)
        return self._buffer(block, Pointer.at(block) + BLOCK_WORDS)

    def _uncounted(self, data: Pointer) -> ir.Value:
        return self._buffer(self.frame.permanent_block.address, data)

    def _stage(self, value: ir.Value, word: int) -> None:
        end = word + self._write(self.outputs + word, value)
        self.program.output_words = max(self.program.output_words, end)

    def _alloc(self, count: ir.Value) -> ir.Value:
        size = size_in_bytes(Lanes(count, INT64), self.types[self.result].dtype)
        return self._allocated(self.unit.call("oar_allocate", self.frame.address, size))

    def _stack_alloc(self, count: int) -> ir.Value:
        return self._uncounted(stack(max(count, 1), self.types[self.result].dtype, alignment=64))

    def _literal(self, value: np.ndarray) -> ir.Value:
        return self._uncounted(self.unit.literal(value.astype(real_dtype(self.types[self.result].dtype))))

    def _retain(self, buffer: ir.Value) -> None:
        self._block(buffer).count += 1

    def _release(self, buffer: ir.Value) -> None:
        self._block(buffer).release(self.unit, self.frame)

    def _load(self, buffer: ir.Value, offset: ir.Value, element: np.dtype | None = None) -> ir.Value:
        return self._place(buffer, offset, element).load().value

    def _store(
        self, buffer: ir.Value, offset: ir.Value, value: ir.Value, element: np.dtype | None = None
    ) -> None:
        place = self._place(buffer, offset, element)
        place.store(Lanes(value, place.dtype))

    def _place(self, buffer: ir.Value, offset: ir.Value, element: np.dtype | None) -> Pointer:
        place = self._data(buffer) + Lanes(offset, INT64)
        return place if element is None else place.to_unaligned(element)

    def _records(self, records: ir.Value) -> Records:
        return Records(self._data(records).address)

    def _records_get(self, records: ir.Value, position: ir.Value, word: int) -> ir.Value:
        place = self._records(records).record(Lanes(position, INT64)) + word
        if self.result in self.types:
            Block(place[0]).count += 1
        return self._read(place, self.result)

    def _records_set(self, records: ir.Value, position: ir.Value, value: ir.Value, word: int) -> None:
        place = self._records(records).record(Lanes(position, INT64)) + word
        if value in self.types:
            self._retain(value)
            Block(place[0]).release(self.unit, self.frame)
        self._write(place, value)

    def _records_insert(self, records: ir.Value, position: ir.Value) -> None:
        """Most insertions append to a list that has room, which takes less than a call does."""
        held, at = self._records(records), Lanes(position, INT64)
        is_append = at.eq(held.length) & held.has_room
        with when(is_append):
            held.add_blank(at, self.frame)
        with when(seldom(~is_append)):
            self._edit_records("oar_records_insert", records, position)

    def _edit_records(self, function: str, records: ir.Value, position: ir.Value) -> None:
        status = self.unit.call(
            function, self.frame.address, self._records(records).address, Lanes(position, INT64)
        )
        return_if(status.ne(0), FAILED)

    def _callback(self, site: str) -> None:
        described = json.loads(site)
        self.program.sites.append(described)
        status = self.call_outside("oar_callback", self.frame.address, len(self.program.sites) - 1)
        action = described.get("action")
        self.polls.fail_on(status, may_defer=isinstance(action, list) and action[0] != "keep")

    def _set_checkpoint(self, *values: ir.Value, site: str) -> None:
        """The first word is one more than the site's number, or 0 for none, and the values follow."""
        if (described := json.loads(site))["changes"] is None:
            self.checkpoint[0] = 0
            return
        self.program.sites.append(described)
        self.checkpoint[0], position = len(self.program.sites), 1
        for value in values:
            position += self._write(self.checkpoint + position, value)
        self.program.output_words = max(self.program.output_words, position)
        held = [self._block(value) for value in values if value in self.types]
        for kept, block in zip(self.kept_blocks, held, strict=False):
            with when(seldom(kept.get().ne(block.address))):
                block.count += 1
                Block(kept.get()).release(self.unit, self.frame)
                kept.set(block.address)

    def _reinterpret(self, buffer: ir.Value, offset: ir.Value | None = None) -> ir.Value:
        self._retain(buffer)
        data = self._data(buffer) if offset is None else self._data(buffer) + Lanes(offset, INT64)
        return self._buffer(self._block(buffer).address, data)

    def _foreign(self, work: ir.Value, *given: ir.Value, routine: str) -> ir.Value:
        self.polls.charge(Lanes(work, INT64), may_defer=True)  # A long routine runs without the GIL.
        arguments = self._c_arguments(given)
        if self.unit.has(launcher := launcher_name(routine)):  # It was generated with the kernels.
            with self._kernel(routine):
                return self.unit.call(launcher, self.frame.address, *arguments).value
        if routine.isalnum():  # It is LAPACK's: the names of other routines have several parts.
            # Before every call, since threadpoolctl sets the thread count of each OpenBLAS that it finds.
            self.unit.call("oar_set_lapack_threads", 1, returns=None)
        with self._kernel(routine):
            if routine == RUN_TASKS:
                return self.unit.call("oar_run_tasks", self.frame.address, *arguments[:3]).value
            self.program.routines[routine] = None
            return self.call_outside(f"oar_routine_{routine}", *arguments, returns=INT32).astype(INT64).value

    def _c_arguments(self, given: Iterable[ir.Value]) -> list[Lanes]:
        operands = iter(given)
        return [
            (self._data(x) + Lanes(next(operands), INT64)).address if x in self.types else Lanes(x, INT64)
            for x in operands
        ]

    def _call_address(self, address: ir.Value, *given: ir.Value) -> ir.Value:
        assert self.result is not None
        arguments, returns = self._c_arguments(given), type_of(self.result).dtype
        return self.call_outside(Lanes(address, INT64), *arguments, returns=returns).value

    def _routine_address(self, routine: str) -> ir.Value:
        if routine.startswith("oar_"):  # It is the support library's.
            return self.unit.address_of(routine).value
        self.program.routines[routine] = None
        return self.unit.address_of(f"oar_routine_{routine}").value

    def _inner_loop(
        self, work: ir.Value, tables: ir.Value, *buffers: ir.Value, routine: str, sizes: int, holds: int
    ) -> ir.Value:
        self.polls.charge(Lanes(work, INT64), may_defer=True)
        loop, starts = Lanes(self._routine_address(routine), INT64), (0, len(buffers), len(buffers) + sizes)
        arguments = [(self._data(tables) + start).address for start in starts]
        with self._kernel(routine):
            status = self.call_outside("oar_inner_loop", self.frame.address, loop, *arguments)
        with when(seldom(status.ne(0))):
            return_if((self.call_outside("oar_hold_error", loop) if holds else status).ne(0), FAILED)
        return status.value

    def _after_loops(self, *buffers: ir.Value) -> None:
        acquire_gil(self.unit, self.frame)
        return_if(self.unit.call("PyErr_Occurred").ne(0), FAILED)

    def _interrupted(self) -> ir.Value:
        self.polls.lower(self.operation)
        with when(has_come := seldom(self.frame.interrupted.ne(0))):
            self.frame.interrupted = 0
        return has_come.value

    def _due(self, at_first: int) -> ir.Value:
        outside = self.frame.outside
        with when(is_due := seldom(outside.ne(CURRENT) if at_first else outside.eq(STALE))):
            self.frame.outside = CURRENT
        return is_due.value

    def _drawing(self, active: int) -> None:
        self.frame.drawing = greater(self.frame.drawing + (1 if active else -1), 0)

    def _serial(self) -> ir.Value:
        self.frame.last_serial += 1
        return self.frame.last_serial.value


_Lower = HostLowering
_RULES: dict[Op, Callable[..., Any]] = {
    **HEAP_RULES,
    **TABLE_RULES,
    lowered.alloc: _Lower._alloc,
    lowered.stack_alloc: _Lower._stack_alloc,
    lowered.literal: _Lower._literal,
    lowered.no_buffer: lambda self: self._uncounted(Pointer.at(word(0))),
    lowered.address: lambda self, buffer: self._data(buffer).address.value,
    lowered.reinterpret: _Lower._reinterpret,
    lowered.advance: _Lower._reinterpret,
    lowered.foreign: _Lower._foreign,
    lowered.routine_address: _Lower._routine_address,
    lowered.call_address: _Lower._call_address,
    random.drawing: _Lower._drawing,
    lowered.after_loops: _Lower._after_loops,
    lowered.inner_loop: _Lower._inner_loop,
    lowered.keep_alive: lambda self, buffer: None,
    lowered.release_gil: lambda self: release_gil(self.unit, self.frame),
    lowered.retain: _Lower._retain,
    lowered.release: _Lower._release,
    lowered.load: _Lower._load,
    lowered.store: _Lower._store,
    lowered.records_new: lambda self, words, counted: self._allocated(
        self.unit.call("oar_records_new", self.frame.address, words, counted)
    ),
    lowered.records_length: lambda self, records: self._records(records).length.value,
    lowered.records_get: _Lower._records_get,
    lowered.records_set: _Lower._records_set,
    lowered.records_insert: _Lower._records_insert,
    lowered.records_remove: lambda self, *operands: self._edit_records("oar_records_remove", *operands),
    lowered.stage: _Lower._stage,
    lowered.callback: _Lower._callback,
    lowered.set_checkpoint: _Lower._set_checkpoint,
    # The test keeps what follows reachable, which the conversion to LLVM expects.
    lowered.exit_: lambda self, status: return_if(word(0).eq(0), Lanes(status, INT64)),
    effects.poll: lambda self: self.polls.lower(self.operation),
    effects.interrupted: _Lower._interrupted,
    effects.due: _Lower._due,
    effects.serial: _Lower._serial,
    heap.depth_left: lambda self: self.unit.call("oar_depth_left", self.frame.address).value,
    lowered.answer: lambda self: self._read(self.outputs, self.result),
    lowered.poll_iterations: lambda self, count: self.polls.lower(self.operation, Lanes(count, INT64)),
}
