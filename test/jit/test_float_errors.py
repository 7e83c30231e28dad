"""A caller's `np.errstate` is honoured."""

import threading
import warnings

import numpy as np
import pytest

import oarlock
from oarlock import jit
from oracle import assert_same

pytestmark = pytest.mark.interpreter

KINDS = ("divide", "over", "under", "invalid")
CASES = [
    (lambda x: np.log(x), [np.array([value]) for value in (1.0, -1.0, 0.0, np.nan, np.inf)]),
    (lambda x: np.where(np.exp(x) > 1, 1, 0), [np.array([value]) for value in (1.0, 1e3, -1e3, np.inf)]),
    (
        lambda x: x[0] / x[1],
        [np.array(pair) for pair in ([1.0, 0], [0.0, 0], [1e300, 1e-300], [1e-300, 1e300])],
    ),
    (lambda x: x.sum() + x @ x, [np.array(pair) for pair in ([1.0, 2], [1e308, 1e308], [np.inf, -np.inf])]),
    (lambda x: x[0] * x[0] + (x // x)[1], [np.array(pair, np.int8) for pair in ([1, 2], [100, 1], [1, 0])]),
    (lambda x: x.astype(np.float32).astype(int), [np.array([value]) for value in (1.0, 1e300, np.nan)]),
]


def outcome(function, x, kind):
    with np.errstate(all="ignore", **{kind: "raise"}), warnings.catch_warnings(action="ignore"):
        try:
            result = function(x)
        except FloatingPointError as error:
            return str(error).partition(" encountered")[0]
        return np.shape(result)


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("function, inputs", CASES)
def test_each_kind_raises_as_in_numpy(function, inputs, is_loaded, tmp_path):
    (compiled := jit.to_static(function))(inputs[0])
    if is_loaded:
        jit.save(compiled, tmp_path / "f")
        compiled = jit.load(tmp_path / "f")
    for kind in KINDS:
        assert [outcome(compiled, x, kind) for x in inputs] == [outcome(function, x, kind) for x in inputs], (
            kind
        )


def safe_log(x):
    try:
        return np.log(x)
    except FloatingPointError:
        return np.zeros_like(x)


def test_it_is_reported_once_and_only_while_it_is_set():
    compiled, x = jit.to_static(safe_log), np.array([-1.0])
    with np.errstate(all="raise"), pytest.warns(oarlock.InterpreterWarning, match="invalid='raise'") as seen:
        assert compiled(x) == compiled(x) == 0
        other = threading.Thread(target=compiled, args=(x,))  # It has settings of its own.
        other.start()
        other.join()
    assert len(seen) == len(compiled.signatures) == 1 and np.isnan(compiled(x))
    assert [step.line for step in compiled.report().interpreted] == [safe_log.__code__.co_firstlineno]


@pytest.mark.filterwarnings("ignore::oarlock.InterpreterWarning")
def test_seterr_with_a_callback():
    compiled, seen = jit.to_static(lambda x: 1 / x), []
    compiled(np.ones(1))
    settings, callback = np.seterr(divide="call"), np.seterrcall(lambda kind, flag: seen.append(kind))
    try:
        assert_same(compiled(np.zeros(1)), np.array([np.inf]))
    finally:
        np.seterr(**settings)
        np.seterrcall(callback)
    assert seen == ["divide by zero"]


def test_what_cannot_be_interpreted_is_refused(tmp_path):
    jit.export(safe_log, tmp_path / "f", input_spec=[np.ones(1)])
    for function in jit.to_static(safe_log, full_graph=True), jit.load_exported(tmp_path / "f"):
        assert function(np.ones(1)) == 0
        with np.errstate(over="raise"), pytest.raises(oarlock.CompileError, match="over='raise'"):
            function(np.ones(1))


@pytest.mark.filterwarnings("error")
def test_eager_tensors():
    x = oarlock.to_tensor([-1.0])
    with np.errstate(all="raise"):
        assert oarlock.erf(x) < 0
        with pytest.raises(FloatingPointError):
            oarlock.log(x)
