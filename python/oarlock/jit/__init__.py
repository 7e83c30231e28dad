"""Compiling, saving and loading functions."""

from typing import Any

from oarlock import eager
from oarlock.jit import eager_kernels
from oarlock.jit.compiled import Compiled
from oarlock.jit.exported import ExportedFunction, load_exported
from oarlock.jit.exporting import export
from oarlock.jit.function import StaticFunction, enable_to_static, to_static
from oarlock.jit.loading import LoadedFunction, load
from oarlock.jit.saving import save

__all__ = [
    "ExportedFunction",
    "LoadedFunction",
    "StaticFunction",
    "enable_to_static",
    "export",
    "load",
    "load_exported",
    "save",
    "to_static",
]


def _reduce(function: Compiled) -> tuple[Any, ...]:
    from oarlock.jit import pickling  # It needs cloudpickle, which an exported program runs without.

    return pickling.reduce(function)


Compiled.reducer = _reduce
eager.use(eager_kernels)
