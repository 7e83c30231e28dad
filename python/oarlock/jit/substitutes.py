"""`oarlock.implements`."""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any, TypeVar, cast

from oarlock.jit.function import forget_programs
from oarlock.runtime.linking import linker

Function = TypeVar("Function", bound=Callable[..., Any])


def implements(target: Callable[..., Any], /) -> Callable[[Function], Function]:
    """Have compiled code use the decorated function in place of `target`, which the interpreter still calls.

    The two must behave alike: nothing checks that. Inside the decorated function, `target` is itself.
    """
    if not callable(target) or isinstance(target, type | types.MethodType):
        raise TypeError(f"`implements` takes a function, not {target!r}: for a method, give `Class.method`")

    def register(function: Function) -> Function:
        from oarlock.frontend.model.table import SUBSTITUTES

        if type(function) is not types.FunctionType or function is target:
            raise TypeError(
                f"`implements` decorates a plain Python function other than its target, not {function!r}"
            )
        with linker.lock:
            SUBSTITUTES[id(target)] = target, cast(types.FunctionType, function)
            forget_programs()
        return function

    return register
