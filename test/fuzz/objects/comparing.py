"""Compares one program of objects under CPython, compiled, and saved and loaded, each on its own module."""

import re
import traceback

from guard_pages import guarded
from judging import CPYTHON_SECONDS, STATED_LIMITS, Verdict, at_most, compiled_whole

import oarlock
from objects.cases import Session

SHOWN_DIFFERENCES = 4


def _is_stated_limit(error):
    return isinstance(error, NotImplementedError) or any(limit in str(error) for limit in STATED_LIMITS)


def _expected(source, path, steps, new_session):
    """`None` if it is no program at all, as many of the reducer's attempts are not."""
    try:
        with at_most(CPYTHON_SECONDS):
            calls = list(new_session(source, path).calls(steps))
    except Exception:
        return None
    broken = any(type(error) in (NameError, RecursionError, MemoryError) for _, error, _ in calls)
    return None if broken else [seen for _, _, seen in calls]


def _difference(label, call, error, got, want):
    paths = [path for path in want | got if got.get(path) != want.get(path)]
    if not paths:
        return None
    lines = [f"{path}: {got.get(path)!r}, not {want.get(path)!r}" for path in paths[:SHOWN_DIFFERENCES]]
    if paths[0] == "error" and error is not None:
        trace = traceback.format_exception(error)[-3:]
        return Verdict("broke", f"{label} raised {got['error']}", "\n".join([call, lines[0], "".join(trace)]))
    aspect = next(
        x
        for x in ("error", "printed", "event", "state", "arguments", "result", "raised", "earlier")
        if paths[0].startswith(x)
    )
    return Verdict("wrong", f"{label}: {aspect}", "\n".join([call, *lines]))


def _save(function, path):
    """Whether it could be saved: a program may need this process."""
    try:
        oarlock.jit.save(function, path)
    except oarlock.CompileError as refusal:
        if "fault in Oarlock" in str(refusal):
            raise
        return False
    except ValueError as error:
        if "have changed since it was compiled" not in str(error):
            raise
        return False
    return True


def _shares_captured_data(seen):
    """A loaded program has its own copy of what the function captured, and hands that out."""
    captured, others = set(), set()
    for path, line in seen.items():
        if number := re.fullmatch(r"(?:list|dict|set|deque|ndarray) .* #(\d+)", line):
            (captured if path.startswith("state") else others).add(number[1])
    return not captured.isdisjoint(others)


def _compare_loaded(case, path, loaded, new_session):
    """Each call has a new module, so that one that is turned down leaves no trace on the next."""
    for step in case.steps:
        for want in _expected(case.source, path, [step], new_session) or ():
            error, got = new_session(case.source, path, lambda _: loaded).take(step)
            if (
                isinstance(error, TypeError | ValueError)
                or _is_stated_limit(error)
                or _shares_captured_data(want)
            ):
                continue
            if verdict := _difference("loaded", step, error, got, want):
                return verdict
    return None


def compare(case, folder, decorate=compiled_whole, new_session=Session):
    (path := folder / "generated.py").write_text(case.source)
    if not (expected := _expected(case.source, path, case.steps, new_session)):
        return Verdict("skipped")
    session = new_session(case.source, path, lambda entry: guarded(decorate(entry)))
    is_saved = False
    for number, ((step, error, got), want) in enumerate(
        zip(session.calls(case.steps), expected, strict=True), 1
    ):
        if got["error"] != want["error"] and _is_stated_limit(error):
            break  # From here on the two modules differ by right.
        if verdict := _difference("compiled", f"call {number}: {step}", error, got, want):
            return verdict
        if number == case.saved_after and session.function.signatures:
            is_saved = _save(session.function, folder / "saved")
    if is_saved and (
        verdict := _compare_loaded(case, path, guarded(oarlock.jit.load(folder / "saved")), new_session)
    ):
        return verdict
    return Verdict("right")
