"""Compares a program of structures as any program of objects, and then looks for leaks and for what was given up."""

import contextlib
import os
import time
from dataclasses import replace
from unittest import mock

from judging import Verdict, compiled_whole

import oarlock
import objects.comparing
from oarlock.frontend.state import budget
from oarlock.frontend.state.restarts import AppliedHints
from objects.cases import Session
from objects.snapshots import ExactObserver
from objects.structures.leaks import leak_in

MOST_COMPILE_SECONDS, STEPS_WITHOUT_HEAP = 20, 5000
ON_THE_HEAP, GIVEN_UP = "used the heap", "gave the heap up: "


class _Session(Session):
    new_observer, longest = ExactObserver, 0

    def take(self, step):
        start = time.process_time()
        try:
            return super().take(step)
        finally:
            _Session.longest = max(_Session.longest, time.process_time() - start)


@contextlib.contextmanager
def _errors_to(path):
    """LLVM writes its warnings straight to the file descriptor."""
    before = os.dup(2)
    with path.open("w") as file:
        os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(before, 2)
        os.close(before)


def compare(case, folder, decorate=compiled_whole):
    refusals, sessions, turn_heap_off = [], [], AppliedHints.turn_heap_off

    def noting(hints, refusal):
        refusals.append(Verdict.of_refusal(refusal))
        turn_heap_off(hints, refusal)
        # What follows is the unrolling that the other grammars test, on data far larger than theirs.
        patches.enter_context(mock.patch.object(budget, "MAX_STEPS", STEPS_WITHOUT_HEAP))

    def new_session(*arguments):
        sessions.append(_Session(*arguments))
        return sessions[-1]

    _Session.longest = 0
    with contextlib.ExitStack() as patches, _errors_to(folder / "errors"):
        patches.enter_context(mock.patch.object(AppliedHints, "turn_heap_off", noting))
        try:
            verdict = objects.comparing.compare(case, folder, decorate, new_session)
        except oarlock.CompileError as refusal:
            verdict = Verdict.of_refusal(refusal)
    if verdict.kind not in ("right", "refused"):
        return verdict
    if noise := (folder / "errors").read_text():
        return Verdict("broke", "wrote to stderr", noise)
    if faults := [x for x in refusals if x.kind == "broke"]:
        return faults[0]
    if _Session.longest > MOST_COMPILE_SECONDS:
        return Verdict(
            "slow", f"a call took over {MOST_COMPILE_SECONDS} s", "\n".join(x.details for x in refusals)
        )
    if verdict.kind == "refused":
        return verdict
    interpreted, compiled = sessions[:2]
    if leak := leak_in(compiled, interpreted, case.steps):
        return Verdict("leaked", *leak)
    notes = [GIVEN_UP + x.summary for x in refusals[:1]] + [ON_THE_HEAP] * compiled.function._hints.heap.is_on
    return replace(verdict, notes=tuple(notes), details="\n".join(x.details for x in refusals[:1]))
