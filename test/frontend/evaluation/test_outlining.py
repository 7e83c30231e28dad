"""Helpers that are traced once and then called, natively or through `inline-calls`."""

import copy
import threading
import traceback

import numpy as np
import pytest
from mlir import ir

import oarlock
from call_modes import MODES, outlining_everything
from oarlock import jit
from oarlock.frontend.evaluation import inlining
from oarlock.jit import backend
from oarlock.runtime.signatures import Layout
from oarlock_dialect.registration import mlir_session
from oarlock_transforms.functions import calls_in
from oracle import assert_same, check, normal

WEIGHTS = np.linspace(0.5, 1.5, 8)


@pytest.fixture(params=MODES)
def every_call(request, tmp_path, monkeypatch):
    """Both modes trace the same program, so they must not share a cache."""
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(tmp_path / "cache"))
    with outlining_everything(request.param):
        yield


def traced_calls(compiled):
    with mlir_session():
        return len(calls_in((_module := ir.Module.parse(compiled.signatures[-1].bytecode)).operation))


def native_calls(compiled):
    with mlir_session():
        module, _ = backend.lowered(compiled.signatures[-1], Layout(), backend.target_named("host"))
        return str(module).count("llvm.call @callee_")


def users_lines(function, *args):
    with pytest.raises((IndexError, ValueError)) as raised:
        function(*args)
    frames = traceback.extract_tb(raised.value.__traceback__)[1:]
    return str(raised.value), [(x.name, x.lineno) for x in frames if x.filename == __file__]


def relax(u, v, rate):
    largest = 0.0
    for i in range(2, len(u) - 2):
        change = 0.0
        for k, weight in ((-2, -0.5), (-1, 4.0), (0, -7.0), (1, 4.0), (2, -0.5)):
            change += weight * u[i + k] * WEIGHTS[(i + k) % 8] + 0.01 * np.sin(u[i + k] * weight)
        v[i] = u[i] + rate * change
        largest = max(largest, float(abs(change)))
    return largest


def many_relaxations(u, v, rate):
    total = 0.0
    for _ in (0, 1, 2, 3, 4, 5, 6, 7, "eight"):
        total += relax(u, v, rate)
        total += relax(v, u, rate)
    return total


def test_a_large_helper_is_traced_a_few_times_and_stays_a_call(monkeypatch):
    traced, run = [], inlining.run
    monkeypatch.setattr(
        inlining, "run", lambda t, code, *rest: (traced.append(code.name), run(t, code, *rest))[1]
    )
    compiled = check(many_relaxations, (normal(100), np.zeros(100), 0.01))
    assert traced.count("relax") + traced_calls(compiled) == 18 + 1
    assert native_calls(compiled) == traced_calls(compiled) >= 15


def test_overlapping_and_strided_arguments_of_a_native_call():
    def overlapping():
        both = normal(101)
        return both[:-1], both[1:], 0.01

    check(many_relaxations, overlapping, lambda: (normal(200)[::2], np.zeros(100)[::-1], 0.01))


def scaled(x, factor):
    return x * factor, x.sum()


def halve(x):
    x *= 0.5
    return x


def tail(x):
    return x[1:]


def same(a, b):
    return a is b


def shout(x):
    print(x[0])


def copied_pair(a, b):
    first, second = copy.deepcopy((a, b))
    first += 1
    return second.sum()


def weights():
    return WEIGHTS


def results_and_writes(x, y):
    before = x + 1
    (a, total), (b, _) = scaled(x, 2), scaled(y, 2)
    a[0] = total
    return halve(x) is x, a is b, a is x, before, a, b, scaled(x, 2.0), halve(y), weights() is WEIGHTS


def views_and_identity(x, y):
    tail(x)[0] = 5
    tail(y)[0] = 6
    shout(x)
    return same(x, y), same(x, x), same(x + 1, y), copied_pair(x, y)


@pytest.mark.parametrize("function", [results_and_writes, views_and_identity])
def test_what_crosses_a_call_keeps_its_identity(every_call, function):
    check(function, (normal(4), normal(4, seed=1)), lambda: (normal(4),) * 2, (normal(6), normal(3)))


def test_each_result_is_a_tensor_only_if_its_own_argument_was(every_call):
    def grown(x, n):
        total = np.zeros(4)
        for _ in range(n):
            total = total + x
        return total

    def shown(x, n):
        total = grown(x, n)
        for _ in range(n):
            total = total * x
        print(n)
        return total

    def both(x, y, n):
        return grown(x, n), grown(y, n), shown(y, n)

    plain, tensor = normal(4), oarlock.to_tensor(normal(4))
    compiled = jit.to_static(both)
    for pair in ((plain, plain + 1), (plain, tensor), (tensor, plain)):
        assert_same(compiled(*pair, 2), both(*pair, 2))
    assert traced_calls(compiled)


class Model:
    def __init__(self):
        self.gain, self.offsets = 2.0, normal(4)

    def apply(self, x):
        return x * self.gain + self.offsets


def test_a_callee_is_not_reused_once_outside_state_has_changed(every_call):
    def retuned(model, x):
        first = model.apply(model.apply(x))
        model.gain += 1
        return first, model.apply(x)

    assert traced_calls(check(retuned, (Model(), normal(4)))) == 2


def element(x, i):
    if i == 7:
        raise ValueError(f"not {i}")
    return x[i]


def pair(x, i):
    first = element(x, i)
    return first + element(x, i + 1)


def pairs(x, i, j):
    total = pair(x, i)
    return total + pair(x, j)


FAILING = [(normal(4), *indices) for indices in ((4, 0), (3, 0), (0, 3), (0, 7))]


def test_errors_have_the_whole_chain_of_lines(every_call, tmp_path):
    compiled = jit.to_static(pairs)
    for call in FAILING:
        assert users_lines(compiled, *call) == users_lines(pairs, *call)
    assert traced_calls(compiled) >= 4


def test_a_handler_sees_the_errors_of_a_helper_that_is_called_elsewhere(every_call):
    def guarded(x, i, j):
        total = pair(x, i)
        try:
            return total + pair(x, j)
        except IndexError:
            return total

    check(guarded, *FAILING)


def test_calls_are_saved_and_spliced(every_call, tmp_path):
    compiled = check(pairs, (normal(4), 0, 1), (normal(4, dtype=np.float32), 0, 1))
    jit.save(compiled, tmp_path / "pairs")
    assert b"oarlock-format-3" in (tmp_path / "pairs.mlirbc").read_bytes()
    jit.save(jit.load(tmp_path / "pairs"), tmp_path / "again")
    loaded = jit.load(tmp_path / "again")

    def caller(x, i, j):
        try:
            return loaded(x, i, j)
        except IndexError:
            return x[0]

    check(pairs, (normal(4), 2, 0), (normal(4, dtype=np.float32), 1, 1), *FAILING, compiled=loaded)
    check(caller, (normal(4), 2, 0), *FAILING)


def test_a_pattern_matches_across_helpers(every_call):
    @oarlock.ir.RegisterPass
    def across_helpers():
        return lambda x: np.negative(np.negative(x)), lambda x: np.positive(x)

    def negated(x):
        return -x

    def twice(x):
        return np.exp(flipped(flipped(x)))

    flipped = negated
    assert traced_calls(compiled := check(twice, (normal(4),)))
    assert across_helpers.apply(compiled.program(normal(4))) == 1


def test_memory_order_is_checked_across_calls(every_call):
    def poke(x):
        x.reshape(-1)[0] = 9.0

    def poked(x, transposes):
        y = (x.T if transposes == "yes" else x) * 2
        poke(y)
        return y

    assert traced_calls(check(poked, (normal(3, 4), "no")))
    with pytest.raises(oarlock.CompileError, match="NumPy may lay it out in another order"):
        jit.to_static(poked)(normal(3, 4), "yes")


class Switch:
    is_on = True

    def read(self):
        return self.is_on


def test_a_loop_still_waits_on_a_flag_that_a_helper_reads(every_call):
    @jit.to_static
    def spin(switch, x):
        while switch.read():
            x[0] += 1

    switch, x = Switch(), np.zeros(1)
    switch.is_on = True

    def turn_off():
        while not x[0]:
            threading.Event().wait(0.01)
        switch.is_on = False

    threading.Thread(target=turn_off, daemon=True).start()
    spin(switch, x)
    assert not switch.is_on
