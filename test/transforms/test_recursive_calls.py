"""Recursive callees: their layouts, their stacks, their tracebacks, and the tools that meet them."""

import contextlib
import ctypes
import inspect
import os
import signal
import subprocess
import sys
import threading
import time
import traceback

import numpy as np
import pytest

import oarlock
from oarlock.static import InputSpec
from oracle import check, normal

DEEP = 4_000_000
"""Enough levels to fill more than one segment."""


def whole(function, **options):
    return oarlock.jit.to_static(function, full_graph=True, **options)


@contextlib.contextmanager
def recursion_limit(limit):
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(limit)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


def in_small_thread(function, *args):
    results, before = [], threading.stack_size(256 << 10)
    try:
        (thread := threading.Thread(target=lambda: results.append(function(*args)))).start()
    finally:
        threading.stack_size(before)
    thread.join()
    return results.pop()


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def depth(n):
    return depth(n - 1) + 1 if n else 0


# Layouts.


def halves(a, b, n):
    """Each level changes what the one before knew: offsets, strides, and which sizes are equal."""
    if n == 0:
        a[...] += len(b)
        return a
    b[:1] = n
    return halves(b[1:], a[::2], n - 1)


def turned(x, n):
    if n == 0:
        return x.sum(axis=0)
    x[0] *= 2.0
    return turned(x.T[1:], n - 1)


def merge_sorted(a):
    if len(a) < 2:
        return a
    left, right, merged = merge_sorted(a[: len(a) // 2]), merge_sorted(a[len(a) // 2 :]), np.empty_like(a)
    i = j = 0
    for k in range(len(a)):
        if j == len(right) or (i < len(left) and left[i] <= right[j]):
            merged[k], i = left[i], i + 1
        else:
            merged[k], j = right[j], j + 1
    return merged


def swapped(a, b, n):
    """A write to one name shows in the other only from the third level on."""
    if n == 0:
        return 0.0
    before = b * 1.0
    a += 1.0
    return (b - before).sum() + (swapped(b, a, n - 1) if n != 3 else swapped(a, a, n - 1))


def clear(a, n):
    if n:
        a[n] = 0.0
        clear(a, n - 1)


def reads_before_a_loop_of_calls(a, n):
    before = a + 0.0
    for k in range(n):
        clear(a, k)
    return before


def maybe(a, n):
    if n == 0:
        return None if a is None else a[1:]
    return maybe(np.arange(n + 1.0) if a is None else None, n - 1)


def ping(a, n):
    return a[0] if n == 0 else pong(a[::-1], n - 1) + 1.0


def pong(a, n):
    a[0] += 1.0
    return a[-1] if n == 0 else ping(a[1:], n - 1) * 2.0


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (halves, [(40,), (40,)]),
        (turned, [(9, 9)]),
        (swapped, [(5,), (5,)]),
        (reads_before_a_loop_of_calls, [(9,)]),
        (maybe, [(4,)]),
        (ping, [(12,)]),
    ],
)
def test_a_callee_knows_only_what_holds_at_every_level(function, shapes):
    calls = [(*(normal(*shape, seed=k) for k, shape in enumerate(shapes)), n) for n in (5, 0, 1, 2, 3, 6)]
    check(function, *calls, compiled=whole(function))


def test_a_result_may_be_a_view_or_a_new_array():
    check(merge_sorted, *[(normal(n),) for n in (50, 0, 1, 2, 37)], compiled=whole(merge_sorted))


def test_a_returned_view_is_an_array_of_its_own():
    def all_of(a, n):
        return all_of(a, n - 1) if n else a[:]

    given = np.ones(3)
    result = whole(all_of)(given, 30)
    assert result is not given and result.base is given


def test_an_order_that_numpy_may_not_share_is_refused_across_calls():
    def poke(x, n):
        if n:
            return poke(x.T * 2.0, n - 1)
        x.reshape(-1)[1] = 9.0
        return x[0, 1]

    with pytest.raises(oarlock.CompileError, match="lay it out in another order"):
        whole(poke)(normal(3, 3), 41)


def queens(n, row, columns, rising, falling):
    if row == n:
        return 1
    total = 0
    for k in range(n):
        if not (columns[k] or rising[row + k]) and not falling[row - k + n]:
            columns[k] = rising[row + k] = falling[row - k + n] = True
            total += queens(n, row + 1, columns, rising, falling)
            columns[k] = rising[row + k] = falling[row - k + n] = False
    return total


def paths(free, wide, row):
    if row == 0:
        return 1
    total = 0
    for k in range(len(free)):
        if free[k] and wide[row + k] > 0:
            free[k] = False
            total += paths(free, wide, row - 1)
            free[k] = True
    return total


def test_a_search_reads_nothing_that_its_tests_would_have_skipped():
    random, compiled = np.random.default_rng(0), {f: whole(f) for f in (queens, paths)}
    for _ in range(60):
        sizes = random.integers(5, 20, 3)
        check(queens, (6, 0, *(random.random(n) < 0.1 for n in sizes)), compiled=compiled[queens])
        check(paths, (random.random(6) < 0.6, random.normal(1, 1, sizes[0]), 3), compiled=compiled[paths])


# Stacks.


def test_any_depth_fits_in_a_small_thread():
    (compiled := whole(depth))(50)
    with recursion_limit(10**8):
        assert in_small_thread(compiled, DEEP) == DEEP


def test_the_deepest_level_can_print_and_run_kernels(capsys):
    def bottom(x, n):
        if n:
            return bottom(x, n - 1) + 1.0
        print("at the bottom", x[0])
        return float(np.sin(x).sum() + np.sort(x)[0] + np.linalg.det(np.eye(3) * x[0]))

    compiled, x = whole(bottom), np.linspace(1.0, 2.0, 300_000)
    compiled(x, 50)
    with recursion_limit(10**8):
        assert in_small_thread(compiled, x, 100_000) == pytest.approx(bottom(x, 0) + 100_000)
    assert capsys.readouterr().out == "at the bottom 1.0\n" * 3


def test_python_runs_on_the_stack_of_its_thread():
    """CPython 3.14 aborts if it finds itself on another."""

    def chatty(n):
        if n:
            chatty(n - 1)
        else:
            print()

    class Stream:
        def write(self, text):
            places.append(stack_address())

    def stack_address():
        found = []
        visit = ctypes.PYFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * 3)(
            lambda info, *_: found.append(info) or 1
        )
        ctypes.PyDLL(None).dl_iterate_phdr(visit, None)  # It passes a record that lies on the stack.
        return found[0]

    if sys.platform != "linux":
        pytest.skip("needs dl_iterate_phdr")
    places, compiled = [], whole(chatty)
    compiled(50)
    with contextlib.redirect_stdout(Stream()), recursion_limit(10**8):
        compiled(DEEP)
    assert abs(places[0] - stack_address()) < 1 << 16


def test_objects_that_only_earlier_segments_hold_outlive_collections():
    def chain(n):
        if n == 0:
            return 0
        mine = [[n], [n + 1]]
        for k in range(n % 3):
            mine.append([k] * 20)
        return chain(n - 1) + mine[n % 2][0] - n

    (compiled := whole(chain))(50)
    with recursion_limit(10**8):
        assert compiled(600_000) == 300_000


def test_a_segment_may_end_anywhere_in_a_frame():
    def chain(n):
        mine = [[n], [n + k for k in range(n % 3)], [n] * 5]
        return n and chain(n - 1) + len(mine[n % 3]) // 9 + 1

    def shifted(levels, n):
        return shifted(levels - 1, n) // 2 * 2 if levels else chain(n)

    (compiled := whole(shifted))(50, 50)
    with recursion_limit(10**8):
        assert {compiled(levels, 300_000) for levels in range(12)} == {300_000}


_OUT_OF_STACK = """
import resource, sys, oarlock
def depth(n):
    return depth(n - 1) + 1 if n else 0
compiled = oarlock.jit.to_static(depth, full_graph=True)
compiled(50)
sys.setrecursionlimit(2**31 - 1)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (80 << 20), -1))
try:
    compiled(10**9)
except MemoryError:
    print(compiled(1000))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_no_memory_for_a_stack_is_a_memory_error(tmp_path):
    (script := tmp_path / "deep.py").write_text(_OUT_OF_STACK)
    assert subprocess.run([sys.executable, script], capture_output=True, text=True).stdout == "1000\n"


def test_the_limit_is_exactly_that_of_the_interpreter():
    def deepest(function):
        for n in range(200, 0, -1):
            with contextlib.suppress(RecursionError):
                return function(n)

    (compiled := whole(depth))(50)
    compiled(n=50), compiled(np.int64(50))
    with recursion_limit(len(inspect.stack(0)) + 150):
        assert deepest(compiled) == deepest(depth) < 200
        assert deepest(lambda n: compiled(np.int64(n))) == deepest(lambda n: depth(np.int64(n)))


# Errors, signals and threads.


def even(a, n):
    return odd(a, n - 1) if n else a[len(a)]


def odd(a, n):
    if n == 0:
        raise ValueError(f"odd at {n}")
    if n % 4 == 1:
        return even(a, n - 1) + 1.0
    return even(a, n - 1)


def lines_of(function, *args):
    with pytest.raises((IndexError, ValueError, RecursionError)) as caught:
        function(*args)
    frames = traceback.extract_tb(caught.tb)
    return caught.type, [(frame.name, frame.lineno) for frame in frames if frame.filename == __file__]


@pytest.mark.parametrize("n", [0, 1, 2, 7, 40, 41])
def test_a_traceback_has_every_level(n, compiled=whole(even)):  # noqa: B008
    assert lines_of(compiled, np.ones(2), n) == lines_of(even, np.ones(2), n)


def test_a_signal_handler_stops_a_recursion_without_loops():
    def handler(*_):
        raise KeyboardInterrupt

    (compiled := whole(fib))(20)
    before, start = signal.signal(signal.SIGALRM, handler), time.perf_counter()
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt) as caught:
            compiled(80)
    finally:
        signal.signal(signal.SIGALRM, before)
    assert time.perf_counter() - start < 5
    assert sum(frame.name == "fib" for frame in traceback.extract_tb(caught.tb)) > 20


def test_another_thread_runs_during_a_recursion():
    def interrupt():
        time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)

    (compiled := whole(fib))(20)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt).start()
            compiled(80)
    finally:
        signal.signal(signal.SIGINT, before)


# Tools.


def power(x, n):
    return np.exp(np.log(x)) * power(x, n - 1) if n else x + 0.0


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("recursive") / "power"
    oarlock.jit.save(power, path, input_spec=[InputSpec([None], "float64"), int])
    return path


def test_a_saved_recursion_needs_format_5_and_runs(saved):
    assert b"oarlock-format-5" in saved.with_suffix(".mlirbc").read_bytes()
    check(power, (np.full(3, 1.5), 7), compiled=oarlock.jit.load(saved))


@pytest.mark.parametrize("target", ["host", "neon"])
def test_a_recursion_is_exported(target, tmp_path):
    path = oarlock.jit.export(fib, tmp_path / "fib", [int], target=target)
    assert path.stat().st_size and (target != "host" or oarlock.jit.load_exported(path)(20) == fib(20))


def test_compiled_code_refuses_to_call_a_loaded_recursion(saved):
    loaded = oarlock.jit.load(saved)

    def caller(x):
        return loaded(x, 3)

    with pytest.raises(oarlock.CompileError, match=r"(?s)loaded program that is recursive.*return loaded"):
        whole(caller)(np.ones(3))


def test_the_gpu_refuses_at_a_line_of_the_function(tmp_path):
    with pytest.raises(
        oarlock.CompileError, match=r"(?s)test_recursive_calls.*cannot run a recursive function"
    ):
        oarlock.jit.export(power, tmp_path / "power", [InputSpec([None], "float64"), int], device="cuda")


def test_inspection_shows_what_is_in_the_callee(saved):
    shown = subprocess.run(
        [sys.executable, "-m", "oarlock", "inspect", f"{saved}.mlirbc"], capture_output=True
    )
    assert b"exp 1" in shown.stdout
    picture = whole(power).program(np.ones(3), 30)._repr_svg_()
    assert "call power" in picture and "exp" in picture


def test_a_profile_counts_the_kernels_of_every_level():
    assert max(kernel.runs for kernel in whole(power).profile(np.ones(300), 30).kernels) == 30


def test_a_rewrite_applies_inside_the_callee():
    @oarlock.ir.RegisterPass
    def cancel_exp_of_log():
        return (lambda x: np.exp(np.log(x))), (lambda x: np.where(x >= 0, x, np.nan))

    program = whole(power).program(np.ones(3), 30)
    assert program.op_counts()["exp"] == 1
    assert oarlock.ir.get_pass("cancel_exp_of_log").apply(program) == 1
    assert "exp" not in program.op_counts()
    check(power, (np.full(3, 1.5), 30), compiled=program)


def test_a_call_of_c_is_refused(monkeypatch):
    # The GPU simulator's callbacks may still be alive, and would be refused first.
    monkeypatch.setattr("oarlock.frontend.library.foreign.c_calls._refuse_callbacks", lambda: None)
    labs = ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_long)(("labs", ctypes.CDLL(None)))

    def total(n):
        return labs(-n) + total(n - 1) if n else 0

    with pytest.raises(oarlock.CompileError, match="recursive function cannot call C"):
        whole(total, input_spec=[int])(40)
