"""Oarlock compiles ordinary Python and NumPy. `oarlock.jit.to_static` is the way in."""

from oarlock import jit, static
from oarlock.errors import CompileError, LoadError
from oarlock.tensor import Tensor, to_tensor, to_variable

__all__ = ["CompileError", "LoadError", "Tensor", "jit", "static", "to_tensor", "to_variable"]
