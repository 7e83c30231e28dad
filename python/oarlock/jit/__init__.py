"""Compiling, saving and loading functions."""

from oarlock.jit.function import StaticFunction, to_static
from oarlock.jit.loading import LoadedFunction, load
from oarlock.jit.saving import save

__all__ = ["LoadedFunction", "StaticFunction", "load", "save", "to_static"]
