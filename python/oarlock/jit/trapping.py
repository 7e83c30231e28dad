"""Calls of a loaded program while NumPy is set to raise on floating-point errors. It has no source to interpret."""

from __future__ import annotations

import weakref
from typing import Any

from oarlock.frontend.evaluation.splicing import spliced_with_checks
from oarlock.jit.function import OwnFunction, StaticFunction
from oarlock.runtime.dispatch import Dispatcher


def checked_version(function: Dispatcher, kinds: tuple[str, ...]) -> StaticFunction:
    """The same ops, each followed by a test for these kinds of error."""
    loaded = weakref.ref(function)  # The function keeps its versions.

    def checked(*args: Any, **kwargs: Any) -> Any:
        return spliced_with_checks(loaded, kinds, args, kwargs)

    return OwnFunction(checked, device=function.device, full_graph=True)
