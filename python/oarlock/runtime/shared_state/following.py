"""Keeps a loop that waits on outside state in step with other threads and signal handlers.

Now and then the loop publishes its changes, and reads the numbers that it follows again. All else that it reads
was compiled in, so a change to that is an error, and never goes unseen.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.runtime.shared_state.write_back import WriteBack
from oarlock.runtime.signatures import Guard, Signature, Source, same_constant

_WORK_PER_PUBLICATION = 10
"""The loop runs for at least this many times as long as its last publication took."""
_MISSING = (AttributeError, LookupError, TypeError, ValueError)

Followed = Sequence[tuple[Any, int, type]]
"""For each number: the object that holds it, its position among the signature's `objects`, and its type."""


class Follower:
    def __init__(
        self,
        signature: Signature,
        arguments: Mapping[str, Any],
        inputs: Sequence[Any],
        changes: WriteBack,
        give_way: Callable[[], Any] | None,
    ) -> None:
        """`inputs` are the objects that the call took for the sources in `signature.watched`.

        If the call has a claim, `give_way` lets one that waits for it go first.
        """
        self._signature, self._arguments, self._changes = signature, arguments, changes
        self._give_way = give_way
        given = iter(inputs)
        self._watched = [(x, None if isinstance(x, Guard) else next(given)) for x in signature.watched or ()]
        self._changed: list[Source] = []
        self._began = self._next = 0.0
        self.numbers: list[Any] = []

    def begin(self) -> bool:
        """Whether it is time to publish."""
        self._began, self.numbers = time.perf_counter(), []
        if self._began >= self._next:
            self._changed = self._drop_changed()
        return self._began >= self._next

    def follow(self, followed: Followed) -> None:
        """End the publication, and read the numbers."""
        self._drop_changed()  # The call's own changes did that.
        sources = [self._signature.objects[number] for _, number, _ in followed]
        if self._give_way and all(x.source in sources for x in self._signature.changes.values() if x.is_read):
            waiting_since = time.perf_counter()
            self._give_way()
            self._began += time.perf_counter() - waiting_since
        # A flag may announce a number that was set before it, and that the first reading was too early for.
        for _ in range(2):
            numbers = [
                _read(source, holder) for source, (holder, _, _) in zip(sources, followed, strict=True)
            ]
        for source, number, (_, _, kind) in zip(sources, numbers, followed, strict=True):
            if type(number) is not kind or (isinstance(number, int) and not -(2**63) <= number < 2**63):
                self._changed.append(source)
            self._changes.note_seen(source, number)
        self._changed += [*self._drop_changed(), *(change.source for change in self._changes.diverged)]
        if self._changed:
            raise RuntimeError(
                f"another thread or a signal handler changed `{self._changed[0]}` while a compiled loop was waiting "
                "on outside state. Such a loop follows only its flags and floats, and only while they keep their types."
            )
        self.numbers, ended = numbers, time.perf_counter()
        self._next = ended + _WORK_PER_PUBLICATION * (ended - self._began)

    def _drop_changed(self) -> list[Source]:
        holds = [self._holds(*watched) for watched in self._watched]
        changed = [x for (x, _), is_same in zip(self._watched, holds, strict=True) if not is_same]
        self._watched = [x for x, is_same in zip(self._watched, holds, strict=True) if is_same]
        return [x.source if isinstance(x, Guard) else x for x in changed]

    def _holds(self, watched: Guard | Source, taken: Any) -> bool:
        with contextlib.suppress(*_MISSING):
            if isinstance(watched, Guard):
                return watched.holds(self._arguments)
            found = watched.fetch(self._arguments)
            if watched.step == "result_of" and isinstance(found, np.ndarray):  # A list of numbers.
                return found.tobytes() == taken.tobytes()
            return same_constant(found, taken)
        return False


def _read(source: Source, holder: Any) -> Any:
    with contextlib.suppress(*_MISSING):
        return source.take_from(holder)
    return None
