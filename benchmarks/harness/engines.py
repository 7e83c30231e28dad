"""Each engine turns a case and its arguments into a function and the arguments for it, or into `None`.

An engine's library is imported when the engine is asked for, since each runs in a process of its own.
"""

import functools
import importlib
import tempfile
import types
from pathlib import Path

import numpy as np

TITLES = {
    "oarlock": "Oarlock",
    "numpy": "NumPy",
    "jax": "JAX",
    "numba": "Numba",
    "torch": "PyTorch",
    "paddle": "Paddle",
    "by_hand": "Numba by hand",
}
PEERS = ("numpy", "jax", "numba", "torch", "paddle")
"""A ratio is against the fastest of these."""


def takes_part(engine, case):
    if engine == "by_hand":
        return case.family == "loops"
    return case.family != "updates" or engine in ("oarlock", "numba")


def load(engine):
    if engine in ("jax", "torch", "paddle"):
        return importlib.import_module(f"peers.with_{engine}").prepare
    return {"oarlock": _oarlock, "numpy": _numpy, "numba": _numba, "by_hand": _by_hand}[engine]()


def _oarlock():
    from oarlock import jit

    def prepare(case, arguments):
        # A function that has seen two sizes opens its dimensions, so each case gets a copy.
        source = case.function
        function = jit.to_static(types.FunctionType(source.__code__, source.__globals__))
        if case.size == "loaded":
            function(*arguments)
            with tempfile.TemporaryDirectory() as folder:
                jit.save(function, Path(folder) / "program")
                function = jit.load(Path(folder) / "program")
        return function, arguments

    return prepare


def _numpy():
    return lambda case, arguments: (
        getattr(np, case.program) if case.family == "calls" else case.function,
        arguments,
    )


def _in_numba(versions, decorator):
    compiled = functools.cache(decorator)
    return lambda case, arguments: (compiled(getattr(versions, case.program, case.function)), arguments)


def _numba():
    import numba

    from peers import for_numba

    return _in_numba(for_numba, numba.njit)


def _by_hand():
    from peers import by_hand

    return _in_numba(by_hand, by_hand.compile_loops)
