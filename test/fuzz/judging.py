"""The verdict on a generated program of either grammar, and the process that reaches it."""

import contextlib
import faulthandler
import multiprocessing
import os
import resource
import signal
import tempfile
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from guard_pages import support

import oarlock

CPU_SECONDS, CPYTHON_SECONDS, MEMORY_BYTES = 60, 1, 3 << 30
STATED_LIMITS = ("64 bits", "array from None", "keys changed during iteration")
FAULTS = ("wrong", "broke", "crashed", "leaked", "slow")


@dataclass(frozen=True)
class Verdict:
    kind: str
    """`right`, `refused`, one of `FAULTS`, or `skipped` where the oracle's answer is undefined, too slow or too large."""
    summary: str = ""
    """The same for a case and for its reductions."""
    details: str = ""
    notes: tuple[str, ...] = ()
    """What a run counts, of a program that is right."""

    @classmethod
    def of_refusal(cls, refusal):
        cause = str(refusal).partition("error: ")[2].partition("\n")[0]
        return cls("broke" if "fault in Oarlock" in cause else "refused", cause, str(refusal))


def compiled_whole(*args, **kwargs):
    """The decorator under test. Without `full_graph`, the interpreter would cover for the compiler."""
    return oarlock.jit.to_static(*args, **kwargs, full_graph=True)


@contextlib.contextmanager
def at_most(seconds):
    """Past them the judge's process ends, and the program is skipped."""
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


class Judge:
    """Judges in a process of its own, so that a crash or a hang is one verdict.

    `compare` takes a case and an empty folder, and gives the verdict.
    """

    def __init__(self, compare):
        self.compare, self.child = compare, None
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
                pipe.send(self._verdict(case))

    def _verdict(self, case):
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, OARLOCK_CACHE_DIR=folder):
            try:
                return self.compare(case, Path(folder))
            except oarlock.CompileError as refusal:
                return Verdict.of_refusal(refusal)
            except Exception as error:
                return Verdict("broke", type(error).__name__, traceback.format_exc())
