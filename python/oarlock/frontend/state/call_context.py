"""What the calls that are being traced need to know of the calls around them."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

from mlir import ir

from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import Hint, Hints
from oarlock.frontend.state.families import Family
from oarlock.frontend.state.helpers import Helper


class Callee(NamedTuple):
    """What the table says of a function. Holding the function keeps its `id` from being used again."""

    function: Any
    entry: table.Entry | None
    is_pure: bool
    is_numpys: bool
    has_numpys_hooks: bool
    """Whether an instance among its arguments may stand for an array."""


class CallContext:
    def __init__(self) -> None:
        self.callees: dict[int, Callee] = {}
        """By `id`, the functions that have been looked up."""
        self.recursive = 0
        """How many recursive calls have been inlined."""
        self.none_is_one_option = False
        """Whether the call being traced got `None` from a value that is something else on other paths."""
        self.array_likes: Mapping[v.Object, Hints] = {}
        """The lists given to the NumPy function that is being inlined, and how to have each converted first."""
        self.impossible: tuple[type[BaseException], ...] = ()
        """The errors that the call being traced never raises, though its ops might."""
        self.families: tuple[Family, ...] = ()
        """The recursions that the trace is inside, outermost first."""
        self.captured: dict[str, dict[ir.Value, ir.Value]] = {}
        """By the name of a recursive callee: the values from outside it that each call passes last, and their arguments."""
        self.library_callees: dict[Hashable, Any] = {}
        """By function and types, those that have been traced."""
        self.for_users_code: Hints = frozenset()
        """What has the library's callees that the trace is inside inlined, as they must be to run a user's code."""
        self.is_one_step = False
        """Set in such a callee that has handlers around it. As in CPython's C, Ctrl-C then waits for its end, so that
        it has no errors to hand on and need not be inlined. Its counters cannot overflow."""
        self.derived_tuples: dict[int, tuple[Any, Hint]] = {}
        """By `id`, the tuples that have been joined or sliced, and what would leave the length of each open."""
        self.order_check: Any = None
        """Inside a sort: what is called with the operands of each comparison that a user's code makes."""
        self._helpers: dict[Hashable, Helper] = {}

    def helper(self, key: Hashable) -> Helper:
        """`key` names a user's function and the types of its arguments."""
        return self._helpers.setdefault(key, Helper())

    def remember(self, callee: Callee) -> None:
        self.callees[id(callee.function)] = callee

    def count_recursive(self) -> None:
        self.recursive += 1

    @contextlib.contextmanager
    def in_family(self, family: Family) -> Iterator[None]:
        outer, self.families = self.families, (*self.families, family)
        try:
            yield
        finally:
            self.families = outer

    @contextlib.contextmanager
    def in_library_callee(self, inlining: Hint, is_one_step: bool) -> Iterator[None]:
        outer = self.for_users_code, self.is_one_step
        self.for_users_code, self.is_one_step = self.for_users_code | {inlining}, is_one_step
        try:
            yield
        finally:
            self.for_users_code, self.is_one_step = outer

    @contextlib.contextmanager
    def checking_order(self, check: Any) -> Iterator[None]:
        outer, self.order_check = self.order_check, check
        try:
            yield
        finally:
            self.order_check = outer

    @contextlib.contextmanager
    def with_option(self, option: Any) -> Iterator[None]:
        """The calls meanwhile get one option of a `Choice` as an argument."""
        outer, self.none_is_one_option = self.none_is_one_option, self.none_is_one_option or option is None
        try:
            yield
        finally:
            self.none_is_one_option = outer

    @contextlib.contextmanager
    def never_raising(self, *errors: type[BaseException]) -> Iterator[None]:
        outer, self.impossible = self.impossible, errors
        try:
            yield
        finally:
            self.impossible = outer

    @contextlib.contextmanager
    def in_numpy_function(self, array_likes: Mapping[v.Object, Hints]) -> Iterator[None]:
        outer, self.array_likes = self.array_likes, array_likes
        try:
            yield
        finally:
            self.array_likes = outer
