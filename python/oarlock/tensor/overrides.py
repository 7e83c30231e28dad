"""Lets a rewrite pattern see a call of one of Oarlock's own functions, as NumPy's protocols do for NumPy's."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

OVERRIDABLE: list[Any] = []
"""The functions that `overridable` has made. Compiled code calls their `__wrapped__`."""


def overridable(function: Function) -> Function:
    """Hand the call to the first argument, or item of a list, that has an `__oarlock_function__`."""

    @functools.wraps(function)
    def dispatch(*args: Any, **kwargs: Any) -> Any:
        for argument in (*args, *kwargs.values()):
            for item in argument if type(argument) in (list, tuple) else (argument,):
                if hasattr(type(item), "__oarlock_function__"):
                    return item.__oarlock_function__(dispatch, args, kwargs)
        return function(*args, **kwargs)

    OVERRIDABLE.append(dispatch)
    return dispatch  # type: ignore[return-value]
