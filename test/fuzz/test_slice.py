"""A quick slice of the array grammar, and proof that the fuzzer can see faults."""

from unittest import mock

import pytest
from comparing import compare
from generator import Case, generate
from judging import FAULTS, Judge
from reducing import reduce

from oarlock_dialect.ops import elementwise as ew
from oarlock_transforms.native.core.builder import Pointer

CALL = "(array('float32', (5,)), 1, 0.5)"


@pytest.fixture(scope="module")
def judge():
    with Judge(compare) as judge:
        yield judge


@pytest.mark.parametrize("seed", range(24))
def test_generated_program_agrees_with_cpython(judge, seed):
    verdict = judge(case := generate(seed))
    assert verdict.kind not in FAULTS, f"{verdict.summary}\n{case}\n{verdict.details}"


def test_a_wrong_answer_is_found_and_reduced():
    case = Case("def program(a, i, t):\n    a[i] = t\n    b = np.abs(a - t)\n    return a, b\n", (CALL,))
    with mock.patch.object(ew.subtract, "emit", ew.add.emit), Judge(compare) as judge:
        small, verdict = reduce(case, judge(case), judge)
    assert verdict.kind == "wrong"
    assert small.source == "def program(a, i, t):\n    b = a - t\n    return b\n"


def test_a_vector_tail_that_reads_too_far_crashes():
    load = Pointer.load
    of_argument = Case("def program(a, i, t):\n    return a + t\n", (CALL,), ((None,),))
    of_buffer = Case(
        "def program(a, i, t):\n    b = np.arange(i + 4.0)\n    b[i] = t\n    return b + t\n", (CALL,)
    )
    with (
        Judge(compare) as judge,
        mock.patch.object(Pointer, "load", lambda x, width=1, mask=None: load(x, width)),
    ):
        assert [judge(case).summary for case in (of_argument, of_buffer)] == ["SIGSEGV"] * 2
