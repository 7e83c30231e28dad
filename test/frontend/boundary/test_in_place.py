"""A call touches only the parts of a container that it uses, and their lengths and contents do not recompile it."""

import collections
import contextlib
import copy
import random
import sys
import types
from collections import deque

import numpy as np
import pytest

import oarlock
from oarlock.frontend import trace
from oracle import observe
from programs import module_from

LONG = 100_000


def run(function, state, calls, at_most, is_whole=False):
    """Call it with `state` and then each tuple of `calls`, compiled and not. Gives the compiled function."""
    compiled, theirs, ours = oarlock.jit.to_static(function, full_graph=True), state, copy.deepcopy(state)
    for number, call in enumerate(calls):
        call = call if type(call) is tuple else (call,)
        want, got = observe(function, (theirs, *call)), observe(compiled, (ours, *call))
        assert (repr(got[0]), type(got[1]), got[2]) == (repr(want[0]), type(want[1]), want[2]), (number, call)
        assert len(compiled.signatures) <= at_most, compiled.report()
    assert repr(ours) == repr(theirs)
    assert is_whole or not compiled.signatures[-1].read_whole
    return compiled


def floats(count):
    return [k / 4 for k in range(count)]


def ends(xs):
    return len(xs), bool(xs), xs[0], xs[-1], xs[len(xs) // 2]


@pytest.mark.parametrize("kind", [list, tuple, deque])
@pytest.mark.parametrize("make", [float, str, lambda k: (k, "a"), lambda k: k if k % 2 else None])
def test_the_ends_of_any_sequence(kind, make):
    compiled = oarlock.jit.to_static(ends, full_graph=True)
    for count in (LONG, *range(300, 700, 4), 1, 0):
        xs = kind(map(make, range(count)))
        assert repr(observe(compiled, (xs,))[:1]) == repr(observe(ends, (xs,))[:1])
    assert len(compiled.signatures) <= 5 and not compiled.signatures[0].read_whole


@pytest.mark.parametrize("count", [20, LONG])
@pytest.mark.parametrize("index", [int, np.int64])
def test_a_position_that_is_an_argument(count, index):
    positions = [*range(-20, 20), count, -count - 1, 3]
    run(lambda xs, i: xs[i], floats(count), map(index, positions), at_most=2)


def test_neighbours_of_a_position():
    run(lambda xs, i: xs[i - 1] + xs[(i + 1) % len(xs)], floats(300), range(300), at_most=1)


def change(history, x):
    history.append(x)
    return history[-1] - history[-2] if len(history) > 1 else None


@pytest.mark.parametrize("state", [[], deque(), deque(maxlen=1), deque(maxlen=5), floats(LONG)], ids=len)
def test_a_history(state):
    run(change, state, [k * k / 2 for k in range(30)], at_most=4, is_whole=getattr(state, "maxlen", 0) == 1)


def ring(state, x):
    old, state.buffer[state.k] = state.buffer[state.k], x
    state.k = (state.k + 1) % len(state.buffer)
    return old, state.buffer[state.k - 1]


@pytest.mark.parametrize("count", [5, 40, LONG])
def test_a_ring_buffer(count):
    state = types.SimpleNamespace(buffer=floats(count), k=0)
    run(ring, state, [k + 0.1 for k in range(100)], at_most=4, is_whole=count == 5)


def served(queue, job):
    queue.append(job)
    return queue.popleft() if len(queue) > 3 else None


def test_a_queue_of_anything():
    jobs = [(types.SimpleNamespace(n=k),) for k in range(40)]
    run(served, deque(), jobs, at_most=4)


def recent(history, x):
    history.append(x)
    return history[-3:], sum(history[-40:]), history[:2]


def test_slices_near_an_end():
    run(recent, [], floats(60), at_most=4)
    run(recent, floats(LONG), floats(5), at_most=1)
    run(lambda xs, x: (xs.append((x, None)), xs[-3:-1]), [], floats(20), at_most=5)


def smoothed(window, x):
    window.append(x)
    if type(window) is list and len(window) > 7:
        window.pop(0)
    return float(np.mean(window)), max(window)


@pytest.mark.parametrize("window", [[], deque(maxlen=7)], ids=type)
def test_a_window_that_is_read_whole(window):
    assert run(smoothed, window, floats(30), at_most=3, is_whole=True).signatures[-1].read_whole


@pytest.mark.parametrize("kind", [list, tuple, deque])
@pytest.mark.parametrize("item", [float, int, bool, complex, np.float32, np.int16, np.float64, np.complex64])
def test_numbers_are_packed(kind, item):
    listed = oarlock.jit.to_static(lambda xs: np.array(xs), full_graph=True)
    for count in (300, 400, 0, 1):
        xs = kind(item(k % 3) for k in range(count))
        assert repr(listed(xs)) == repr(np.array(xs))
    assert len(listed.signatures) == 1


def test_an_item_that_cannot_be_packed():
    total = oarlock.jit.to_static(lambda xs: sum(xs), full_graph=True)
    assert (total([1] * 300), total([1] * 299 + [0.5])) == (300, 299.5)


def test_a_long_tuple_that_must_be_constant():
    pick = oarlock.jit.to_static(lambda index: np.ones((2,) * 7)[index].shape + np.ones(index).shape)
    for rank in range(7):
        assert pick((1,) * rank) == (2,) * (7 - rank) + (1,) * rank


def test_two_names_for_one_list():
    def moved(source, sink):
        sink.append(source.pop() + 1)
        return len(source), source[-1]

    compiled, a, b = oarlock.jit.to_static(moved, full_graph=True), floats(300), floats(400)
    for pair in ((a, b), (a, a), (b, a), (b, b)):
        copies = copy.deepcopy(pair)
        assert compiled(*pair) == moved(*copies) and pair == copies


def counted(counts, key):
    counts[key] = counts.get(key, 0) + 1
    return counts[key], len(counts), key in counts, "other" in counts


KEYS = {"int": lambda k: k, "str": "k{}".format, "pair": lambda k: ((k, k % 3),), "float": lambda k: k / 2}


@pytest.mark.parametrize("kind", [dict, collections.OrderedDict, collections.Counter])
@pytest.mark.parametrize("key", KEYS)
def test_counting_by_key(kind, key):
    run(counted, kind(), [KEYS[key](k * k % 23) for k in range(60)], at_most=4)


def test_a_large_dict():
    table = {k: k / 2 for k in range(LONG)} | {"name": "large"}
    run(
        lambda d, k: (d[k] + d[7], d["name"], d.get(k + 1), len(d)),
        table,
        [5, 6, -2, 99, LONG - 1],
        at_most=3,
    )


def grouped(groups, key, x):
    groups[key].append(x)
    return len(groups[key])


def test_lists_in_a_defaultdict():
    run(grouped, collections.defaultdict(list), [(k % 7, k / 2) for k in range(70)], at_most=6)


def visited(seen, x):
    if x in seen:
        seen.discard(x + 1)
        return len(seen)
    seen.add(x)
    return -len(seen)


@pytest.mark.parametrize("seen", [set(), set(range(LONG))], ids=len)
def test_a_set(seen):
    run(visited, seen, [k * k % 31 - 9 for k in range(60)], at_most=2)


def cached(cache, key):
    if key in cache:
        cache.move_to_end(key)
    else:
        cache[key] = np.ones(2) * key
    cache.pop(key - 5, None)
    return cache[key]


def test_the_order_of_entries():
    run(cached, collections.OrderedDict(), [k * k % 17 for k in range(60)], at_most=6)


def test_an_entry_that_is_overwritten_in_one_call_and_new_in_the_next():
    def reset(d):
        d["b"], d["a"] = 1, 2

    compiled = oarlock.jit.to_static(reset, full_graph=True)
    compiled({"a": 0}), compiled(empty := {})
    assert list(empty) == ["b", "a"]
    on_attributes = oarlock.jit.to_static(lambda thing: reset(vars(thing)), full_graph=True)
    on_attributes(types.SimpleNamespace(a=0)), on_attributes(bare := types.SimpleNamespace())
    assert list(vars(bare)) == ["b", "a"]


def test_other_keys_of_the_same_number():
    size = oarlock.jit.to_static(lambda d: len(d) + ("a" in d), full_graph=True)
    assert [size({k: 0, "a": 0}) for k in range(20)] == [3] * 20 and len(size.signatures) == 3


LIST_STEPS = """
xs.append(x) | xs.append(x + 1) | r.append(xs.pop()) | r.append(xs.pop(0)) | xs.insert(0, x) | del xs[0] | del xs[-1]
r.append(xs[0]) | r.append(xs[-1]) | r.append(xs[-2]) | r.append(xs[2]) | r.append(xs[i]) | r.append(len(xs))
xs[0] = x | xs[-1] += 1 | xs[i] = x | xs[-2] = x | r.append(xs[-2:]) | r.append(xs[1:3]) | r.append(xs[-20:-1])
r.append(sum(xs)) | xs.clear() | r.append(xs[-i])
"""
DEQUE_STEPS = """
xs.append(x) | xs.append(x + 1) | xs.appendleft(x) | r.append(xs.pop()) | r.append(xs.popleft()) | r.append(xs[0])
r.append(xs[-1]) | r.append(xs[-3]) | r.append(xs[i]) | r.append(len(xs)) | xs[i] = x | xs[1] = x | r.append(sum(xs))
"""
DICT_STEPS = """
xs[i] = x | xs[1] = x | xs[i + 1] += x | del xs[i] | r.append(xs.pop(2, None)) | r.append(xs.get(i)) | r.append(xs[0])
r.append(i in xs) | r.append(len(xs)) | r.append(xs.setdefault(-i, x)) | r.append(2 in xs) | xs[True] = x
"""
CONTAINERS = [
    (LIST_STEPS, floats),
    (DEQUE_STEPS, lambda count: deque(floats(count))),
    (DEQUE_STEPS, lambda count: deque(floats(count), maxlen=count + count % 2)),
    (DICT_STEPS, lambda count: dict(enumerate(floats(count)))),
]


@pytest.mark.parametrize("seed", range(16))
def test_random_edits(tmp_path, seed):
    rng, (steps, make) = random.Random(seed), CONTAINERS[seed % len(CONTAINERS)]
    steps = [step.strip() for step in steps.strip().replace("\n", "|").split("|")]
    heads = ["", "", "", "if x > 0: ", "if i % 2: ", "for _ in range(i % 3): "]
    body = "".join(f"    {rng.choice(heads)}{rng.choice(steps)}\n" for _ in range(rng.randint(2, 5)))
    edit = module_from(tmp_path, f"def edit(xs, i, x):\n    r = []\n{body}    return r\n").edit
    compiled = oarlock.jit.to_static(edit, full_graph=True)
    for count in (300, 301, 5, 4, 3, 2, 1, 0, 302):
        for _ in range(3):
            call = rng.randint(-3, 3), rng.choice([-1.5, 2.5])
            want, got = (observe(function, (make(count), *call)) for function in (edit, compiled))
            assert repr((got[0], type(got[1]), got[3])) == repr((want[0], type(want[1]), want[3])), body


SQUARES, ODD = [float(k * k) for k in range(1000)], set(range(1, 99, 2))


def recorded(history, counts, i):
    history.append(SQUARES[i + 1] + history.pop(0))
    counts[i, "seen"] = counts.get((i, "seen"), 0) + 1
    return history[-2:], i in ODD, len(counts)


def test_saving_and_loading(tmp_path):
    compiled = oarlock.jit.to_static(recorded, full_graph=True)
    compiled(floats(300), {}, 1), compiled(floats(300), {(1, "seen"): 1}, 1)
    oarlock.jit.save(compiled, tmp_path / "recorded")
    loaded, ours, theirs = oarlock.jit.load(tmp_path / "recorded"), (floats(9), {}), (floats(9), {})
    for i in (4, 7, 4, 500):
        assert loaded(*ours, i) == recorded(*theirs, i) and ours == theirs
    with pytest.raises(ValueError, match="lacks"):
        loaded(*ours, 1000)
    with pytest.raises(oarlock.CompileError, match="in place"):
        oarlock.jit.to_static(lambda history: loaded(history, {}, 1), full_graph=True)(floats(9))


def test_a_range_that_varies():
    total = oarlock.jit.to_static(lambda steps: (sum(k * k for k in steps), steps[1:]), full_graph=True)
    for steps in (range(k % 3, k, 1 + k % 2) for k in range(40)):
        assert total(steps) == (sum(k * k for k in steps), steps[1:])
    assert len(total.signatures) <= 3


def flushed(pending, x):
    pending.append((x, "waiting"))
    if (count := len(pending)) > 6:
        pending.clear()
    return count


def test_clearing():
    run(flushed, [], floats(30), at_most=2)


def test_a_full_window_is_packed_at_once():
    run(smoothed, deque(floats(50), 50), floats(9), at_most=1, is_whole=True)


def test_many_rows_that_are_read_whole_do_not_each_cost_a_trace(monkeypatch):
    monkeypatch.setattr(trace, "MAX_RESTARTS", 6)
    rows = [set(range(k, k + 20)) for k in range(12)]
    run(lambda rows, x: [len(sorted(row)) + x for row in rows], rows, [1], at_most=1, is_whole=True)


def interrupted_by(function, container, other_change):
    """Make a call during which someone else, here the stream that it prints to, changes the container."""
    stream = types.SimpleNamespace(write=lambda text: text == "now" and other_change(container))
    with contextlib.redirect_stdout(stream):
        return oarlock.jit.to_static(function, full_graph=True)(container)


def take_first(xs):
    print("now")
    xs.append(-1.0)
    return xs.pop(0)


def add_one(counts):
    print("now")
    counts[5] += 1


def test_edits_keep_what_others_have_done_meanwhile():
    assert interrupted_by(take_first, xs := floats(300), lambda xs: xs.append(None)) == 0
    assert xs == [*floats(300)[1:], None, -1.0]
    interrupted_by(add_one, counts := dict.fromkeys(range(300), 0), lambda d: d.update({5: 10, 6: 1}))
    assert (counts[5], counts[6]) == (11, 1)


def test_an_item_that_another_has_taken_is_not_taken_twice():
    with pytest.raises(RuntimeError, match="`xs`"):
        interrupted_by(take_first, xs := floats(300), lambda xs: xs.append(xs.pop(0)))
    assert xs == [*floats(300)[1:], 0.0]


def test_edits_leave_no_references_behind():
    def shuffled(queue, table, thing, key):
        queue.append(thing)
        queue[0], table[key] = queue[-2], table.get(key)
        return queue.popleft()

    compiled, thing = oarlock.jit.to_static(shuffled, full_graph=True), object()
    arguments = deque([thing] * 300), {7: thing}, thing, 7
    compiled(*arguments)
    before = [*map(sys.getrefcount, arguments[:3])]
    for _ in range(50):
        compiled(*arguments)
    assert [*map(sys.getrefcount, arguments[:3])] == before


def test_numbers_that_begin_to_vary_one_after_another():
    table, points = dict.fromkeys("abcdefghij", 0.0), [types.SimpleNamespace(x=0.0) for _ in range(10)]
    total = oarlock.jit.to_static(lambda: sum(table.values()) + sum(p.x for p in points), full_graph=True)
    for count, (key, point) in enumerate(zip(table, points, strict=True)):
        assert total() == 3 * count
        table[key], point.x = 1.0, 2.0
    assert len(total.signatures) <= 5


def test_many_strings_that_are_read_do_not_each_cost_a_trace(monkeypatch):
    monkeypatch.setattr(trace, "MAX_RESTARTS", 6)
    letters = oarlock.jit.to_static(lambda pairs: [len(word) for word, _ in pairs], full_graph=True)
    for size in (1, 2):
        assert letters([("a" * size, None)] * 12) == [size] * 12


def failing_late(state, key, divisors):
    state.queue.append(state.queue.popleft() + 1)
    state.counts[key] = state.counts.get(key, 0) + 1
    state.items[key] = state.items[-1]
    total = 0
    for k in range(len(divisors)):
        total += 12 // int(divisors[k])
        state.queue.append(total / 2)
    return total


def test_edits_are_made_when_a_later_loop_fails():
    state = types.SimpleNamespace(queue=deque(floats(300)), counts={}, items=floats(300))
    calls = [(k % 3, np.array([3, 2, k % 2, 1])) for k in range(8)]
    compiled = run(failing_late, state, calls, at_most=2)
    assert "oar.probe" not in str(compiled.program(state, *calls[0]))


def replaced(d, key, removes):
    old = d.pop(2) if removes else None
    return old, d.setdefault(key, -1.0)


def test_a_key_that_is_removed_and_set_again_under_another_name():
    run(replaced, dict(enumerate(floats(300))), [(2, True), (2, False), (2, True)], at_most=1)
