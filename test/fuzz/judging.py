"""Compares one generated program under CPython, compiled, and saved and loaded."""

import contextlib
import faulthandler
import itertools
import multiprocessing
import os
import re
import resource
import signal
import tempfile
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
from generator import arguments_of
from guard_pages import guarded, support
from machines import running_on
from rounding import distance, shaken_programs

import oarlock
from oarlock.static import InputSpec
from oarlock_transforms import plan_buffers
from oracle import assert_same, observe

CPU_SECONDS, MEMORY_BYTES = 60, 3 << 30
CPYTHON_SECONDS, SHAKING_SECONDS = 1, 15
STATED_LIMITS = ("64 bits", "array from None")
UNDEFINED = r"[Cc]ast|overflow encountered in (matmul|dot)"
"""NumPy's warnings of a float that an integer cannot hold, and of a sum whose order decides between inf and NaN."""
FAULTS = ("wrong", "broke", "crashed")


@dataclass(frozen=True)
class Verdict:
    kind: str
    """`right`, `refused`, one of `FAULTS`, or `skipped` where NumPy's own answer is undefined, too slow or too large."""
    summary: str = ""
    """The same for a case and for its reductions."""
    details: str = ""


def _settled(x):
    """Whether a complex product overflows to an infinity or to NaN differs even between NumPy's own routines."""
    return np.where(np.isfinite(x), x, np.nan) if isinstance(x, np.ndarray) and x.dtype.kind == "c" else x


def _aspects(function, call):
    """All that a caller sees, by name."""
    result, error, printed, arguments = observe(function, arguments_of(call))
    results = result if isinstance(result, tuple) else (result,)
    arrays = [x for x in (*results, *arguments) if isinstance(x, np.ndarray) and x.size]
    return error, {
        "error": type(error).__name__,
        "read-only": "read-only" in str(error),
        "printed": printed.replace("-0", "0"),
        "count": len(results),
        **{f"result {position}": _settled(x) for position, x in enumerate(results)},
        **{f"argument {position}": _settled(x) for position, x in enumerate(arguments)},
        "writable": tuple(x.flags.writeable for x in arrays),
        "shared memory": tuple(itertools.starmap(np.shares_memory, itertools.combinations(arrays, 2))),
    }


@contextlib.contextmanager
def _at_most(seconds):
    """Past them the judge's process ends, and the program is skipped."""
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _expected(program, call):
    """`None` if NumPy's own answer is `UNDEFINED`, or the call is too large, or it is no program at all."""

    def noting(*arguments):
        with _at_most(CPYTHON_SECONDS), np.errstate(invalid="warn", over="warn"):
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
            with _at_most(SHAKING_SECONDS):
                shaken = shaken or [_aspects(program, call)[1] for program in shaken_programs(case.source)]
            spread = max(distance(run.get(name), want[name]) for run in shaken)
            if spread == np.inf:
                return None
            if 0 < distance(got[name], want[name]) <= 16 * spread:
                continue
            if name == "error" and error is not None:
                trace = "".join(traceback.format_exception(error)[-4:])
                return Verdict("broke", f"{label} raised {got[name]}", f"{call}\n{trace}")
            return Verdict("wrong", f"{label}: {name.rstrip('0123456789 ')}", f"{call}\n{difference}")
    return None


def _versions(case, program, folder, device):
    spec = None
    if case.open_shapes:
        arrays = zip(case.open_shapes, arguments_of(case.calls[0]), strict=False)
        spec = [*(InputSpec(shape, given.dtype) for shape, given in arrays), int, float]
    compiled = guarded(oarlock.jit.to_static(program, spec, device=device))
    if not case.assumes_sizes:
        compiled._sizes = None
    yield "compiled", compiled
    if case.saved:
        oarlock.jit.save(compiled, folder / "saved")
        yield "loaded", guarded(oarlock.jit.load(folder / "saved", device=device))


def judge(case):
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.dict(os.environ, OARLOCK_CACHE_DIR=folder))
        if not case.stack_buffers:  # The stack has no guard pages.
            patches.enter_context(mock.patch.object(plan_buffers, "STACK_BUFFER_BYTES", -1))
        (path := Path(folder, "generated.py")).write_text(case.source)
        exec(compile(case.source, path, "exec"), names := {"np": np})
        program = names["program"]
        calls = {call: want for call in case.calls if (want := _expected(program, call))}
        if not calls:
            return Verdict("skipped")
        try:
            with running_on(case.machine) as device:
                for label, function in _versions(case, program, Path(folder), device):
                    for call, want in calls.items():
                        if verdict := _compare(case, function, call, want, label):
                            return verdict
        except oarlock.CompileError as refusal:
            cause = str(refusal).partition("error: ")[2].splitlines()[0]
            return Verdict("refused", cause, str(refusal))
        except Exception as error:
            return Verdict("broke", type(error).__name__, traceback.format_exc())
    return Verdict("right")


class Judge:
    """Judges in a process of its own, so that a crash or a hang is one verdict."""

    def __init__(self):
        self.child = None
        _ = support().core  # Once, and not again after each crash.

    def __enter__(self):
        return self

    def __exit__(self, *raised):
        if self.child is not None:
            self.child.kill()
            self.child.join()

    def __call__(self, case):
        if self.child is None:
            context = multiprocessing.get_context("fork")
            self.pipe, theirs = context.Pipe()
            self.child = context.Process(target=self._serve, args=(theirs,), daemon=True)
            self.child.start()
            theirs.close()
        self.pipe.send(case)
        try:
            return self.pipe.recv()
        except EOFError:
            self.child.join()
            code, self.child = self.child.exitcode, None
            if code == -signal.SIGVTALRM:
                return Verdict("skipped")
            return Verdict("crashed", signal.Signals(-code).name if code < 0 else f"exit status {code}")

    def _serve(self, pipe):
        faulthandler.disable()
        self.pipe.close()
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        warnings.simplefilter("ignore")
        with contextlib.suppress(EOFError):
            while True:
                case = pipe.recv()
                signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
                pipe.send(judge(case))
