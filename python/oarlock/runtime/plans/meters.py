"""The tables by which an entry weighs what a call converts against its work. The native `metering` module reads them."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

from oarlock.runtime.plans.guards import add_guard
from oarlock.runtime.plans.table import TableWriter
from oarlock.runtime.signatures import Signature

_PICOSECONDS = 1000
_HANDS_TO = 4


class Ledger:
    """While the calls of a function are in debt, runs of them are handed on, each longer than the last."""

    def __init__(self, credit: float, hands_to: Callable[..., Any]) -> None:
        """`credit` is the nanoseconds that calls may lose."""
        self.words = (ctypes.c_int64 * (_HANDS_TO + 1))(*[int(credit * _PICOSECONDS)] * 2)
        self._kept: list[Callable[..., Any]] = []
        self.hand_to(hands_to)

    def hand_to(self, function: Callable[..., Any]) -> None:
        self._kept.append(function)  # A call may still be in the one before.
        self.words[_HANDS_TO] = id(function)


class Prices(NamedTuple):
    """In nanoseconds, as the native `Meter` has them."""

    for_call: float
    for_work: float
    for_byte: float
    for_packed: float


class Meter(NamedTuple):
    ledger: Ledger
    prices: Prices

    def add_to(self, table: TableWriter, signature: Signature) -> int:
        """Add the step that hands on calls of these types, before anything is copied. Gives the native meter's address."""
        for guard in signature.guards:
            if guard.test == "has_type" and guard.source.step == "argument":
                add_guard(table, guard)
        table.keep(self.ledger)
        table.step("consult", ledger := ctypes.addressof(self.ledger.words))
        return table.address(ledger, *(int(price * _PICOSECONDS) for price in self.prices))
