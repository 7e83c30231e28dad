"""Ctrl-C reaches handlers and loses no changes."""

import contextlib
import io
import signal
import types

import numpy as np
import pytest

from oarlock import jit


@pytest.fixture
def interrupted():
    """Calls a function, and interrupts it after 0.1 s of its work. It is compiled by a call with no iterations."""

    def call(function, *arguments):
        function(*arguments, 0)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        return function(*arguments, 2**62)

    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    yield call
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, before)


def with_kernels(x):
    x[:] = np.sin(x)


def with_a_routine(x):
    x.sort()


def with_a_print(x):
    print(x[0])


def with_an_inner_loop(x):
    for i in range(1, len(x)):
        x[i] = np.cos(x[i - 1])


@pytest.mark.parametrize("work", [with_kernels, with_a_routine, with_a_print, with_an_inner_loop])
def test_changes_to_outside_objects_are_kept(interrupted, work):
    def train(state, history, counts, x, iterations):
        for iteration in range(iterations):
            state.steps += 1
            history.append(iteration)
            counts[0] += 1
            work(x)

    state, history, counts = types.SimpleNamespace(steps=0), [], np.zeros(1, int)
    with pytest.raises(KeyboardInterrupt), contextlib.redirect_stdout(io.StringIO()):
        interrupted(jit.to_static(train), state, history, counts, np.random.default_rng(0).random(50_000))
    assert 0 < counts[0] == state.steps and history == list(range(state.steps))


def until_stopped(x, iterations):
    done = 0
    try:
        while done < iterations:
            x[0] += 1
            done += 1
    except KeyboardInterrupt:
        return done
    finally:
        x[1] = -1
    return None


@pytest.mark.parametrize("is_saved", [False, True])
def test_compiled_code_catches_it(interrupted, is_saved, tmp_path):
    compiled, x = jit.to_static(until_stopped), np.zeros(2)
    if is_saved:
        compiled(x, 0)
        jit.save(compiled, tmp_path / "stopped")
        compiled = jit.load(tmp_path / "stopped")
    assert interrupted(compiled, x) == x[0] > 0 > x[1]


def test_finally_runs_around_a_loaded_programs_loop(interrupted, tmp_path):
    def spin(x, iterations):
        while x[0] < iterations:
            x[0] += 1

    def guarded(x, iterations):
        try:
            loaded(x, iterations)
        finally:
            x[1] = iterations

    (compiled := jit.to_static(spin))(x := np.zeros(2), 0)
    jit.save(compiled, tmp_path / "spin")
    loaded = jit.load(tmp_path / "spin")
    with pytest.raises(KeyboardInterrupt):
        interrupted(jit.to_static(guarded), x)
    assert x[1] == 2**62


def test_an_interrupt_that_no_loop_meets_comes_after_the_changes():
    class Interrupting(io.StringIO):
        def write(self, text):
            raise KeyboardInterrupt

    def last_words(history, iterations):
        for iteration in range(iterations):
            history.append(iteration)
        print("done")
        history.append(-1)

    history = []
    with pytest.raises(KeyboardInterrupt), contextlib.redirect_stdout(Interrupting()):
        jit.to_static(last_words)(history, 2)
    assert history == [0, 1, -1]
