"""Compiling, saving and loading functions."""

from oarlock.jit.exported import ExportedFunction, load_exported
from oarlock.jit.exporting import export
from oarlock.jit.function import StaticFunction, to_static
from oarlock.jit.loading import LoadedFunction, load
from oarlock.jit.saving import save

__all__ = [
    "ExportedFunction",
    "LoadedFunction",
    "StaticFunction",
    "export",
    "load",
    "load_exported",
    "save",
    "to_static",
]
