"""The step that takes the locks of the generators that a call draws from."""

from __future__ import annotations

import sys

from oarlock.runtime.generators import LOCKS
from oarlock.runtime.plans.table import TableWriter
from oarlock.runtime.signatures import Signature


def take_locks(table: TableWriter, signature: Signature) -> None:
    """It must be the last step, so that a call which waits for a claim holds no lock."""
    states = [(x.parent, LOCKS[x.key]) for x in signature.generator_states if x.parent]
    if states:
        registers = [table.register(owner.result_of(lock_of)) for owner, lock_of in states if lock_of]
        methods = (table.keep(sys.intern(name)) for name in ("acquire", "release"))
        keeps_gil = len(registers) < len(states)
        table.step("lock", table.address(len(registers), *methods, keeps_gil, *registers))
