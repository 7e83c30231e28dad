"""Ways to turn a program into a test."""

import importlib.util

import numpy as np

from oracle import check

RISING, MIXED = np.array([1.0, 2.0, 4.0, 8.0]), np.array([0.5, -1.5, 3.0, -0.25, 2.0])
EMPTY, LABELS = np.zeros(0), np.array([3, 1, 3, 0, 1, 3, 7])


def agrees(*calls):
    """Make a test of a function: compiled, it does what CPython does on each call."""

    def decorate(function):
        return lambda: (
            check(function, *(x if type(x) is tuple or callable(x) else (x,) for x in calls)) and None
        )

    return decorate


def module_from(folder, source, name="written"):
    path = folder / f"{name}.py"
    path.write_bytes(source if isinstance(source, bytes) else source.encode())
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
