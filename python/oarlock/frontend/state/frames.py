"""One inlined call: its variables, and where its statements jump to."""

from __future__ import annotations

import functools
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mlir import ir

from oarlock.frontend.model import values as v
from oarlock.frontend.state.labels import Label
from oarlock_dialect.locations import Place, to_location


@dataclass(eq=False)
class Frame:
    code: v.Code
    scope: v.Scope
    caller: Frame | None
    node: Any
    """The syntax that is being traced. The evaluator moves it at each node, too often to go through a method."""
    on_return: Label = field(default_factory=Label)
    loop: tuple[Label, Label] | None = None
    """The labels of the innermost loop's `break` and `continue`."""
    on_yield: Any = None
    iterators: Mapping[Any, v.Variable] = field(default_factory=dict)
    """Where a resumable generator keeps the iterator of each loop that yields."""
    handling: Any = None
    """The exception that a bare `raise` raises."""
    arguments: tuple[Any, ...] = ()
    outer_handlers: int = 0
    """How many of the tracer's handlers are its callers'."""
    block: ir.Block | None = None
    """Where it was entered."""
    frames_left: v.Number | None = None
    """At the start of a recursive callee: how many frames Python would allow beyond the callee's own."""

    stands_for_c_call: bool = False
    """Whether CPython would make a call in C here that counts towards the recursion limit."""

    @staticmethod
    def outermost() -> Frame:
        return Frame(None, v.Scope({}), None, None)  # type: ignore[arg-type]

    def __post_init__(self) -> None:
        caller = self.caller
        self.is_users: bool = caller is not None and not self.code.trusted
        self.rules: Any = caller and (self.code.rules or caller.rules)
        self.depth: int = caller.depth + 1 if caller else 0
        self._outer_site: tuple[Any, ...] = caller.site if caller else ()
        self._locations: dict[Any, ir.Location] = {}

    @property
    def site(self) -> tuple[Any, ...]:
        """Names this point of the trace, in this trace and the next."""
        return *self._outer_site, self.node

    @property
    def is_pythons(self) -> bool:
        """Whether CPython would have a frame for it. From 3.12, a comprehension has none."""
        return self.stands_for_c_call or (
            self.is_users
            and not (sys.version_info >= (3, 12) and self.code.definition.name.endswith("comp>"))
        )

    @property
    def first_argument(self) -> Any:
        """What `super()` takes for the instance."""
        return next(iter(self.arguments), None)

    def users_frames(self) -> list[Frame]:
        """The frames of the user's code that led here, outermost first."""
        outer = self.caller.users_frames() if self.caller else []
        return [*outer, self] if self.is_users else outer

    @property
    def library_part(self) -> str:
        """The module of the NumPy function that the user's code has called, if the trace is inside one."""
        frame, part = self, ""
        while frame.caller is not None and not frame.is_users:
            _, found, module = frame.code.namespace["__name__"].partition(".frontend.library.")
            part = module if found and not module.startswith(("builtin.", "standard.", "text.")) else part
            frame = frame.caller
        return part

    @property
    def is_in_recursion(self) -> bool:
        definitions = [frame.code.definition for frame in self.users_frames()]
        return len({*definitions}) < len(definitions)

    @property
    def place(self) -> Place:
        definition = self.code.definition
        return Place(definition.name, definition.file, self.node.lineno, self.node.col_offset + 1)

    @functools.cached_property
    def _outer_location(self) -> ir.Location | None:
        return self.caller.location() if self.caller else None

    def location(self) -> ir.Location | None:
        """The chain of the user's lines that led here, if there are any."""
        outer = self._outer_location
        if not self.is_users:
            return outer
        if self.node not in self._locations:
            here = to_location([self.place])
            self._locations[self.node] = here if outer is None else ir.Location.callsite(here, [outer])
        return self._locations[self.node]
