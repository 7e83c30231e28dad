"""A quick slice of the grammar of objects, and proof that its judge can see faults."""

import functools
from unittest import mock

import pytest
from judging import FAULTS, Judge
from objects.cases import Case, Session
from objects.comparing import compare
from objects.generator import generate
from reducing import reduce

import oarlock
from oarlock_dialect.ops import elementwise as ew


@pytest.fixture(scope="module")
def judge():
    with Judge(compare) as judge:
        yield judge


@pytest.mark.parametrize("seed", range(40))
def test_generated_program_agrees_with_cpython(judge, seed):
    verdict = judge(case := generate(seed))
    assert verdict.kind in ("right", "refused"), f"{verdict.summary}\n{case}\n{verdict.details}"


def test_a_wrong_answer_is_found_and_reduced():
    case = Case(
        "import numpy as np\nLOG = []\ndef program(x):\n    LOG.append(1)\n    y = x - 1\n    return y, LOG\n",
        ("call(np.ones(2))", "LOG.clear()", "call(np.zeros(2))"),
    )
    with mock.patch.object(ew.subtract, "emit", ew.add.emit), Judge(compare) as judge:
        small, verdict = reduce(case, judge(case), judge)
    assert verdict.summary == "compiled: result"
    assert small.source == "import numpy as np\ndef program(x):\n    y = x - 1\n    return y\n"
    assert small.steps == ("call(np.ones(2))",)


def test_a_stale_global_is_found():
    """The planted fault: every call gives the answer of the first, as if no guard were checked."""
    case = Case("LEVEL = 'low'\ndef program():\n    return LEVEL\n", ("call()", "LEVEL = 'high'", "call()"))
    to_static = oarlock.jit.to_static

    def unguarded(function, **options):
        return functools.cache(to_static(function, **options))

    with Judge(compare) as judge:
        assert judge(case).kind == "right"
    with mock.patch.object(oarlock.jit, "to_static", unguarded), Judge(compare) as judge:
        assert judge(case).summary == "compiled: result"


def test_a_loaded_program_may_turn_a_call_down_but_not_answer_wrongly():
    case = Case("def program(mode):\n    return mode\n", ("call('a')", "call('b')"), saved_after=1)
    other = oarlock.jit.to_static(lambda mode: "a")
    with Judge(compare) as judge:
        assert judge(case).kind == "right"
    with mock.patch.object(oarlock.jit, "load", lambda path: other), Judge(compare) as judge:
        assert judge(case).summary == "loaded: result"


def test_a_refusal_for_a_fault_of_the_compiler_is_a_fault():
    case = Case("def program():\n    return 1\n", ("call()",))
    with mock.patch("oarlock.frontend.trace._trace_call", side_effect=KeyError), Judge(compare) as judge:
        assert judge(case).kind in FAULTS


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("return 2", "return 2.0"),
        ("return {1: 0}", "return {True: 0}"),
        ("return frozenset({0.0})", "return frozenset({-0.0})"),
        ("return range(0)", "return range(2, 2)"),
        ("return dict(a=1, b=2)", "return dict(b=2, a=1)"),
        ("return [[]] * 2", "return [[], []]"),
        ("return given", "return list(given)"),
        ("return vars(BOX)", "return dict(vars(BOX))"),
        ("BOX.items.append(1)", "BOX.items = [1]"),
        ("Box.rate = 1", "Box.rate = True"),
        ("SLOTTED.v = 0.0", "SLOTTED.v = -0.0"),
        ("given.append(1)", "given.append(1.0)"),
        ("print(0.0)", "print(-0.0)"),
        ("raise KeyError", "raise IndexError"),
    ],
)
def test_equal_looking_outcomes_are_told_apart(one, other):
    def seen(statement):
        classes = "class Box: pass\nclass Slotted: __slots__ = 'v'\nBOX, SLOTTED = Box(), Slotted()\nBOX.items = []\n"
        return Session(f"{classes}def program(given): {statement}").take("call([])")[1]

    assert seen(one) == seen(one) != seen(other)
