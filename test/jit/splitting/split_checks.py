"""What the tests of split functions share."""

import pytest

import oarlock
from oracle import check

MARKS = [pytest.mark.interpreter, pytest.mark.filterwarnings("ignore::oarlock.InterpreterWarning")]

unseen = eval("lambda value=None: value")
"""It has no source, so it is always left to the interpreter."""


def check_split(function, *calls):
    """Each call is made twice, since the first runs another skeleton than the rest. Gives the compiled function."""
    compiled = check(function, *calls, *calls, compiled=oarlock.jit.to_static(function))
    assert not [step for step in compiled.report().interpreted if "fault in Oarlock" in step.reason]
    return compiled


def interpreted(compiled, function=None):
    """The lines of the steps, counted from that of the `def`."""
    first = (function or compiled.__wrapped__).__code__.co_firstlineno
    return {step.line - first for step in compiled.report().interpreted}


def pieces(compiled, function=None):
    first = (function or compiled.__wrapped__).__code__.co_firstlineno
    return {(piece.first_line - first, piece.last_line - first) for piece in compiled.report().pieces}
