"""A change to an outside object slows no later loop, and an error still leaves all that CPython would."""

import contextlib
import gc
import io
import random
import signal
import sys

import numpy as np
import pytest

from oarlock import CompileError, jit
from oracle import assert_same, observe


class Model:
    def __init__(self):
        self.calls, self.total, self.steps, self.last = 0, np.float64(0), 0, None
        self.w, self.log, self.table = np.ones(3), [], {"n": 0}


def counted(self, x, order):
    self.calls += 1
    for i in range(len(order)):
        x[i] += x[order[i]]


def summed(self, x, order):
    for i in range(len(order)):
        self.total += x[order[i]]
        x[i] = self.total
        self.steps += 1


def filled(self, x, order):
    self.last = self.w = out = np.zeros(len(x))
    for i in range(len(order)):
        out[i] = x[order[i]]


def trained(self, x, order):
    for epoch in range(len(order)):
        self.table["n"] += 1
        for i in range(epoch + 1):
            self.w[i % 3] += x[order[i]]
        self.w = self.w * 0.5
        self.log.append((epoch, self.w[0]))


def searched(self, x, order):
    i = 0
    while True:
        self.steps += 1
        if i == len(order):
            break
        self.last = x[order[i]]
        i += 1
    self.calls += 10 // (len(order) - 2)


def restored(self, x, order):
    self.calls += 1
    for i in range(len(order)):
        x[i] = x[order[i]]
        before, self.steps = self.steps, -1
        x[0] += 1
        self.steps = before


def raising(self, x, order):
    for i in range(len(order)):
        self.steps += 1
        if order[i] >= len(x):
            raise ValueError(f"after {self.steps} steps")


FUNCTIONS = [counted, summed, filled, trained, searched, restored, raising]
ORDERS = [[1, 2, 0, 3], [1, 0], [2, 1, 0], [9, 0, 1], [0, 1, 9, 2], [3, 3, 3, 9], [], [0, 9]]


def assert_as_cpython(function, compiled, orders=ORDERS):
    models = Model(), Model()
    for order in orders:
        got, want = (
            observe(f, (model, np.arange(1.0, 6.0), np.array(order, np.int64)))
            for f, model in zip((compiled, function), models, strict=True)
        )
        assert type(got[1]) is type(want[1])
        assert_same(got[2:], want[2:])
        assert (models[0].last is models[0].w) == (models[1].last is models[1].w)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_an_error_leaves_the_changes_so_far(function):
    assert_as_cpython(function, jit.to_static(function, full_graph=True))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_no_error_travels_as_a_value(function):
    text = str(jit.to_static(function).program(Model(), np.zeros(500), np.zeros(400, np.int64)))
    assert "oar.checkpoint" in text
    assert "oar.probe" not in text and "oar.interrupted" not in text


def test_a_failure_leaks_nothing():
    compiled, model, x = jit.to_static(trained, full_graph=True), Model(), np.ones(5)

    def counts():
        for _ in range(300):
            with pytest.raises(IndexError):
                compiled(model, x, np.array([0, 1, 9]))
        gc.collect()
        return [*map(sys.getrefcount, (model, x, model.w, model.log, model.table))]

    assert counts() == counts()


def test_a_view_of_all_of_an_argument_stays_another_object():
    def keeps_a_view(self, x, order):
        self.last = x[:]
        return x[order[0]]

    with pytest.raises(IndexError):
        jit.to_static(keeps_a_view, full_graph=True)(model := Model(), x := np.ones(3), np.array([9]))
    assert model.last is not x and model.last.base is x


def test_a_change_that_only_a_failing_path_makes_is_not_saved(tmp_path):
    table = {}

    def noting(x):
        if x[0] > 0:
            table["seen"] = True
            raise ValueError

    (compiled := jit.to_static(noting))(np.zeros(2))
    with pytest.raises(CompileError, match="which is outside it"):
        jit.save(compiled, tmp_path / "noting")


def test_ctrl_c_comes_between_two_iterations():
    def counting(self, x, n):
        self.calls += 1
        for i in range(n):
            self.steps += 1
            x[i % 2] += 1.0

    compiled, model, x = jit.to_static(counting, full_graph=True), Model(), np.zeros(2)
    for n in range(1, 5):
        compiled(model, x, n)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            compiled(model, x, 2**60)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert model.calls == 5 and model.steps == x.sum() > 10


@pytest.mark.parametrize("last", ["i", "[i]"])
def test_ctrl_c_in_a_print_ends_the_call_there(last, tmp_path):
    class Interrupting(io.StringIO):
        def write(self, text):
            if text == "3":
                raise KeyboardInterrupt

    lines = ["for i in range(len(order)):", "    self.steps += 1", f"    self.last = {last}", "    print(i)"]
    compiled, model = jit.to_static(made_of(lines, tmp_path), full_graph=True), Model()
    with contextlib.redirect_stdout(Interrupting()), pytest.raises(KeyboardInterrupt):
        compiled(model, np.ones(5), np.zeros(100, np.int64))
    assert (model.steps, model.last) == (4, eval(last, {"i": 3}))


def made_of(lines, folder):
    path, namespace = folder / "made.py", {"np": np}
    path.write_text("def f(self, x, order):\n    i = 0\n" + "".join(f"    {line}\n" for line in lines))
    exec(compile(path.read_text(), path, "exec"), namespace)
    return namespace["f"]


STATEMENTS = [
    "self.calls += 1",
    "self.steps = i",
    "self.total += x[order[i]]",
    "x[order[i]] += 1",
    "x[0] += 10 // (int(x[1]) % 5)",
    "self.w = self.w + i",
    "self.w[i % 3] += 1",
    "self.last = self.w",
    "self.last = None",
    "self.last = [i, self.calls]",
    "self.log.append(self.steps)",
    "self.table['n'] += i",
    "self.table['new'] = i",
    "print(i, self.calls)",
    "assert self.calls % 11 != 10",
]


def statements(rng, depth, in_loop=False):
    lines = []
    for _ in range(rng.randint(2, 3)):
        kind = rng.choice(["plain", "plain", "if", "for", "for", "while", "try"] if depth else ["plain"])
        if kind == "plain":
            jumps = ["if x[0] % 4 == 3: break", "if i % 3 == 1: continue"] * in_loop
            lines.append(rng.choice(STATEMENTS + jumps))
            continue
        inner = [f"    {x}" for x in statements(rng, depth - 1, in_loop or kind in ("for", "while"))]
        lines += {
            "if": ["if (i + len(order)) % 2:", *inner],
            "for": ["for i in range(len(order)):", *inner],
            "while": [
                f"k{depth} = len(order)",
                f"while k{depth}:",
                f"    i = k{depth} = k{depth} - 1",
                *inner,
            ],
            "try": ["try:", *inner, "except ZeroDivisionError:", f"    {rng.choice(STATEMENTS)}"],
        }[kind]
    return lines


@pytest.mark.parametrize("seed", range(15))
def test_random_programs(seed, tmp_path):
    function = made_of(statements(random.Random(seed), 2), tmp_path)
    assert_as_cpython(function, jit.to_static(function, full_graph=True))
