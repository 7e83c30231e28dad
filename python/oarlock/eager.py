"""How eager operations on tensors and GPU arrays get compiled code, though they lie below the compiler."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

Function = Callable[..., Any]


class Compiler(Protocol):
    def kernel(self, function: Function, types: Sequence[Any], rank: int) -> Function:
        """For the CPU. Each of `types` is a Python number's, or the dtype of an array of that rank and any size."""

    def for_gpu(self, function: Function) -> Function: ...


compiler: Compiler


def use(given: Compiler) -> None:
    """Importing `oarlock.jit` calls this, and importing any part of Oarlock imports that."""
    global compiler
    compiler = given
