"""Weighs what each call converts against the work that it does, and hands calls on while that is a loss.

It counts bytes and ops, and reads no clock, so the same calls always run the same code.
"""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes, greater, lesser, select
from oarlock_transforms.native.core.builder import WORD, Pointer, Unit, leave, when
from oarlock_transforms.native.core.frame import Field, Frame, Record
from oarlock_transforms.native.cpython.pausing import work_done
from oarlock_transforms.target import Target

HANDED_ON = -1
"""What a step returns in place of the next one's address, for a call that the ledger sends elsewhere."""
_REST_GROWTH, _LONGEST_REST = 4, 1 << 40


class Ledger(Record):
    """The state that the plans of one function share. `oarlock.runtime.plans.meters` writes it. Times are in picoseconds."""

    credit, most_credit = Field(0), Field(1)
    calls_left, rest = Field(2), Field(3)
    """How many more calls are handed on, and how many were the last time."""
    hands_to = Field(4)


class Meter(Record):
    """One plan's prices."""

    ledger = Field(0)
    for_call, for_work = Field(1), Field(2)
    """What a call saves at least, which may be below 0, and what each unit of its work saves."""
    for_byte, for_packed = Field(3), Field(4)
    """What it costs to put a byte on the heap, and to take an item of a list through an array."""


def define(unit: Unit, target: Target) -> None:
    @unit.function
    def step_consult(frame: Lanes, at: Lanes) -> Lanes:
        """Its operand is the ledger."""
        ledger = Ledger(Pointer.at(at)[1])
        with when(ledger.calls_left > 0):
            ledger.calls_left -= 1
            leave(HANDED_ON)
        return at + 2 * WORD

    @unit.function
    def weigh_call(frame_address: Lanes, meter_address: Lanes) -> None:
        """After a call that has converted something, whether or not it then fitted."""
        frame, meter = Frame(frame_address), Meter(meter_address)
        ledger = Ledger(meter.ledger)
        cost = frame.converted_bytes * meter.for_byte + frame.packed_items * meter.for_packed
        gain = meter.for_call + work_done(frame) * meter.for_work - cost
        ledger.credit = credit = lesser(ledger.credit + gain, ledger.most_credit)
        with when(credit.eq(ledger.most_credit)):
            ledger.rest = 0
        # However large the data, it takes three calls to run into debt: the first ones may only warm up.
        with when(is_in_debt := (gain < 0) & (credit < -2 * cost)):
            rest = lesser(greater(ledger.rest * _REST_GROWTH, _REST_GROWTH), _LONGEST_REST)
            ledger.calls_left = ledger.rest = rest
        ledger.credit = select(is_in_debt, -2 * cost, credit)
