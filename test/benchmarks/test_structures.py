"""The benchmark of structures measures what it says, and notices a wrong or an interpreted program."""

import dataclasses
import sys
import time
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

import structures
from harness import results
from structure_programs import PROGRAMS

pytestmark = pytest.mark.interpreter


@pytest.fixture(autouse=True)
def scratch_results(monkeypatch, tmp_path):
    monkeypatch.setattr(results, "FOLDER", tmp_path)
    monkeypatch.setattr(structures, "SECONDS", 0)
    monkeypatch.setattr(structures, "LEAST_ROUNDS", 1)


def test_a_program_is_measured_at_both_sizes():
    structures.measure_here("oarlock", ["quick_sort"])
    ours, _ = structures.kept(PROGRAMS)["quick_sort"]
    assert len(ours["seconds"]) == len(ours["cpython"]) == 2 and 1 <= ours["compilations"] <= 3


def test_the_means_are_over_the_programs_that_each_engine_ran():
    ours = {"seconds": [1, 10], "first_call": 0.5, "compilations": 1}
    figures = {"trie": ours | {"cpython": [2, 20]}, "queens": ours | {"cpython": [8, 80]}}
    results.update(structures.file_of("oarlock"), figures | {"dijkstra": {"error": "wrong"}})
    results.update(structures.file_of("numba"), {"trie": {"seconds": [3, 120]}, "queens": {}})
    rows = {name: cells for name, *cells in structures.table()}
    assert rows["trie"][2:] == ["2x, 2x", "3x, 12x", "10x", "10x", "500 ms", "1"]
    assert rows["dijkstra"][0] == "failed: wrong"
    assert rows["**Geometric mean**"][2:4] == ["4x", "6x"] and rows["**Least**"][2:4] == ["2x", "3x"]


def test_an_argument_that_is_left_unchanged_is_found():
    with pytest.raises(AssertionError, match="not CPython's"):
        structures.check(PROGRAMS["quick_sort"], lambda items, low, high: None, 20)


@pytest.mark.filterwarnings("ignore::oarlock.InterpreterWarning")
def test_an_interpreted_step_is_found():
    def with_a_clock(data):
        return len(data) * (time.time() > 0)

    with pytest.raises(AssertionError, match="is interpreted"):
        structures.measure_oarlock(dataclasses.replace(PROGRAMS["fnv_hash"], function=with_a_clock))
