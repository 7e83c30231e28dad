"""Compares one array program under CPython, compiled, and saved and loaded."""

import contextlib
import itertools
import re
import traceback
import warnings
from unittest import mock

import numpy as np
from generator import arguments_of
from grammar import NAMES
from guard_pages import guarded
from interpreted.events import recording
from judging import CPYTHON_SECONDS, STATED_LIMITS, Verdict, at_most, compiled_whole
from machines import running_on
from rounding import distance, shaken_programs

import oarlock
from oarlock.static import InputSpec
from oarlock_transforms.host import plan_buffers
from oracle import assert_same, observe

SHAKING_SECONDS = 15
UNDEFINED = r"[Cc]ast|overflow encountered in (matmul|dot)"
"""NumPy's warnings of a float that an integer cannot hold, and of a sum whose order decides between inf and NaN."""


def _settled(x):
    """Whether a complex product overflows to an infinity or to NaN differs even between NumPy's own routines."""
    return np.where(np.isfinite(x), x, np.nan) if isinstance(x, np.ndarray) and x.dtype.kind == "c" else x


def _sharing(values):
    arrays = [x for x in values if isinstance(x, np.ndarray) and x.size]
    return {
        "writable": tuple(x.flags.writeable for x in arrays),
        "shared memory": tuple(itertools.starmap(np.shares_memory, itertools.combinations(arrays, 2))),
    }


def _copied(x):
    if isinstance(x, list | tuple):
        return type(x).__name__, *map(_copied, x)
    if isinstance(x, np.ndarray):
        return _settled(x.copy())
    return x if np.isscalar(x) else type(x).__name__


def _described(values):
    """Numbers stay numbers, so that they are compared within rounding."""
    return {**{name: _copied(x) for name, x in values.items()}, **_sharing(values.values())}


def _aspects(function, call):
    """All that a caller sees, and all that the interpreter has seen, by name."""
    with recording(_described) as log:
        result, error, printed, arguments = observe(function, arguments_of(call))
    results = result if isinstance(result, tuple) else (result,)
    return error, {
        "error": type(error).__name__,
        "read-only": "read-only" in str(error),
        "printed": printed.replace("-0", "0"),
        **log.aspects(),
        "count": len(results),
        **{f"result {position}": _settled(x) for position, x in enumerate(results)},
        **{f"argument {position}": _settled(x) for position, x in enumerate(arguments)},
        **_sharing([*results, *arguments]),
    }


def _expected(program, call):
    """`None` if NumPy's own answer is `UNDEFINED`, or the call is too large, or it is no program at all."""

    def noting(*arguments):
        with at_most(CPYTHON_SECONDS), np.errstate(invalid="warn", over="warn"):
            return program(*arguments)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        error, aspects = _aspects(noting, call)
    undefined = any(re.search(UNDEFINED, str(x.message)) or x.category is DeprecationWarning for x in caught)
    return (
        None
        if undefined or isinstance(error, NameError | TypeError | AttributeError | MemoryError)
        else aspects
    )


def _compare(case, function, call, want, label):
    error, got = _aspects(function, call)
    if got["error"] != want["error"] and any(limit in str(error) for limit in STATED_LIMITS):
        return None
    if got["error"] == "IndexError" and want["read-only"]:
        return None  # Of two faults in one assignment, compiled code reports the index.
    shaken = None
    for name in [name for name in want if name != "read-only"]:
        try:
            assert_same(got[name], want[name], name)
        except MemoryError:  # The comparison's own temporaries, and not the program's.
            return Verdict("skipped")
        except AssertionError as difference:
            with at_most(SHAKING_SECONDS):
                shaken = shaken or [_aspects(program, call)[1] for program in shaken_programs(case.source)]
            spread = max(distance(run.get(name), want[name]) for run in shaken)
            if spread == np.inf:
                return None
            if 0 < distance(got[name], want[name]) <= 16 * spread:
                continue
            if name == "error" and error is not None:
                trace = "".join(traceback.format_exception(error)[-4:])
                return Verdict("broke", f"{label} raised {got[name]}", f"{call}\n{trace}")
            aspect = re.sub(r" \d.*", "", name)
            return Verdict("wrong", f"{label}: {aspect}", f"{call}\n{difference}")
    return None


def _versions(case, program, folder, device, decorate):
    spec = None
    if case.open_shapes:
        arrays = zip(case.open_shapes, arguments_of(case.calls[0]), strict=False)
        spec = [*(InputSpec(shape, given.dtype) for shape, given in arrays), int, float]
    compiled = guarded(decorate(program, spec, device=device))
    if not case.assumes_sizes:
        compiled._sizes = None
    yield "compiled", compiled
    if case.saved:
        oarlock.jit.save(compiled, folder / "saved")
        yield "loaded", guarded(oarlock.jit.load(folder / "saved", device=device))


def compare(case, folder, decorate=compiled_whole):
    (path := folder / "generated.py").write_text(case.source)
    exec(compile(case.source, path, "exec"), names := dict(NAMES))
    program = names["program"]
    calls = {call: want for call in case.calls if (want := _expected(program, call))}
    if not calls:
        return Verdict("skipped")
    with contextlib.ExitStack() as patches:
        if not case.stack_buffers:  # The stack has no guard pages.
            patches.enter_context(mock.patch.object(plan_buffers, "STACK_BUFFER_BYTES", -1))
        device = patches.enter_context(running_on(case.machine))
        for label, function in _versions(case, program, folder, device, decorate):
            for call, want in calls.items():
                if verdict := _compare(case, function, call, want, label):
                    return verdict
    return Verdict("right")
