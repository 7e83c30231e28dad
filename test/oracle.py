"""Runs a function under CPython and compiled, and compares all that a caller can see."""

import contextlib
import copy
import io
import random

import numpy as np

import oarlock

TOLERANCES = {2: 2e-3, 4: 2e-5, 8: 1e-12}


def observe(function, args):
    """The result, the exception, the printed text and the arguments after one call."""
    printed, result, error = io.StringIO(), None, None
    with contextlib.redirect_stdout(printed), np.errstate(all="ignore"):
        try:
            result = function(*args)
        except oarlock.CompileError:
            raise
        except Exception as raised:
            error = raised
    return result, error, printed.getvalue(), args


def state_of(generator):
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state(legacy=False)


def assert_same(got, want, where="result"):
    assert type(got) is type(want), f"{where}: {got!r} is not a {type(want).__name__}, like {want!r}"
    if isinstance(want, dict):
        assert list(got) == list(want), where
        for key in want:
            assert_same(got[key], want[key], f"{where}[{key!r}]")
    elif isinstance(want, tuple | list | set | frozenset):
        assert len(got) == len(want), f"{where}: {got!r} != {want!r}"
        for position, pair in enumerate(zip(got, want, strict=True)):
            assert_same(*pair, f"{where}[{position}]")
    elif isinstance(want, np.ndarray | np.generic | float | complex | oarlock.Tensor):
        got, want = np.asarray(got), np.asarray(want)
        assert (got.dtype, got.shape) == (want.dtype, want.shape), where
        if np.array_equal(got, want):
            return
        if want.dtype.kind in "fc":
            tolerance = TOLERANCES[want.real.dtype.itemsize]
            scale = float(np.abs(want[np.isfinite(want)]).max(initial=0))
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * scale, err_msg=where)
        else:
            np.testing.assert_array_equal(got, want, err_msg=where)
    elif isinstance(want, np.random.Generator | np.random.RandomState | random.Random):
        assert_same(state_of(got), state_of(want), where)
    elif hasattr(want, "__dict__") and not callable(want):
        assert_same(vars(got), vars(want), where)
    else:
        assert got == want, f"{where}: {got!r} != {want!r}"


def check(function, *calls, compiled=None):
    """Each call is a tuple of arguments, which is copied, or a function that makes one."""
    compiled = compiled or oarlock.jit.to_static(function)
    for number, call in enumerate(calls):
        make = call if callable(call) else lambda call=call: copy.deepcopy(call)
        want, got = observe(function, make()), observe(compiled, make())
        assert type(got[1]) is type(want[1]), f"call {number} raised {got[1]!r}, not {want[1]!r}"
        for part, name in ((0, "result"), (2, "printed"), (3, "arguments")):
            assert_same(got[part], want[part], f"call {number}: {name}")
    return compiled


def normal(*shape, dtype=np.float64, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)
