"""Other threads and signal handlers change the objects that a call uses, and nothing is lost or missed."""

import collections
import contextlib
import io
import math
import signal
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from oarlock import jit

LONG, ENDLESS = 1_000_000, 2**62


def busy(n):
    """Long enough to release the GIL."""
    total = 0.0
    for i in range(n):
        total += math.sin(i)
    return total


def appends(shared, k, n):
    busy(n)
    shared["list"].append(k)
    shared["queue"].append(k)
    shared["bounded"].append(k)


def sets_items(shared, k, n):
    busy(n)
    shared["slots"][k] = shared["table"][str(k)] = k + 1


def counts(shared, k, n):
    busy(n)
    shared["n"] += 1
    shared["box"].best = max(shared["box"].best, k)
    shared["table"]["calls"] = shared["table"].get("calls", 0) + 1


def takes_jobs(shared, k, n):
    job = shared["jobs"].pop()
    busy(n)
    shared["list"].append(job)


def new_shared():
    return {
        "list": [],
        "queue": collections.deque(),
        "bounded": collections.deque(maxlen=9),
        "slots": [0] * 8,
        "jobs": [*range(8)],
        "table": {},
        "n": 0,
        "box": types.SimpleNamespace(best=0),
    }


def in_any_order(shared):
    return {name: sorted(x) if isinstance(x, list | collections.deque) else x for name, x in shared.items()}


@pytest.mark.parametrize("work", [appends, sets_items, counts, takes_jobs])
def test_calls_from_several_threads_lose_nothing(work):
    compiled, got, want = jit.to_static(work), new_shared(), new_shared()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: (compiled(got, k, LONG), work(want, k, 0)), range(8)))
    assert in_any_order(got) == in_any_order(want)


def test_a_loaded_program_loses_nothing(tmp_path):
    def tally(totals, log, n):
        log.append(busy(n))
        totals["n"] += 1

    compiled, totals, log = jit.to_static(tally), {"n": 0}, []
    for start in (1, 2):
        compiled({"n": start}, [], 1)
    jit.save(compiled, tmp_path / "tally")
    loaded = jit.load(tmp_path / "tally")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: loaded(totals, log, LONG), range(8)))
    assert totals["n"] == len(log) == 8


class Meanwhile(io.StringIO):
    """Standard output that runs uncompiled code in the middle of a call."""

    def __init__(self, action):
        super().__init__()
        self.action = action

    def write(self, text):
        if text == "now":
            self.action()


def changes(state, items):
    state.count += 1
    if state.size < 0:
        state.flag = False
    items[0] = items[1] + 10
    print("now")


@pytest.mark.parametrize(
    "action, count, flag, after",
    [
        (lambda state, items: setattr(state, "count", state.count + 5), 6, False, [12, 2]),
        (lambda state, items: setattr(state, "flag", True), 1, True, [12, 2]),
        (lambda state, items: items.append(3), 1, False, [12, 2, 3]),
        (lambda state, items: items.__setitem__(1, 7), 1, False, [12, 7]),
    ],
)
def test_a_change_by_uncompiled_code_is_merged(action, count, flag, after):
    compiled = jit.to_static(changes)
    for size in (1, 2, 3):
        state, items = types.SimpleNamespace(count=0, flag=False, size=size), [1, 2]
        with contextlib.redirect_stdout(Meanwhile(lambda: action(state, items))):  # noqa: B023
            compiled(state, items)
        assert (state.count, state.flag, items) == (count, flag, after)


def test_one_that_cannot_be_merged_is_kept_and_is_an_error():
    state, items = types.SimpleNamespace(count=0, size=1), [1, 2]
    with (
        contextlib.redirect_stdout(Meanwhile(items.pop)),
        pytest.raises(RuntimeError, match="changed `items`"),
    ):
        jit.to_static(changes)(state, items)
    assert (state.count, items) == (1, [1])


def test_an_error_ends_the_calls_turn():
    def failing(state):
        state.n += 1
        raise ValueError

    compiled, state = jit.to_static(failing), types.SimpleNamespace(n=0)
    with pytest.raises(ValueError) as kept, ThreadPoolExecutor(1) as pool:
        compiled(state)
    with ThreadPoolExecutor(1) as pool:
        assert type(pool.submit(compiled, state).exception(60)) is type(kept.value) and state.n == 2


STOP = False


class Worker:
    halt = False

    def __init__(self):
        self.stop, self.steps, self.rate, self.log, self.box, self.array = False, 0, 1.0, [], [0], np.zeros(1)

    def should_stop(self):
        return self.stop

    def check(self):
        if self.stop:
            raise InterruptedError


def on_an_attribute(worker, n):
    while not worker.stop and n:
        pass


def on_a_global(worker, n):
    for _ in range(n):
        if STOP:
            break


def on_the_class(worker, n):
    for i in range(n):
        if i % 100 == 0 and worker.halt:
            return


def on_an_item(worker, n):
    while n and worker.box[0] == 0:
        pass


def on_an_array(worker, n):
    while n and not worker.array[0]:
        pass


def through_a_method(worker, n):
    done = n == 0
    while not done:
        done = worker.should_stop()


def through_a_local(worker, n):
    going = n > 0
    while going:
        if worker.stop:
            going = False


def through_an_error(worker, n):
    with contextlib.suppress(InterruptedError):
        for _ in range(n):
            worker.check()


def after_clearing_it(worker, n):
    worker.stop = False
    while not worker.stop and n:
        worker.steps += 1
    worker.stop = False


@contextlib.contextmanager
def handling_a_signal(handler):
    """After 0.1 s of work, and again each second. A loop that has missed ten of them is ended."""
    left = [None] * 10

    def handle(*_):
        if not left:
            raise TimeoutError
        left.pop()
        handler()

    before = signal.signal(signal.SIGVTALRM, handle)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.1, 1)
    try:
        yield left
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize(
    "loop",
    [
        *(on_an_attribute, on_a_global, on_the_class, on_an_item, on_an_array),
        *(through_a_method, through_a_local, through_an_error, after_clearing_it),
    ],
)
def test_a_loop_sees_its_flag(loop, monkeypatch):
    compiled, worker = jit.to_static(loop), Worker()

    def raise_the_flags():
        worker.stop, worker.box[0], worker.array[0] = True, 1, 1
        monkeypatch.setitem(globals(), "STOP", True)
        monkeypatch.setattr(Worker, "halt", True)

    compiled(worker, 0)
    with handling_a_signal(raise_the_flags) as left:
        compiled(worker, ENDLESS)
    assert len(left) == 9 and worker.stop is (loop is not after_clearing_it)


def test_a_thread_sees_progress_and_steers():
    def run(worker):
        row = [0]
        worker.log.append(row)
        while not worker.stop:
            worker.steps += 1
            worker.speed = worker.rate * 2
            row[0] = worker.steps
        return worker.answer, row

    def steer():
        deadline = time.monotonic() + 60
        for rate in (1.0, 3.0):
            worker.rate = rate
            while getattr(worker, "speed", 0) != 2 * rate and time.monotonic() < deadline:
                time.sleep(0.001)
        worker.answer, worker.stop = 42 * (time.monotonic() < deadline), True

    worker = Worker()
    worker.answer = 0
    threading.Thread(target=steer).start()
    answer, row = jit.to_static(run)(worker)
    assert answer == 42 and row == [worker.steps] and len(worker.log) == 1 and worker.log[0] is row


def test_two_loops_that_wait_for_each_other():
    def play(table, me):
        while table.hits < 6:
            if table.hits % 2 == me:
                table.hits += 1
            if table.stop:
                return

    compiled, table = jit.to_static(play), types.SimpleNamespace(hits=0, stop=False)
    with ThreadPoolExecutor(2) as pool:
        players = [pool.submit(compiled, table, me) for me in (0, 1)]
        try:
            assert [player.result(60) for player in players] == [None, None] and table.hits == 6
        finally:
            table.stop = True


def on_text(state, n):
    while n and state.command == "run":
        state.steps += 1


def on_a_list(state, n):
    while n and not state.inbox:
        state.steps += 1


def on_absence(state, n):
    while n and not hasattr(state, "done"):
        state.steps += 1


@pytest.mark.parametrize("loop", [on_text, on_a_list, on_absence])
def test_a_change_that_it_cannot_follow_is_an_error(loop):
    def change():
        state.command, state.done = "stop", True
        state.inbox.append(1)

    compiled, state = jit.to_static(loop), types.SimpleNamespace(command="run", inbox=[], steps=0)
    compiled(state, 0)
    with handling_a_signal(change), pytest.raises(RuntimeError, match="while a compiled loop was waiting"):
        compiled(state, 1)
    assert state.steps > 0


def test_an_option_in_an_exit_test_still_rules_code_out(tmp_path):
    options = types.SimpleNamespace(ask=False)

    def run(x, n):
        for _ in range(n):
            x = x + 1
            if options.ask and input():
                break
        return x

    compiled = jit.to_static(run)
    assert compiled(0.0, 5) == 5
    jit.save(compiled, tmp_path / "run")
    assert jit.load(tmp_path / "run")(1.0, 3) == 4
