"""Bounds on compiling: how large a program may be, how much one call may compile, and how often code compiles again.

They count steps, ops and signatures, and not seconds, so that a busy machine runs the same code as an idle one.
The one clock is a last resort, for a trace that takes twice what its steps should.
"""

from __future__ import annotations

import collections
import contextlib
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from oarlock.frontend.state.budget import Ration
from oarlock.runtime.signatures import Guard, Signature, same_constant
from oarlock_dialect.schema import Unsupported

STEP_MS, OP_MS = 0.09, 1.1
"""About what tracing a step and building an op take, on one core."""
LONGEST_TRACE_SECONDS = 4.0
CALL_MS, KEPT_FOR_LOOPS_MS = 3500, 1000
"""What one call may spend on pieces. The last part of it goes only to those with a loop."""
SIGNATURES_FOR_TYPES, SIGNATURES = 8, 32
"""How often one function or piece is compiled for the same types of arguments, and in all."""
FEW_ITEMS = 8


class Size(NamedTuple):
    steps: int
    """For one trace. Those that are repeated may take as many again."""
    ops: int

    def ration(self, vet: Callable[[Guard], None], deadline: float = math.inf) -> Ration:
        return Ration(self.steps, self.ops, vet, deadline, spare=self.steps)


WHOLE_FUNCTION, PIECE = Size(15_000, 2400), Size(8000, 1500)
LOOP, LEAST_FOR_A_LOOP = Size(8000, 2400), Size(3000, 600)
"""A loop is often all of a function but for a log line."""


class Account:
    """What the current call of a decorated function has spent."""

    def __init__(self) -> None:
        self.milliseconds = 0.0

    def size_for_piece(self, has_loop: bool) -> Size | None:
        """A loop may run for any time, so a small one is compiled whatever has been spent."""
        left = CALL_MS - self.milliseconds - KEPT_FOR_LOOPS_MS * (not has_loop)
        if left <= 0 and not has_loop:
            return None
        share = left / (2 * PIECE.steps * STEP_MS + PIECE.ops * OP_MS)
        return Size(
            *(
                max(least, min(most, int(most * share)))
                for least, most in zip(LEAST_FOR_A_LOOP, LOOP if has_loop else PIECE, strict=True)
            )
        )

    @contextlib.contextmanager
    def charged(self, size: Size, variety: Variety) -> Iterator[Ration]:
        ration = size.ration(variety.vet, time.thread_time() + LONGEST_TRACE_SECONDS)
        try:
            yield ration
        finally:
            steps = 2 * size.steps - ration.steps - ration.spare
            self.milliseconds += steps * STEP_MS + (size.ops - ration.ops) * OP_MS


class Variety:
    """What the programs of one function or piece have been specialised on."""

    def __init__(self, shapes: int, unsettled: set[tuple[str, str]]) -> None:
        """A short container may have so many `shapes`. `unsettled` is shared by those that see the same variables."""
        self._shapes, self._unsettled = shapes, unsettled
        self._seen: dict[tuple[str, str], list[Any]] = {}
        self._counts: collections.Counter[Any] = collections.Counter()

    def has_room(self, arguments: Iterable[Any]) -> bool:
        return self._counts[_types_of(arguments)] < SIGNATURES_FOR_TYPES and self._counts.total() < SIGNATURES

    def note(self, signature: Signature, arguments: Iterable[Any]) -> None:
        self._counts[_types_of(arguments)] += 1
        for guard in signature.guards:
            if guard.test in _SUBJECTS and self._is_new(guard):
                self._seen.setdefault((guard.test, str(guard.source)), []).append(guard.expected)

    def vet(self, guard: Guard) -> None:
        """A guard that keeps failing is refused, so that the statement which needs it is left to the interpreter."""
        if guard.test not in _SUBJECTS or not (self._seen or self._unsettled):
            return
        key = guard.test, str(guard.source)
        if key[1] and (key in self._unsettled or (key in self._seen and self._is_one_too_many(key, guard))):
            self._unsettled.add(key)
            raise Unsupported(
                f"{_SUBJECTS[guard.test]} of `{guard.source}` keeps changing, and each would need a program of its own",
                "keep what varies in numbers or arrays",
            )

    def _is_new(self, guard: Guard) -> bool:
        return not any(
            same_constant(x, guard.expected) for x in self._seen.get((guard.test, str(guard.source)), ())
        )

    def _is_one_too_many(self, key: tuple[str, str], guard: Guard) -> bool:
        seen = self._seen[key]
        if not self._is_new(guard):
            return False
        if guard.test == "equal":
            return len(seen) >= SIGNATURES_FOR_TYPES - 2
        lengths = [x if guard.test == "has_length" else len(x) for x in (*seen, guard.expected)]
        return sum(map(bool, lengths)) > (self._shapes if max(lengths) <= FEW_ITEMS else self._shapes // 2)


_SUBJECTS = {"has_length": "the length", "has_keys": "the set of keys", "equal": "the value"}


def _types_of(arguments: Iterable[Any]) -> tuple[Any, ...]:
    return tuple((x.dtype, x.ndim) if type(x) is np.ndarray else type(x) for x in arguments)
