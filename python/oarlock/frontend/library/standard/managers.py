"""The context managers of `contextlib` that need no generator."""

from __future__ import annotations

import contextlib
from typing import Any

from oarlock.frontend.model.table import implements


class _Manager:
    def __init__(self, value: Any, suppressed: tuple[type, ...]) -> None:
        self.value, self.suppressed = value, suppressed

    def __enter__(self) -> Any:
        return self.value

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> bool:
        return kind is not None and issubclass(kind, self.suppressed)


@implements(contextlib.suppress)
def _suppress(*kinds: type) -> _Manager:
    return _Manager(None, kinds)


@implements(contextlib.nullcontext)
def _null_context(enter_result: Any = None) -> _Manager:
    return _Manager(enter_result, ())
