"""Ways to turn a program into a test."""

import importlib.util

import numpy as np
import pytest

import oarlock
from oracle import check, observe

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


def same_as_cpython(scenario):
    """Make a test of a function of `jit`: it gives and prints the same whether `jit` compiles or does nothing."""

    def test():
        want, got = (observe(scenario, (jit,)) for jit in (lambda function: function, oarlock.jit.to_static))
        assert want[1] is None, want[1]
        assert repr(got[:3]) == repr(want[:3])

    return test


def outcome(function, *args, **kwargs):
    """What a call returns, or the type of the error that it raises."""
    result, error, _, _ = observe(lambda: function(*args, **kwargs), ())
    return result if error is None else type(error)


def refusal(function, *args):
    with pytest.raises(oarlock.CompileError) as raised:
        oarlock.jit.to_static(function)(*args)
    assert raised.value.__suppress_context__ and "fault in Oarlock" not in str(raised.value)
    return str(raised.value)
