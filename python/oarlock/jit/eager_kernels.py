"""Compiles what eager tensors and GPU arrays ask for. It is their `oarlock.eager.Compiler`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.eager import Function
from oarlock.jit.function import OwnFunction, load_compiler
from oarlock.static import InputSpec


class _Kernel(OwnFunction):
    def call_with_traps(self, traps: Mapping[str, str], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """An eager tensor promises no compiled code, so NumPy takes over without a warning."""
        return self.__inlined__(*args)


def kernel(function: Function, types: Sequence[Any], rank: int) -> Function:
    load_compiler()
    specs = [
        InputSpec([None] * rank, kind) if isinstance(kind, np.dtype) else None if kind is complex else kind
        for kind in types
    ]
    return _Kernel(function, specs, full_graph=True)


def for_gpu(function: Function) -> Function:
    load_compiler()
    return OwnFunction(function, device="cuda")
