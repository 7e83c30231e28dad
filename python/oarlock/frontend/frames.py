"""One inlined call: its variables, and where its statements jump to."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from oarlock.frontend import values as v
from oarlock.frontend.flow import Label
from oarlock_dialect.locations import Place


@dataclass(eq=False)
class Frame:
    code: v.Code
    scope: v.Scope
    caller: Frame | None
    node: Any
    """The syntax that is being traced."""
    on_return: Label = field(default_factory=Label)
    loop: tuple[Label, Label] | None = None
    """The labels of the innermost loop's `break` and `continue`."""
    on_yield: Callable[[Any], Any] | None = None
    handling: Any = None
    """The exception that a bare `raise` raises."""
    first_argument: Any = None
    depth: int = 0

    @staticmethod
    def outermost() -> Frame:
        return Frame(None, v.Scope({}), None, None)  # type: ignore[arg-type]

    def chain(self) -> list[Frame]:
        """The frames that led here, outermost first."""
        return [] if self.caller is None else [*self.caller.chain(), self]

    @property
    def is_users(self) -> bool:
        return not self.code.trusted

    @property
    def place(self) -> Place:
        definition = self.code.definition
        return Place(definition.name, definition.file, self.node.lineno, self.node.col_offset + 1)
