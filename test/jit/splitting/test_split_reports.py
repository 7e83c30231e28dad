"""What a split function tells of itself, and the bounds on its compiling."""

import collections
import contextlib
import logging
import signal
import sys
import time
import warnings
from unittest import mock

import numpy as np
import pytest
import scipy.ndimage
from IPython.lib.pretty import pretty
from split_checks import MARKS, check_split, interpreted, pieces, unseen
from tqdm import tqdm

import oarlock
from oracle import normal

pytestmark = MARKS


def smooth(x):
    began = time.perf_counter()
    y = scipy.ndimage.median_filter(x, 3)
    time.sleep(0.01)
    for i in tqdm(range(1, len(y)), disable=True):
        y[i] += y[i - 1]
    logging.getLogger("smooth").debug("took %f", time.perf_counter() - began)
    return scipy.ndimage.maximum_filter(y, 3)


def test_one_warning_names_only_the_numerical_steps():
    compiled, first = oarlock.jit.to_static(smooth), smooth.__code__.co_firstlineno
    with pytest.warns(oarlock.InterpreterWarning) as seen:
        for dtype in (float, float, np.float32):
            compiled(normal(9, dtype=dtype))
    (warning,) = seen
    assert [line.split(":")[1] for line in str(warning.message).splitlines()[1:]] == [
        str(first + 2),
        str(first + 7),
    ]
    assert interpreted(compiled) == {1, 2, 3, 4, 6, 7} and pieces(compiled) == {(4, 5)}
    steps = {step.line - first: step for step in compiled.report().interpreted}
    assert steps[3].seconds >= 0.03 and "time.sleep" in steps[3].reason and steps[3].fix
    assert "median_filter" in str(compiled.report()) and "median_filter" in compiled._repr_html_()
    assert "interpreted" in pretty(compiled)


def test_clocks_and_logs_do_not_warn():
    @contextlib.contextmanager
    def section():
        yield

    def timed(x):
        began = time.time()
        with section():
            logging.info("%s", x)
        return lambda: x * 2, time.time() - began

    with warnings.catch_warnings(action="error"):
        assert oarlock.jit.to_static(timed)(2)[0]() == 4


def test_saving_a_split_function_lists_its_steps(tmp_path):
    compiled = oarlock.jit.to_static(smooth)
    compiled(normal(9))
    with pytest.raises(oarlock.CompileError, match=r"(?s)median_filter.*maximum_filter"):
        oarlock.jit.save(compiled, tmp_path / "f")


def test_the_switch_runs_everything_uncompiled():
    def where(x):
        return x * 2, set(sys._getframe().f_locals) == {"x"}

    double = oarlock.jit.to_static(lambda x: x * 2, full_graph=True)
    double(1)
    oarlock.jit.enable_to_static(False)
    try:
        assert double(2**62) == 2**63 and oarlock.jit.to_static(where, full_graph=True)(1) == (2, True)
        assert (oarlock.ones([2]) + 1).tolist() == [2, 2]
    finally:
        oarlock.jit.enable_to_static(True)
    with pytest.raises(OverflowError):
        double(2**62)
    with pytest.raises(TypeError):
        oarlock.jit.enable_to_static("no")


def test_an_import_in_a_branch_waits_for_its_turn(tmp_path, monkeypatch):
    def run(x, plot):
        if plot:
            import plotting_library

            return plotting_library.NAME
        return x * 2 + 1

    (tmp_path / "plotting_library.py").write_text("NAME = 'plots'")
    monkeypatch.syspath_prepend(tmp_path)
    compiled = oarlock.jit.to_static(run)
    assert compiled(1, False) == 3 and "plotting_library" not in sys.modules
    assert compiled(1, True) == "plots" and sys.modules.pop("plotting_library")


def test_traps_inside_the_function_are_numpys():
    def safe_log(x):
        with np.errstate(all="raise"):
            try:
                y = np.log(x) * 2 + 1
            except FloatingPointError:
                y = x * 0
        return y

    check_split(safe_log, *((np.array([sign, 2.0]),) for sign in (1, -1) * 6))


def test_a_callers_traps_leave_the_pieces_for_later_calls():
    def total(x):
        y = unseen(x)
        return np.log(y).sum() * 2

    compiled = check_split(total, (np.ones(3),))
    with np.errstate(all="raise"):
        for _ in range(20):
            with pytest.raises(FloatingPointError):
                compiled(np.zeros(3))
    with warnings.catch_warnings(action="error"):  # NumPy would warn, and compiled code does not.
        assert compiled(np.zeros(3)) == -np.inf


class Point:
    """It can be called, like a layer, so a list of these is unrolled and not taken for data."""

    def __init__(self, x):
        self.x = x

    def __call__(self):
        return self.x

    def __eq__(self, other):
        return np.array_equal(self.x, other.x)


def signatures_in(compiled):
    report = compiled.report()
    return len(report.signatures) + sum(len(piece.signatures) for piece in report.pieces)


def test_what_never_settles_compiles_a_handful_of_times():
    def spread(points, name, x):
        total = sum(p.x for p in points) + len(name.upper())
        for item in x:
            total += item
        return total

    calls = [([Point(k) for k in range(n)], "x" * n, normal(20)) for n in range(1, 40)]
    compiled = check_split(spread, *calls)
    assert signatures_in(compiled) <= 10 and (2, 4) in pieces(compiled)


def test_a_program_past_the_budget_is_split_at_its_unrolled_loop():
    def run(points):
        total = 0.0
        for p in points:
            for i in range(len(p.x)):
                total += p.x[i] * i
        return total

    compiled = check_split(run, ([Point(np.ones(3)) for _ in range(3000)],))
    assert (3, 4) in pieces(compiled) and not compiled.signatures
    assert "too long" in compiled.report().interpreted[0].reason


def test_a_loop_over_many_objects_is_given_up_early():
    def move(points):
        for p in points:
            p.x += 1.0

    compiled = check_split(move, ([Point(float(k)) for k in range(1500)],))
    assert not compiled.signatures and "too long" in compiled.report().interpreted[0].reason


def test_removals_and_growth_in_a_loop_compile_whole():
    def drain(n):
        table, queue, text = {k: k for k in range(n)}, collections.deque(), ""
        for k in range(n):
            del table[k]
        for k in range(n):
            queue.appendleft(k)
        for k in range(n):
            text += str(k)
        return table, queue, text

    assert not interpreted(check_split(drain, (2000,)))


def test_a_recursion_with_a_step_is_left_to_the_interpreter():
    def fibonacci(n):
        return unseen(n) if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    assert interpreted(check_split(fibonacci, (20,), (21,))) == {1}


@pytest.mark.parametrize("where", ["oarlock.frontend.trace.changes_of", "oarlock.jit.backend.object_code"])
def test_a_fault_of_the_compiler_is_reported_as_one(where):
    def total(x):
        for i in range(1, len(x)):
            x[i] += x[i - 1] * len(where)
        return x[-1]

    compiled = oarlock.jit.to_static(total)
    with mock.patch(where, side_effect=ZeroDivisionError):
        assert compiled(np.ones(3)) == total(np.ones(3))
    assert "fault in Oarlock" in compiled.report().interpreted[0].reason


def test_a_signal_handlers_error_is_not_taken_for_one():
    def time_out(*_):
        raise TimeoutError

    compiled, before = oarlock.jit.to_static(lambda x: x + 1), signal.signal(signal.SIGUSR1, time_out)
    try:
        with mock.patch("oarlock.frontend.trace.changes_of", lambda t: signal.raise_signal(signal.SIGUSR1)):
            with pytest.raises(TimeoutError):
                compiled(1)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert compiled(1) == 2 and not compiled.report().interpreted


def test_a_piece_that_saves_nothing_is_not_compiled():
    def small(a, b):
        c = unseen(a)
        return c + b

    assert not pieces(check_split(small, (1, 2)))
