"""Native calls of callees.

A callee becomes `(status, results...) = callee(frame, balance, arguments...)`, all in registers while those last.
A status above 0 is a failure. Any other is the new balance of work, for which see `Polls`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir
from mlir.dialects import func, scf

from oarlock_dialect.lanes import Lanes, machine_type, seldom
from oarlock_dialect.locations import from_location
from oarlock_dialect.regions import operations, walk
from oarlock_dialect.types import INT64
from oarlock_transforms.functions import INLINE, body_of, callee_name, name_of, returned_by
from oarlock_transforms.host.host_function import FAILED, HostFunction
from oarlock_transforms.host.polls import UNCHARGED_WORK, Polls
from oarlock_transforms.native.core.builder import Integer, leave, when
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
        status, *results = self._native_call(name, call.operands, call.results.types)
        with when(seldom(Lanes(status, INT64) > 0)):
            if lines := from_location(call.location):
                self.program.sites.append({"unwind": lines})
                self.call_outside("oar_unwind", self.frame.address, len(self.program.sites) - 1)
            leave(FAILED)
        self.polls.balance.set(Lanes(status, INT64))
        for old, new in zip(call.results, results, strict=True):
            self._replace(old, new)

    def _native_call(
        self, name: str, arguments: Sequence[ir.Value], results: Sequence[ir.Type]
    ) -> list[ir.Value]:
        given = [self.frame.address.value, self.polls.balance.get().value, *arguments]
        return list(func.CallOp([machine_type(INT64), *results], name, given).results)

    def _define_callee(self, name: str) -> None:
        """LLVM must inline only one that has no `regions`, as each function numbers those for itself."""
        source, is_inlined = self.source, INLINE in self.source.attributes
        arguments, results = list(body_of(source).arguments), [x.type for x in returned_by(source)]
        signature = [machine_type(INT64)] * 2 + [argument.type for argument in arguments]
        is_recursive, work = self.program.graph.is_recursive(name_of(source)), len(walk(source))
        if is_recursive and name_of(source) not in self.program.charging:
            for poll in (x for x in operations(body_of(source)) if x.name == "oar.poll"):
                poll.erase()  # The test for a detour serves instead.
        if tests_limits := is_recursive and not is_inlined:
            self._define_detour(name, signature, results)
        with self.unit.define(name, signature, inline=is_inlined) as (frame, balance, *given):
            self._enter(frame, Lanes(balance, INT64) + work * tests_limits)

            def body() -> list[ir.Value]:
                for argument, value in zip(arguments, given, strict=True):
                    self._replace(argument, value)
                returned = self._lower_body()
                return [self.polls.balance.get().value, *returned]

            if not tests_limits:
                func.ReturnOp(body())
            else:
                is_due = (stack_pointer() < self.frame.stack_limit) | (self.polls.balance.get() > 0)
                _return_either(
                    seldom(is_due), results, lambda: self._native_call(f"{name}.detour", given, results), body
                )
        source.erase()

    def _define_detour(self, name: str, signature: list[ir.Type], results: list[ir.Type]) -> None:
        """It pauses or moves to a new stack, and calls again. So the callee keeps no value across those calls."""
        with self.unit.define(f"{name}.detour", signature, inline=False) as (frame, balance, *given):
            self._enter(frame, Lanes(balance, INT64))
            self.polls.settle()

            def moved() -> list[ir.Value]:
                with on_new_segment(self.unit, self.frame):
                    return self._native_call(name, given, results)

            is_low = stack_pointer() < self.frame.stack_limit
            _return_either(is_low, results, moved, lambda: self._native_call(name, given, results))


def _return_either(condition: Lanes, results: Sequence[ir.Type], *arms: Callable[[], list[ir.Value]]) -> None:
    """Each arm gives a status, and then the results."""
    choice = scf.IfOp(condition.value, [machine_type(INT64), *results], has_else=True)
    for block, arm in zip((choice.then_block, choice.else_block), arms, strict=True):
        with ir.InsertionPoint(block):
            scf.YieldOp(arm())
    func.ReturnOp(list(choice.results))
