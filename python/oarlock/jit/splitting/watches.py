"""What a skeleton does around a statement that it runs itself: time it, and take the split into its callees.

Both cost a few hundred nanoseconds, so each is switched off where it turns out to have no use.
"""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter
from types import FunctionType, MethodType
from typing import Any

FIRST_RUNS, LONG_SECONDS = 16, 8e-6
"""After so many runs, only a step that takes that long is still timed."""
IDLE_CALLS = 8
"""A call is left alone once that many callees in a row had nothing to compile."""


class Timer:
    __slots__ = ("_ended", "_is_wanted", "_review_at", "_reviewed", "_runs", "_stop", "is_on", "seconds")

    def __init__(self, is_wanted: Callable[[], bool], stop: Callable[[], None]) -> None:
        self._is_wanted, self._stop = is_wanted, stop
        self.is_on, self.seconds, self._ended = True, 0.0, 0.0
        self._runs, self._review_at, self._reviewed = 0, 1, (0, 0.0)

    def add(self, began: float, value: Any = None) -> Any:
        """Gives `value` back, so that it can stand in an expression."""
        ended = perf_counter()
        if (
            began < self._ended
        ):  # A recursion, whose inner runs have been counted. Its outermost run is the total.
            self.seconds = max(self.seconds, ended - began)
            self._switch_off()
            return value
        self.seconds += ended - began
        self._ended = ended
        self._runs += 1
        if self._runs >= self._review_at:
            self._review()
        return value

    def _review(self) -> None:
        runs, seconds = self._reviewed
        is_long = self.seconds - seconds >= LONG_SECONDS * (self._runs - runs)
        self._reviewed, self._review_at = (self._runs, self.seconds), self._runs * 4
        if not (self._is_wanted() and (is_long or self._runs < FIRST_RUNS)):
            self._switch_off()

    def _switch_off(self) -> None:
        if self.is_on:
            self.is_on = False
            self._stop()


class Kept:
    """A function and its skeleton."""

    __slots__ = ("_parts", "function", "skeleton")

    def __init__(self, function: FunctionType, skeleton: FunctionType) -> None:
        self.function, self.skeleton = function, skeleton
        self._parts: tuple[Any, ...] = function.__code__, function.__defaults__, function.__kwdefaults__

    def expire(self) -> None:
        self._parts = (None, *self._parts[1:])

    def is_current(self) -> bool:
        function, (code, defaults, keywords) = self.function, self._parts
        return (
            function.__code__ is code
            and function.__defaults__ is defaults
            and function.__kwdefaults__ is keywords
        )


class CallHook:
    __slots__ = ("_idle", "_stand_in", "_stop", "callees", "is_on", "kept", "was_reached")

    def __init__(self, stand_in: Callable[[Any, CallHook], Any], stop: Callable[[], None]) -> None:
        """`stand_in` gives what to call in place of a callee, or `None` if nothing like it can ever be split."""
        self._stand_in, self._stop = stand_in, stop
        self.is_on, self.was_reached, self._idle = True, False, 0
        self.callees: set[Any] = set()
        """The split functions that it has led to."""
        self.kept: Kept | None = None
        """The latest callee that is known to have a piece."""

    def __call__(self, callee: Any) -> Any:
        function = callee.__func__ if type(callee) is MethodType else callee
        if (kept := self.kept) is not None and function is kept.function and kept.is_current():
            return kept.skeleton if function is callee else MethodType(kept.skeleton, callee.__self__)
        self.was_reached = True
        if not self.is_on:
            return callee
        found = self._stand_in(callee, self)
        if found is not callee and found is not None:
            self._idle = 0
            return found
        self._idle += 1
        if self._idle >= IDLE_CALLS or (found is None and not self.callees):
            self.switch_off()
        return callee

    def switch_off(self) -> None:
        self.is_on = False
        self._stop()
