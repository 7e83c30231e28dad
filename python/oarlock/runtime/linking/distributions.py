"""The C functions of `numpy.random`, and the system's source of entropy."""

from __future__ import annotations

import ctypes
import functools
import importlib

import numpy as np


@functools.cache
def address(name: str) -> int:
    """Of `getentropy`, of a distribution such as `random_beta`, or of a method such as `PCG64.next_uint32`."""
    generator, _, method = name.rpartition(".")
    if generator:
        function = getattr(getattr(np.random, generator)(0).ctypes, method)
    else:
        library = (
            None if name == "getentropy" else importlib.import_module("numpy.random._generator").__file__
        )
        function = ctypes.CDLL(library)[name]
    return ctypes.cast(function, ctypes.c_void_p).value or 0
