"""`np.vectorize`."""

import numpy as np
import pytest

from oarlock import CompileError, jit
from oarlock.static import InputSpec
from oracle import check, normal


def ramp(x, level=0):
    return 0 if x < level else x


RAMP = np.vectorize(ramp)


@np.vectorize(otypes="fi", excluded={"weights", 2})
def weighed(x, n, scale, weights):
    return x * weights[n] * scale[0], x * 9


def test_the_first_result_gives_the_dtype():
    def applied(x):
        return RAMP(x), np.vectorize(ramp, otypes=[float])(x[:, None], level=x), RAMP(2.5)

    calls = [(np.array(x, "f4"),) for x in ([-1, 2.5], [2.5, -1, 3], [])]
    check(applied, *calls, compiled=jit.to_static(applied, [InputSpec([None], "float32")]))


def test_excluded_arguments_and_several_results():
    check(lambda x, w: weighed(x, [0, 2, 1], (2, 3), weights=w), (normal(2, 3), normal(3)))


def test_the_function_gets_numpys_scalar_once_and_then_pythons():
    def shown(x):
        print(type(x).__name__, x)
        return x + x

    check(lambda x: (np.vectorize(shown)(x), np.vectorize(shown)(x[1])), (np.uint8([3, 100]),))


def test_a_change_to_its_options_is_seen():
    function = np.vectorize(ramp, otypes=[float])
    compiled = check(function, (normal(4) * 5,))
    function.otypes = [np.dtype(int)]
    check(function, (normal(4) * 5,), compiled=compiled)


@pytest.mark.interpreter
def test_the_bare_decorator_compiles_it_whole():
    compiled = check(lambda x, w: (RAMP(x), weighed(x, 1, (2, 3), weights=w)), (normal(3), normal(3)))
    assert not compiled.report().interpreted


def test_refusals():
    for function in (lambda x: RAMP([1, 2.5]), np.vectorize(np.sum, signature="(n)->()")):
        with pytest.raises(CompileError, match="vectorize"):
            jit.to_static(function)(normal(3))


def test_a_function_with_effects_is_never_applied_in_another_order():
    def noisy(rng, x):
        return np.vectorize(lambda value: value + rng.random())(x)

    x = np.arange(6.0).reshape(2, 3)
    compiled = check(noisy, (np.random.default_rng(0), x), lambda: (np.random.default_rng(0), x[::-1, ::2]))
    with pytest.raises(NotImplementedError, match="C order"):
        compiled(np.random.default_rng(0), x.T)
