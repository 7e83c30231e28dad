"""Makes calls run one at a time where each would read and then change the same entry, attribute or list.

A call works on its own copy of those, and may release the GIL meanwhile. Unless they wait for each other, the
later of two such calls would undo the earlier one's change.
"""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Hashable, Sequence
from typing import Any

_FIRST_WAIT, _LONGEST_WAIT = 2e-5, 2e-3


class Lease:
    """A call's hold on some locations. It ends when the entry drops it, however the call ends."""

    __slots__ = ("__weakref__", "claim")

    def __init__(self, keys: Sequence[Hashable], targets: Sequence[Any]) -> None:
        self.claim = Claim(self, frozenset(zip(map(id, targets), keys, strict=True)))
        self.claim.acquire()


class Claim:
    """What tracebacks may keep of a `Lease` without making it last."""

    __slots__ = ("is_wanted", "lease", "locations", "thread")

    def __init__(self, lease: Lease, locations: frozenset[Hashable]) -> None:
        self.lease, self.locations = weakref.ref(lease), locations
        self.thread, self.is_wanted = threading.get_ident(), False

    def acquire(self) -> None:
        """All locations are taken at once, so two calls cannot each wait for the other."""
        wait = _FIRST_WAIT
        while True:
            _held[self] = None
            rival = self._rival()
            if rival is None:
                return
            del _held[self]
            rival.is_wanted = True
            time.sleep(wait)
            wait = min(2 * wait, _LONGEST_WAIT)

    def _rival(self) -> Claim | None:
        """An earlier claim of another thread's. One of this thread's is a caller's, as under a signal handler."""
        for other in list(_held):
            if other is self:
                break
            if other.lease() is None:
                _held.pop(other, None)
            elif other.thread != self.thread and not self.locations.isdisjoint(other.locations):
                return other
        return None

    def give_way(self) -> None:
        """Let a call that is waiting go first."""
        if self.is_wanted:
            self.is_wanted = False
            _held.pop(self, None)
            time.sleep(2 * _LONGEST_WAIT)
            self.acquire()


_held: dict[Claim, None] = {}
"""In the order of arrival. Each step on it is atomic under the GIL."""

os.register_at_fork(after_in_child=_held.clear)
