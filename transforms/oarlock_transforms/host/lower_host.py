"""The `lower-host` pass."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from mlir import ir
from mlir.dialects import llvm

from oarlock_dialect.builder import decode, definition
from oarlock_dialect.lanes import Lanes, greater, machine_type, seldom
from oarlock_dialect.locations import from_location, source_lines
from oarlock_dialect.ops import effects, heap, lowered, random
from oarlock_dialect.regions import blocks, operations, walk
from oarlock_dialect.schema import Op
from oarlock_dialect.types import BOOL, INT32, INT64, is_buffer, real_dtype, type_of
from oarlock_transforms.functions import (
    RESULTS,
    body_of,
    callee_name,
    callees,
    kernels,
    launcher_name,
    name_of,
    programs,
    returned_by,
)
from oarlock_transforms.host.heap_access import HEAP_RULES
from oarlock_transforms.kernel_ir.scalars import word_count
from oarlock_transforms.native.core.builder import (
    Pointer,
    Unit,
    Variable,
    finish,
    leave,
    pointer_type,
    return_if,
    size_in_bytes,
    stack,
    when,
    word,
)
from oarlock_transforms.native.core.clock import now
from oarlock_transforms.native.core.frame import BLOCK_WORDS, CURRENT, STALE, Block, Frame, Records
from oarlock_transforms.native.core.tasks import RUN_TASKS
from oarlock_transforms.native.cpython.pausing import acquire_gil, release_gil

INTERFACE = "oar.interface"
"""A function attribute, in JSON: the words that it reads and writes, its results, callback sites, kernels and routines."""

TIMED = "oar.timed"
"""A module attribute: programs add the runs and nanoseconds of each kernel to `oar_kernel_counters`."""

FAILED = 1

_CHECKPOINT_REGION = -1
"""No buffer is there, so LLVM may move a loop's checkpoint to after it."""

UNCHARGED_WORK = 1 << 16
"""A loop of scalars counts its work in a register, and charges the frame only for this much at a time."""


def lower_host(module: ir.Module) -> None:
    """Give each program the C signature `status(frame, inputs)`, and nested buffers into pointers.

    Expects `plan-buffers` and `emit-cpu-kernels`. Arguments are read from `inputs`, one word each,
    except that a buffer is a two-word block header and then its data. Results go to the frame.
    A callee becomes `status(frame, callers, results, arguments...)`: see `HostLowering._call_callee`.
    """
    unit = Unit(module)
    for function in programs(module):
        with function.location:
            HostLowering(unit, function).lower()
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


@dataclass
class _Program:
    """What a program shares with the callees that it leads to."""

    name: str
    callees: dict[str, ir.Operation]
    takes_interrupts: bool
    sites: list[Any] = field(default_factory=list)
    kernels: list[Any] = field(default_factory=list)
    routines: dict[str, None] = field(default_factory=dict)
    output_words: int = 1


class HostLowering:
    def __init__(self, unit: Unit, source: ir.Operation, program: _Program | None = None) -> None:
        """`program` is given for a callee."""
        self.unit, self.source = unit, source
        if program is None:
            called = callees(unit.module)
            steps = (x for function in (source, *called.values()) for x in walk(function))
            program = _Program(name_of(source), called, any(x.name == "oar.interrupted" for x in steps))
        self.program = program
        self.pair = llvm.StructType.get_literal([machine_type(INT64), pointer_type()])
        self.callers: Lanes | None = None
        """In a callee: the address of the record of the call that is running it."""
        self.staged_words = 0
        self.types: dict[ir.Value, Any] = {}
        self.iteration_work: dict[ir.Operation, int] = {}
        """For each poll, what one iteration of its loop is charged, in the units of a kernel's work."""
        self.scalar_polls: set[ir.Operation] = set()
        """Those whose loops run no kernel or routine, which would charge the frame themselves."""
        self.regions = dict.fromkeys(body_of(source).arguments, 0)
        """Each allocation is apart from the others, and from the arguments."""
        self.checks = _checks(source)
        self.kept_blocks: list[Variable] = []
        """Those that the last checkpoint refers to, and holds a count of."""
        for operation in walk(source):
            if definition(operation) is lowered.alloc:
                self.regions[operation.result] = len(self.regions) + 1
            if definition(operation) in (effects.poll, effects.interrupted, lowered.poll_iterations):
                self.iteration_work[operation] = len(nested := walk(operation.parent))
                if not any(x.name in ("func.call", "oar.foreign") for x in nested):
                    self.scalar_polls.add(operation)
            for value in (*operation.results, *(x for block in blocks(operation) for x in block.arguments)):
                if is_buffer(value):
                    self.types[value] = type_of(value)
                    value.set_type(self.pair)

    def lower(self) -> None:
        program, position = self.program, 0
        signature = [machine_type(INT64)] * 2
        with self.unit.define(f"program_{program.name}", signature, export=True) as (frame, inputs):
            self._enter(frame)
            self.results, words = self.outputs, Pointer.at(Lanes(inputs, INT64))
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
            self._lower_body()
            finish()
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

    def lower_callee(self, name: str) -> None:
        """LLVM must not inline it: each function numbers its `regions` for itself."""
        arguments = list(body_of(self.source).arguments)
        signature = [machine_type(INT64)] * 3 + [argument.type for argument in arguments]
        with self.unit.define(name, signature, inline=False) as (frame, callers, results, *given):
            self._enter(frame)
            self.callers, self.results = Lanes(callers, INT64), Pointer.at(Lanes(results, INT64))
            for argument, value in zip(arguments, given, strict=True):
                self._replace(argument, value)
            self._lower_body()
            self.frame.budget -= self.uncharged.get()
            finish()
        self.source.erase()

    def _enter(self, frame: ir.Value) -> None:
        self.frame = Frame(Lanes(frame, INT64))
        self.outputs, self.uncharged = Pointer.at(self.frame.outputs), Variable(0)

    def _lower_body(self) -> None:
        steps, here = walk(self.source)[1:], ir.InsertionPoint.current.block
        if checkpoints := [x for x in steps if definition(x) is lowered.set_checkpoint]:
            most = max(sum(value in self.types for value in x.operands) for x in checkpoints)
            self.kept_blocks = [Variable(self.frame.permanent_block.address) for _ in range(most)]
            self.checkpoint = Pointer(Pointer.at(self.frame.checkpoint).value, INT64, _CHECKPOINT_REGION)
        for operation in operations(body_of(self.source)):
            here.append(operation)
        replaced = [operation for operation in steps if self._lower(operation)]
        for operation in reversed(replaced):
            operation.erase()

    def _replace(self, old: ir.Value, new: ir.Value) -> None:
        if old in self.types:
            self.types[new] = self.types[old]
        if old in self.regions:
            self.regions[new] = self.regions[old]
        old.replace_all_uses_with(new)

    def _lower(self, operation: ir.Operation) -> bool:
        op = definition(operation)
        if operation in self.checks:
            with ir.InsertionPoint(operation), operation.location:
                operation.operands[0] = seldom(Lanes(operation.operands[0], BOOL)).value
        if op is None and operation.name not in ("func.call", "func.return"):
            return False
        with ir.InsertionPoint(operation), operation.location:
            operands = list(operation.operands)
            if operation.name == "func.call" and callee_name(operation) in self.program.callees:
                self._call_callee(operation)
            elif operation.name == "func.call":
                arguments = [self._data(x) if x in self.types else Lanes(x, INT64) for x in operands]
                with self._kernel(name := callee_name(operation)):
                    self.unit.call(launcher_name(name), self.frame.address, *arguments)
            elif op is None:
                position = 0
                for value in operands:
                    position += self._write(self.results + position, value)
            else:
                self.operation = operation
                self.result = operation.result if op.has_result else None
                result = _RULES[op](self, *operands, **decode(operation).attributes)
                if op.has_result:
                    self._replace(operation.result, result)
        return True

    def _call_callee(self, call: ir.Operation) -> None:
        """The results come back in words on this function's stack, and a status that is not 0 ends it too.

        `callers` is a linked list on the stack, from which an error gets its traceback. Each record has the
        address of the call's source lines, as JSON, and then that of the record before it.
        """
        source = self.program.callees[callee_name(call)]
        # Each program numbers its callback sites for itself, so it needs a copy of its own.
        if not self.unit.has(name := f"callee_{self.program.name}_{name_of(source)}"):
            with source.location:
                copy = source.clone(ir.InsertionPoint(source)).operation
                HostLowering(self.unit, copy, self.program).lower_callee(name)
        lines = np.frombuffer(json.dumps(from_location(call.location)).encode() + b"\0", np.uint8)
        record, results = stack(2), stack(max(self._words_of(call.results), 1))
        record[0], record[1] = self.unit.literal(lines).address, 0 if self.callers is None else self.callers
        arguments = (Lanes(operand, INT64) for operand in call.operands)
        status = self.unit.call(name, self.frame.address, record.address, results.address, *arguments)
        return_if(seldom(status.ne(0)), FAILED)
        position = 0
        for result in call.results:
            self._replace(result, self._read(results + position, result))
            position += self._words_of([result])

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

    def _buffer(self, block: Lanes, data: Pointer) -> ir.Value:
        return llvm.insertvalue(
            llvm.insertvalue(llvm.mlir_undef(self.pair), block.value, [0]), data.value, [1]
        )

    def _block(self, buffer: ir.Value) -> Block:
        return Block(Lanes(llvm.extractvalue(machine_type(INT64), buffer, [0]), INT64))

    def _data(self, buffer: ir.Value) -> Pointer:
        data = llvm.extractvalue(pointer_type(), buffer, [1])
        return Pointer(data, self.types[buffer].dtype, self.regions.get(buffer))

    def _allocated(self, block: Lanes) -> ir.Value:
        return_if(block.eq(0), FAILED)
        return self._buffer(block, Pointer.at(block) + BLOCK_WORDS)

    def _uncounted(self, data: Pointer) -> ir.Value:
        return self._buffer(self.frame.permanent_block.address, data)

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

    def _stage(self, value: ir.Value, word: int) -> None:
        self.staged_words = word + self._write(self.outputs + word, value)
        self.program.output_words = max(self.program.output_words, self.staged_words)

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
        if self.callers is not None:
            self._stage(self.callers.value, self.staged_words)
            described |= {"leaves": [*described["leaves"], ["number", "int64"]], "in_callee": True}
        self.staged_words = 0
        self.program.sites.append(described)
        status = self.unit.call("oar_callback", self.frame.address, len(self.program.sites) - 1)
        action = described.get("action")
        self._fail_on(status, may_defer=isinstance(action, list) and action[0] != "keep")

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

    def _fail_on(self, status: Lanes, may_defer: bool) -> None:
        """A program that has something to do about Ctrl-C goes on to its next `oar.interrupted`."""
        with when(status.ne(0)):
            if may_defer and self.program.takes_interrupts:
                return_if(self.unit.call("oar_defer_interrupt", self.frame.address).ne(0), FAILED)
            else:
                leave(FAILED)

    def _reinterpret(self, buffer: ir.Value, offset: ir.Value | None = None) -> ir.Value:
        self._retain(buffer)
        data = self._data(buffer) if offset is None else self._data(buffer) + Lanes(offset, INT64)
        return self._buffer(self._block(buffer).address, data)

    def _foreign(self, work: ir.Value, *given: ir.Value, routine: str) -> ir.Value:
        self._poll(Lanes(work, INT64))  # A long routine runs without the GIL.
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
            return self.unit.call(f"oar_routine_{routine}", *arguments, returns=INT32).astype(INT64).value

    def _c_arguments(self, given: Iterable[ir.Value]) -> list[Lanes]:
        operands = iter(given)
        return [
            (self._data(x) + Lanes(next(operands), INT64)).address if x in self.types else Lanes(x, INT64)
            for x in operands
        ]

    def _call_address(self, address: ir.Value, *given: ir.Value) -> ir.Value:
        assert self.result is not None
        arguments, returns = self._c_arguments(given), type_of(self.result).dtype
        return self.unit.call_typed(Lanes(address, INT64), arguments, returns).value

    def _routine_address(self, routine: str) -> ir.Value:
        if routine.startswith("oar_"):  # It is the support library's.
            return self.unit.address_of(routine).value
        self.program.routines[routine] = None
        return self.unit.address_of(f"oar_routine_{routine}").value

    def _inner_loop(
        self, work: ir.Value, tables: ir.Value, *buffers: ir.Value, routine: str, sizes: int, holds: int
    ) -> ir.Value:
        self._poll(Lanes(work, INT64))
        loop, starts = Lanes(self._routine_address(routine), INT64), (0, len(buffers), len(buffers) + sizes)
        arguments = [(self._data(tables) + start).address for start in starts]
        with self._kernel(routine):
            status = self.unit.call("oar_inner_loop", self.frame.address, loop, *arguments)
        with when(seldom(status.ne(0))):
            return_if((self.unit.call("oar_hold_error", loop) if holds else status).ne(0), FAILED)
        return status.value

    def _after_loops(self, *buffers: ir.Value) -> None:
        acquire_gil(self.unit, self.frame)
        return_if(self.unit.call("PyErr_Occurred").ne(0), FAILED)

    def _poll_iterations(self, iterations: ir.Value | None = None) -> None:
        work = (1 if iterations is None else Lanes(iterations, INT64)) * self.iteration_work[self.operation]
        if self.operation not in self.scalar_polls:
            return self._poll(work)
        self.uncharged.set(total := self.uncharged.get() + work)
        with when(seldom(total > UNCHARGED_WORK)):
            self.uncharged.set(0)
            self._poll(total)

    def _poll(self, work: Lanes | int) -> None:
        self.frame.budget -= work
        with when(seldom(self.frame.budget < 0)):
            may_defer = definition(self.operation) in (
                effects.interrupted,
                lowered.foreign,
                lowered.inner_loop,
            )
            self._fail_on(self.unit.call("oar_pause", self.frame.address), may_defer)

    def _interrupted(self) -> ir.Value:
        self._poll_iterations()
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
    effects.poll: _Lower._poll_iterations,
    effects.interrupted: _Lower._interrupted,
    effects.due: _Lower._due,
    effects.serial: _Lower._serial,
    heap.depth_left: lambda self: self.unit.call("oar_depth_left", self.frame.address).value,
    lowered.answer: lambda self: self._read(self.outputs, self.result),
    lowered.poll_iterations: _Lower._poll_iterations,
}
