"""Changes to outside objects are written without Python, and still merge with what others did meanwhile."""

import collections
import contextlib
import copy
import gc
import io
import os
import random
import signal
import sys
import threading
import time
import types

import numpy as np
import pytest

from oarlock import jit
from oracle import assert_same

calls = 0


def python_calls(function, *arguments):
    names = []
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return names


class Body:
    made = 0

    def __init__(self):
        self.x, self.v, self.n, self.gain = 0.5, 1.5, 2000, 0.25
        self.position = np.zeros(3)
        self.history, self.recent = [], collections.deque(maxlen=3)
        self.table, self.ordered = {"total": 0.5, 7: 0}, collections.OrderedDict(a=1.5)


class Slotted:
    __slots__ = ("gain", "n", "v", "x")

    def __init__(self):
        self.x, self.v, self.n, self.gain = 0.5, 1.5, 2000, 0.25


def numbers(self, dt):
    self.v -= self.gain * self.x * dt
    self.x += self.v * dt
    self.n += 1
    return self.x


def arrays(self, dt):
    self.position = self.position + dt
    self.alias = self.position
    return self.position


def appends(self, dt):
    self.x += dt
    self.history.append(self.x)
    self.recent.append((self.n, dt))


def entries(self, dt):
    self.table["total"] += dt
    self.table[7] += 1
    self.table["last"] = [dt]


def counters(self, dt):
    global calls
    calls += 1
    Body.made += 1
    self.x = None if dt < 0 else dt


def state_of(body):
    return {name: getattr(body, name) for name in Slotted.__slots__} if type(body) is Slotted else vars(body)


def namespace():
    return types.SimpleNamespace(**vars(Body()))


CASES = [(x, Body) for x in (numbers, arrays, appends, entries, counters)]
CASES += [(numbers, Slotted), (numbers, namespace)]


def warmed(step, body):
    compiled = jit.to_static(step, full_graph=True)
    for _ in range(6):
        compiled(body, 0.125)
    return compiled


@pytest.mark.parametrize("step, make", CASES)
def test_the_changes_are_cpythons(step, make):
    compiled, got, want = jit.to_static(step, full_graph=True), make(), make()
    for k in range(12):
        assert_same(compiled(got, k / 8), step(want, k / 8))
        assert_same(state_of(got), state_of(want))


@pytest.mark.parametrize("step, make", CASES)
def test_no_python_runs(step, make):
    assert python_calls(warmed(step, body := make()), body, 0.125) == []


@pytest.mark.parametrize("step, make", CASES)
def test_nothing_leaks(step, make):
    compiled = warmed(step, body := make())

    def counts():
        for _ in range(500):
            compiled(body, 0.125)
        getattr(body, "history", []).clear()
        gc.collect()
        return sys.getallocatedblocks(), [*map(sys.getrefcount, (body, state_of(body), globals(), body.gain))]

    (blocks, references), (blocks_later, references_later) = counts(), counts()
    assert references_later == references
    assert blocks_later - blocks < 400  # Caches take a few, and a leak takes one in each call.


def test_an_array_that_is_stored_twice_and_returned_is_one_object():
    compiled = warmed(arrays, body := Body())
    assert compiled(body, 1.0) is body.position is body.alias


def test_a_global_a_class_attribute_and_a_cell_count_every_call():
    total = 0

    def step(self, dt):
        nonlocal total
        total += 1000
        counters(self, dt)

    before = calls, Body.made
    compiled = warmed(step, body := Body())
    for _ in range(2000):
        compiled(body, 1.0)
    assert (calls - before[0], Body.made - before[1], body.made - before[1], total) == (
        2006,
        2006,
        2006,
        2006000,
    )


@pytest.mark.parametrize("make", [Body, Slotted])
@pytest.mark.parametrize("seed", range(5))
def test_a_number_that_someone_else_holds_never_changes(make, seed):
    """The entry reuses a float or an int only if nothing else refers to it."""

    def step(self, k):
        before = self.v
        self.x += 0.5
        self.v = self.x * k
        self.n += k
        return before, self.x

    rng, compiled, got, want, kept = (
        random.Random(seed),
        jit.to_static(step, full_graph=True),
        make(),
        make(),
        [],
    )
    for _ in range(300):
        match rng.randrange(8):
            case 0:
                kept.append(((got.x, got.v, got.n), (want.x, want.v, want.n)))
            case 1:
                kept.append((state_of(copy.copy(got)), state_of(copy.copy(want))))
            case 2:
                got.v, want.v = got.x, want.x
            case 3:
                start = rng.choice([-2000, 0, 250, 1020, 2**30 - 3, 2**40])
                got.n, want.n = int(str(start)), start
        k = rng.choice([1, 2, 5, -3, -1500, 2**30])
        results = compiled(got, k), step(want, k)
        kept += [results] * rng.randrange(2)
        del results
        assert (got.x, got.v, got.n) == (want.x, want.v, want.n)
    assert [repr(got) for got, _ in kept] == [repr(want) for _, want in kept]


class Meanwhile(io.StringIO):
    """Standard output that runs uncompiled code in the middle of a call."""

    def __init__(self, action):
        super().__init__()
        self.action = action

    def write(self, text):
        if text == "now":
            self.action()


def printing(self, dt):
    self.n += 1
    self.x = self.x * dt + 1
    self.v = dt
    print("now")


def call_meanwhile(action, make=Body):
    with contextlib.redirect_stdout(io.StringIO()):
        compiled = warmed(printing, body := make())
    body.n, body.x = 10, 2.0
    with contextlib.redirect_stdout(Meanwhile(lambda: action(body))):
        try:
            compiled(body, 3.0)
        except RuntimeError as error:
            return body, error
    return body, None


@pytest.mark.parametrize("make", [Body, Slotted, namespace])
def test_a_counter_is_merged(make):
    body, error = call_meanwhile(lambda body: setattr(body, "n", 100), make)
    assert (body.n, body.x, body.v, error) == (101, 7.0, 3.0, None)


@pytest.mark.parametrize("make", [Body, Slotted, namespace])
def test_a_conflict_keeps_the_other_change_and_writes_the_rest(make):
    body, error = call_meanwhile(lambda body: setattr(body, "x", -1.0), make)
    assert (body.n, body.x, body.v) == (11, -1.0, 3.0)
    assert "changed `self.x`" in str(error)


@pytest.mark.parametrize("make", [Body, Slotted])
def test_an_attribute_that_was_deleted_meanwhile_is_a_conflict(make):
    body, error = call_meanwhile(lambda body: delattr(body, "x"), make)
    assert not hasattr(body, "x") and "changed `self.x`" in str(error)


def test_the_changes_go_to_a_dict_that_replaced_the_instances():
    body, error = call_meanwhile(lambda body: setattr(body, "__dict__", dict(vars(body))))
    assert (body.n, body.x, body.v, error) == (11, 7.0, 3.0, None)


def test_a_finaliser_that_a_change_sets_off_is_merged():
    class Resource:
        def __del__(self):
            body.n += 100

    def step(self, dt):
        self.v = dt
        self.n += 1

    compiled = warmed(step, body := Body())
    body.v, body.n = Resource(), 0
    compiled(body, 1.0)
    assert (body.v, body.n) == (1.0, 101)


@contextlib.contextmanager
def holding_a_claim(body):
    """Another thread is in the middle of a call that changes `body`."""
    with contextlib.redirect_stdout(io.StringIO()):
        compiled = warmed(printing, body)
    has_begun, may_end = threading.Event(), threading.Event()
    output = Meanwhile(lambda: (has_begun.set(), may_end.wait()))  # `print` keeps no reference to it.
    with contextlib.redirect_stdout(output):
        thread = threading.Thread(target=compiled, args=(body, 0.125))
        thread.start()
        has_begun.wait()
    try:
        yield may_end
    finally:
        may_end.set()
        thread.join()


def test_a_short_call_waits_for_a_long_one_on_the_same_object_only():
    short, body, other = warmed(numbers, Body()), Body(), Body()
    with holding_a_claim(body) as may_end:
        short(other, 0.125)
        before = body.n
        threading.Timer(0.05, may_end.set).start()
        short(body, 0.125)
        assert may_end.is_set()
    assert (other.n, body.n) == (2001, before + 2)


def test_a_signal_ends_the_wait():
    short, body = warmed(numbers, Body()), Body()
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with holding_a_claim(body), pytest.raises(KeyboardInterrupt):
            before = body.n
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            short(body, 0.125)
    finally:
        signal.signal(signal.SIGALRM, previous)
    short(body, 0.125)
    assert body.n == before + 2


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_waits_for_no_thread_of_its_parent():
    short, body = warmed(numbers, Body()), Body()
    with holding_a_claim(body):
        if not (child := os.fork()):
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            short(body, 0.125)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0


def test_threads_that_switch_often_lose_no_step():
    compiled, got, want = warmed(numbers, Body()), Body(), Body()

    def work():
        for k in range(3000):
            compiled(got, 0.125)
            if k % 100 == 0:
                time.sleep(0)

    threads = [threading.Thread(target=work) for _ in range(3)]
    for method in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            method(thread)
    for _ in range(9000):
        numbers(want, 0.125)
    assert (got.x, got.v, got.n) == (want.x, want.v, want.n)
