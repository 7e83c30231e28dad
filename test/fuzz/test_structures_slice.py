"""A quick slice of the grammar of structures, and proof that its judge can see faults."""

import ctypes
from unittest import mock

import guard_pages
import pytest
from judging import Judge
from objects.structures import comparing
from objects.structures.generator import StructureCase, generate

from oarlock.frontend.heap import lists

APPENDING = StructureCase(
    "from objects.structures.samples import sample\n"
    "def program(rows: 'list[list[int]]', n: 'int'):\n"
    "    for row in rows:\n"
    "        row.append(n)\n",
    ("call(*sample(program, size=40, seed=0))",),
)


@pytest.fixture(scope="module")
def judge():
    with Judge(comparing.compare) as judge:
        yield judge


@pytest.mark.parametrize("seed", range(12))
def test_generated_program_agrees_with_cpython(judge, seed):
    verdict = judge(case := generate(seed))
    assert verdict.kind in ("right", "refused"), f"{verdict.summary}\n{case}\n{verdict.details}"


def test_the_use_of_the_heap_is_noted(judge):
    assert judge(APPENDING).notes == (comparing.ON_THE_HEAP,)


def test_a_fault_behind_which_the_heap_is_given_up_is_found():
    with mock.patch.object(lists, "insert", side_effect=KeyError), Judge(comparing.compare) as judge:
        assert "fault in Oarlock" in judge(APPENDING).summary


def test_a_slow_compile_is_found():
    with mock.patch.object(comparing, "MOST_COMPILE_SECONDS", 0), Judge(comparing.compare) as judge:
        assert judge(APPENDING).kind == "slow"


def _keep(value):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def _keep_a_block(rows):
    guard_pages.support().core.call("count_blocks", 1)


@pytest.mark.parametrize(
    ("leak", "summary"),
    [
        (lambda rows: _keep(rows[3]), "references to the arguments"),
        (lambda rows: _keep([float(x) for x in range(20)]), "Python objects"),
        (_keep_a_block, "native blocks"),
    ],
)
def test_a_leak_is_found(leak, summary):
    def observe(function, arguments):
        if hasattr(function, "signatures"):
            leak(arguments[0])
        return function(*arguments)

    with mock.patch("objects.structures.leaks.observe", observe), Judge(comparing.compare) as judge:
        verdict = judge(APPENDING)
    assert (verdict.kind, verdict.summary) == ("leaked", summary)
