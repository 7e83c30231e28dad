"""One object stays one, though run-time lists and loops hold copies of it."""

import contextlib
import copy
import dataclasses

import numpy as np
import pytest

import oarlock
from call_modes import without_heap
from oarlock.static import InputSpec
from programs import MIXED, RISING, agrees, same_as_cpython


@dataclasses.dataclass
class Track:
    speed: float


def sharing(*lists):
    """For each item, where the same object first stands."""
    items = [item for items in lists for item in items]
    return [[id(x) for x in items].index(id(item)) for item in items]


def split(make, x):
    everything, positive, last = [], [], None
    for speed in x.tolist():
        everything.append(last := make(speed))
        if speed > 0:
            positive.append(last)
    return everything, positive, [last], sorted(everything * 2, key=lambda _: 0)


@pytest.mark.parametrize("make", [Track, lambda x: [x], lambda x: {"x": [x]}])
def test_one_object_in_several_returned_lists(make):
    got, want = oarlock.jit.to_static(split)(make, MIXED), split(make, MIXED)
    assert got == want and sharing(*got) == sharing(*want)


@pytest.mark.parametrize("is_spliced", [False, True])
def test_a_loaded_program_keeps_it(tmp_path, is_spliced):
    def rows(x):
        return split(lambda speed: [speed], x)

    with without_heap() if is_spliced else contextlib.nullcontext():
        oarlock.jit.save(rows, tmp_path / "rows", input_spec=[InputSpec([None], "float64")])
    loaded = oarlock.jit.load(tmp_path / "rows")
    called = oarlock.jit.to_static(lambda x: loaded(x)) if is_spliced else loaded
    assert sharing(*called(MIXED)) == sharing(*rows(MIXED))


def test_rows_that_cannot_repeat_need_no_numbers():
    def rows(n):
        return [{"i": i, "pair": [i, i]} for i in range(n)]

    assert "serial" not in oarlock.jit.to_static(rows).program(50).op_counts()


@same_as_cpython
def test_an_object_from_before_the_loop_and_in_an_outside_list(jit):
    def repeat(log, n):
        row = [0]
        for _ in range(n):
            log.append(row)
        return row

    row = jit(repeat)(log := [], 40)
    return sharing(log, [row])


@agrees((MIXED, 1), (MIXED, 4))
def test_is_and_remove(x, n):
    tracks = [Track(1.0) for _ in x[x > -1]] + [Track(np.nan)]
    chosen = tracks[n]
    found = [track is chosen for track in tracks]
    return found, tracks.index(chosen)


@same_as_cpython
def test_deep_copies_keep_sharing(jit):
    def copies(x, y, n):
        return copy.deepcopy([[0, 1]] * n), copy.deepcopy([x, y])

    compiled = jit(copies)
    return [sharing(*compiled(MIXED, y, 40)) for y in (MIXED, MIXED.copy())]


@same_as_cpython
def test_a_deep_copy_keeps_what_two_lists_share(jit):
    return sharing(*jit(lambda x: copy.deepcopy(split(Track, x)[:2]))(RISING))


class Item:
    def __init__(self, value):
        self.value = value


@same_as_cpython
def test_the_dict_of_an_instance_is_that_dict(jit):
    def fields(x, given):
        chosen = Item(x[0]) if x[0] > 0 else Item(x[1])
        own = chosen.__dict__
        if x[1] > 0:
            own["big"] = True
        return chosen, own, vars(given), list(own), vars(chosen) is own

    chosen, own, theirs, *rest = jit(fields)(RISING, given := Item(0))
    return own, own is vars(chosen), theirs is vars(given), rest
