"""How host code counts its work, so that it pauses now and then for other threads and for Ctrl-C."""

from __future__ import annotations

from mlir import ir

from oarlock_dialect.lanes import Lanes, machine_type, seldom
from oarlock_dialect.regions import walk
from oarlock_dialect.types import INT64
from oarlock_transforms.host.host_function import FAILED, HostFunction, charges_frame
from oarlock_transforms.native.core.builder import Integer, Variable, leave, return_if, when

UNCHARGED_WORK = 1 << 16
"""Scalar code counts its work in a register, and charges the frame only for this much at a time."""

_POLLS = ("oar.poll", "oar.interrupted", "oar.poll_iterations")
_WORK, _IS_SCALAR = "oar.work", "oar.is_scalar"
"""Notes on a poll: what one iteration of its loop is charged, in the units of a kernel's work, and whether the loop
runs no kernel or routine, which would charge the frame itself. An op's hash changes with its operands, so no dict will do.
"""


class Polls:
    def __init__(self, host: HostFunction, balance: Integer = -UNCHARGED_WORK) -> None:
        self.host, self.balance = host, Variable(balance)
        """The uncharged work, less `UNCHARGED_WORK`. It is never left above 0, so a callee returns it as its status."""
        for poll in (x for x in walk(host.source) if x.name in _POLLS):
            poll.attributes[_WORK] = ir.IntegerAttr.get(machine_type(INT64), len(nested := walk(poll.parent)))
            if not any(charges_frame(x, host.program.graph, host.program.charging) for x in nested):
                poll.attributes[_IS_SCALAR] = ir.UnitAttr.get()

    def lower(self, poll: ir.Operation, iterations: Integer = 1) -> None:
        work, may_defer = iterations * poll.attributes[_WORK].value, poll.name == "oar.interrupted"
        if _IS_SCALAR not in poll.attributes:
            return self.charge(work, may_defer)
        self.balance.set(balance := self.balance.get() + work)
        with when(seldom(balance > 0)):
            self.settle(may_defer)

    def settle(self, may_defer: bool = False) -> None:
        """Charge the frame for all that the balance holds."""
        work = self.balance.get() + UNCHARGED_WORK
        self.balance.set(-UNCHARGED_WORK)
        self.charge(work, may_defer)

    def close(self) -> None:
        """As a program returns, so that the entry knows all its work."""
        self.host.frame.budget -= self.balance.get() + UNCHARGED_WORK

    def charge(self, work: Integer, may_defer: bool) -> None:
        frame = self.host.frame
        frame.budget -= work
        with when(seldom(frame.budget < 0)):
            self.fail_on(self.host.call_outside("oar_pause", frame.address), may_defer)

    def fail_on(self, status: Lanes, may_defer: bool) -> None:
        """A program that has something to do about Ctrl-C goes on to its next `oar.interrupted`."""
        with when(status.ne(0)):
            if may_defer and self.host.program.takes_interrupts:
                return_if(
                    self.host.call_outside("oar_defer_interrupt", self.host.frame.address).ne(0), FAILED
                )
            else:
                leave(FAILED)
