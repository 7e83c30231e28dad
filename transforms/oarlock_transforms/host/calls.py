"""Native calls of callees.

A callee becomes `(status, results...) = callee(frame, balance, arguments...)`, all in registers while those last.
A status above 0 is a failure. Any other is the new balance of work, for which see `Polls`. A buffer is passed as
its two words, so that LLVM can drop the header where no one counts it.

One that LLVM inlines returns only a constant status, and stores the balance and the results through further
arguments. The caller's test of the status then folds away, as that of a field in a returned struct would not.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from mlir import ir
from mlir.dialects import func, llvm, scf

from oarlock_dialect.lanes import Lanes, machine_type, seldom
from oarlock_dialect.locations import from_location
from oarlock_dialect.regions import operations, walk
from oarlock_dialect.types import INT64
from oarlock_transforms.functions import INLINE, body_of, callee_name, name_of, returned_by
from oarlock_transforms.host.host_function import FAILED, HostFunction
from oarlock_transforms.host.polls import UNCHARGED_WORK, Polls
from oarlock_transforms.native.core.builder import (
    WORD,
    Integer,
    Pointer,
    finish,
    leave,
    pointer_type,
    stack,
    when,
)
from oarlock_transforms.native.core.frame import Frame
from oarlock_transforms.native.core.stacks import on_new_segment, stack_pointer


class CallingFunction(HostFunction):
    """A subclass lowers the ops of the body."""

    polls: Polls

    def _lower_body(self) -> list[ir.Value]:
        """Gives what the function returns."""
        raise NotImplementedError

    def _enter(self, frame: ir.Value, balance: Integer = -UNCHARGED_WORK) -> None:
        self.frame = Frame(Lanes(frame, INT64))
        self.polls = Polls(self, balance)

    def _call_callee(self, call: ir.Operation) -> None:
        source = self.program.graph.callees[callee_name(call)]
        # Each program numbers its callback sites for itself, so it needs a copy of its own.
        if not self.unit.has(name := f"callee_{self.program.name}_{name_of(source)}"):
            with source.location:
                copy = source.clone(ir.InsertionPoint(source)).operation
                type(self)(self.unit, copy, self.program)._define_callee(name)
        arguments, types = [*self._words(call.operands)], [machine_type(INT64), *call.results.types]
        places = [stack(2).value for _ in types] if INLINE in source.attributes else []
        status, *results = self._native_call(name, arguments + places, [] if places else types[1:])
        with when(seldom(Lanes(status, INT64) > 0)):
            if lines := from_location(call.location):
                self.program.sites.append({"unwind": lines})
                self.call_outside("oar_unwind", self.frame.address, len(self.program.sites) - 1)
            leave(FAILED)
        balance = status
        if places:
            balance, *results = (llvm.load(*pair, alignment=WORD) for pair in zip(types, places, strict=True))
        self.polls.balance.set(Lanes(balance, INT64))
        for old, new in zip(call.results, results, strict=True):
            self._replace(old, new)

    def _words(self, values: Iterable[ir.Value]) -> Iterator[ir.Value]:
        for value in values:
            yield from (
                (self._block(value).address.value, self._data(value).value)
                if value in self.types
                else [value]
            )

    def _native_call(
        self, name: str, arguments: Sequence[ir.Value], results: Sequence[ir.Type]
    ) -> list[ir.Value]:
        given = [self.frame.address.value, self.polls.balance.get().value, *arguments]
        return list(func.CallOp([machine_type(INT64), *results], name, given).results)

    def _define_callee(self, name: str) -> None:
        source, signature = self.source, [machine_type(INT64)] * 2
        for argument in body_of(source).arguments:
            signature += [machine_type(INT64), pointer_type()] if argument in self.types else [argument.type]
        is_recursive = self.program.graph.is_recursive(name_of(source))
        if is_recursive and name_of(source) not in self.program.charging:
            for poll in (x for x in operations(body_of(source)) if x.name == "oar.poll"):
                poll.erase()  # The test for a detour serves instead.
        if INLINE in source.attributes:
            self._define_inlined(name, signature)
        elif is_recursive:
            self._define_recursive(name, signature)
        else:
            with self.unit.define(name, signature, inline=False) as (frame, balance, *given):
                self._enter(frame, Lanes(balance, INT64))
                func.ReturnOp(self._run(given))
        source.erase()

    def _run(self, words: Sequence[ir.Value]) -> list[ir.Value]:
        """Lower the body for these arguments. Gives the new balance, and then the results."""
        given = iter(words)
        for argument in body_of(self.source).arguments:
            value = next(given)
            if argument in self.types:
                value = self._buffer(Lanes(value, INT64), Pointer(next(given)))
            self._replace(argument, value)
        returned = self._lower_body()
        return [self.polls.balance.get().value, *returned]

    def _define_inlined(self, name: str, signature: list[ir.Type]) -> None:
        places = [pointer_type()] * (1 + len(returned_by(self.source)))
        with self.unit.define(name, signature + places, inline=True) as (frame, balance, *given):
            self._enter(frame, Lanes(balance, INT64))
            for value, place in zip(self._run(given), given[-len(places) :], strict=True):
                llvm.store(value, place, alignment=WORD)
            finish()

    def _define_recursive(self, name: str, signature: list[ir.Type]) -> None:
        results, work = (
            [x.type for x in returned_by(self.source)],
            min(len(walk(self.source)), UNCHARGED_WORK // 2),
        )
        self._define_detour(detour := f"{name}.detour", name, signature, results)
        with self.unit.define(name, signature, inline=False) as (frame, balance, *given):
            self._enter(frame, Lanes(balance, INT64) + work)
            is_due = (stack_pointer() < self.frame.stack_limit) | (self.polls.balance.get() > 0)
            _return_either(
                seldom(is_due),
                results,
                lambda: self._native_call(detour, given, results),
                lambda: self._run(given),
            )

    def _define_detour(
        self, detour: str, name: str, signature: list[ir.Type], results: list[ir.Type]
    ) -> None:
        """It pauses or moves to a new stack, and calls again. So the callee keeps no value across those calls."""
        with self.unit.define(detour, signature, inline=False) as (frame, balance, *given):
            self._enter(frame, Lanes(balance, INT64))
            self.polls.settle()

            def moved() -> list[ir.Value]:
                with on_new_segment(self.unit, self.frame):
                    return self._native_call(name, given, results)

            # Its own frame is smaller than the callee's, so a second look at the stack could disagree for ever.
            is_low = Lanes(balance, INT64) <= 0
            _return_either(is_low, results, moved, lambda: self._native_call(name, given, results))


def _return_either(condition: Lanes, results: Sequence[ir.Type], *arms: Callable[[], list[ir.Value]]) -> None:
    """Each arm gives a status, and then the results."""
    choice = scf.IfOp(condition.value, [machine_type(INT64), *results], has_else=True)
    for block, arm in zip((choice.then_block, choice.else_block), arms, strict=True):
        with ir.InsertionPoint(block):
            scf.YieldOp(arm())
    func.ReturnOp(list(choice.results))
