"""`oarlock.implements`."""

import statistics

import numpy as np
import pytest

import oarlock
from oarlock import CompileError, jit
from oarlock.frontend.model.table import SUBSTITUTES
from oracle import check, normal


@pytest.fixture(autouse=True)
def forgotten():
    yield
    SUBSTITUTES.clear()


def test_it_makes_a_function_of_a_package_compile(tmp_path):
    def centred(x):
        return x - statistics.fmean(x), np.apply_along_axis(statistics.fmean, 0, x)

    compiled = jit.to_static(centred)
    with pytest.raises(CompileError):
        compiled(normal(4))

    @oarlock.implements(statistics.fmean)
    def fmean(data):
        return float(np.mean(data))

    check(centred, (normal(4),), compiled=compiled)
    jit.save(compiled, tmp_path / "centred")
    check(centred, (normal(4, seed=1),), compiled=jit.load(tmp_path / "centred"))


def test_no_earlier_program_runs_after_a_registration():
    class Model:
        def rate(self, x):
            return x + 1

    model, scale = Model(), 10
    compiled = jit.to_static(lambda x: (model.rate(x), np.sum(x), np.mean(x)))
    assert compiled(1.0) == compiled(1.0) == (2, 1, 1)
    oarlock.implements(Model.rate)(lambda self, x: Model.rate(self, x) * scale)
    oarlock.implements(np.sum)(lambda x: -np.sum(x))
    assert compiled(1.0) == (20, -1, 1)
    scale = 100
    assert compiled(1.0) == (200, -1, 1)
    assert model.rate(1.0) == 2


@pytest.mark.interpreter
def test_it_reaches_a_function_that_was_split():
    def total(x):
        return statistics.fmean(x)

    compiled = jit.to_static(total)
    with pytest.warns(oarlock.InterpreterWarning):
        compiled(np.ones(3))
    oarlock.implements(statistics.fmean)(lambda data: data.sum())
    assert compiled(np.ones(3)) == 3


def test_misuse():
    for target in (3, dict, statistics.NormalDist().cdf):
        with pytest.raises(TypeError, match="takes a function"):
            oarlock.implements(target)
    with pytest.raises(TypeError, match="plain Python function"):
        oarlock.implements(normal)(np.sum)
