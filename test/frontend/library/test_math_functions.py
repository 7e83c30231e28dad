"""The inline math functions against NumPy and SciPy in higher precision."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction

import numpy as np
import pytest
import scipy.special

import oarlock

ALLOWED_ULP = 4
UNARY = [
    *(np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p, np.cbrt),
    *(np.sinh, np.cosh, np.tanh, np.arcsinh, np.arccosh, np.arctanh),
    *(np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan),
    *(scipy.special.erf, scipy.special.expit),
]

pytestmark = [
    pytest.mark.parametrize("dtype", [np.float32, np.float64]),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


def each(*functions: np.ufunc) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("function", functions, ids=lambda function: function.__name__)


def compiled(function: np.ufunc) -> Callable[..., np.ndarray]:
    if function.nin == 1:
        return oarlock.jit.to_static(lambda x: function(x))
    return oarlock.jit.to_static(lambda a, b: function(a, b))


def raising_to(exponent: float) -> Callable[..., np.ndarray]:
    return oarlock.jit.to_static(lambda x, _: x**exponent)


def special_values(dtype: type) -> np.ndarray:
    info: np.finfo = np.finfo(dtype)
    edges = [info.max, info.max / 1.5, info.smallest_normal, info.smallest_subnormal, 2.0**info.nmant + 1]
    values: np.ndarray = np.array([0, 0.5, 1, 1.5, 2, 3, 1e9, np.inf, np.nan, *edges], dtype)
    return np.concatenate([values, -values])


def samples(dtype: type, seed: int = 0, count: int = 4000) -> np.ndarray:
    """Every binade, and more densely the places where some function is delicate."""
    random, info = np.random.default_rng(seed), np.finfo(dtype)
    magnitudes = [
        2 ** random.uniform(info.minexp - info.nmant, info.maxexp, count),
        2 ** random.uniform(-30, 50, count),
        random.uniform(0, 1, count),
        random.uniform(0, 7, count),
        random.uniform(0, 1.2 * info.maxexp, count),  # Through the overflow and underflow of exponentials.
        np.log(info.max) + random.uniform(-1, 1, count),
        1 + random.choice([-1, 1], count) * 2 ** random.uniform(-info.nmant, 0, count),
        np.round(2 ** random.uniform(0, info.nmant, count)) * (np.pi / 2),
    ]
    values = np.concatenate(magnitudes) * random.choice([-1, 1], count * len(magnitudes))
    return np.concatenate([special_values(dtype), values.astype(dtype)])


def sample_pairs(dtype: type) -> tuple[np.ndarray, np.ndarray]:
    """All pairs of special values, then operands of like size, then of unlike size."""
    left, right = np.meshgrid(special_values(dtype), special_values(dtype))
    a, b = samples(dtype), samples(dtype, seed=1)
    shuffled = np.random.default_rng(2).permutation(b)
    return np.concatenate([left.ravel(), a, a]), np.concatenate([right.ravel(), b, shuffled])


def assert_accurate(
    function: np.ufunc,
    *operands: np.ndarray,
    least_scale: int = 0,
    run: Callable[..., np.ndarray] | None = None,
) -> None:
    """Check special results exactly, and the others in ULP of the result or of `least_scale` if larger."""
    actual, native = (run or compiled(function))(*operands), function(*operands)
    wider = np.longdouble if native.dtype == np.float64 and function is not scipy.special.erf else np.float64
    precise = function(*(operand.astype(wider) for operand in operands))
    if function is scipy.special.expit:
        precise[native == 0] = 0  # SciPy's formula overflows before the subnormals end.
    expected = precise.astype(native.dtype)
    assert actual.dtype == expected.dtype

    finite, number = np.isfinite(expected), ~np.isnan(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite])
    np.testing.assert_array_equal(np.signbit(actual[number]), np.signbit(expected[number]))
    np.testing.assert_array_equal(actual[precise == 0], 0)
    scale = np.minimum(np.maximum(abs(expected), least_scale), np.finfo(actual.dtype).max / 1.5)
    error = np.where(finite, abs(actual - precise) / np.spacing(scale), 0)
    worst = error.argmax()
    assert error[worst] <= ALLOWED_ULP, f"at {[operand[worst] for operand in operands]}"


@each(*UNARY)
def test_unary_accuracy(function: np.ufunc, dtype: type) -> None:
    assert_accurate(function, samples(dtype))


@each(np.arctan2, np.hypot, np.power)
def test_binary_accuracy(function: np.ufunc, dtype: type) -> None:
    assert_accurate(function, *sample_pairs(dtype))


def test_logaddexp_accuracy(dtype: type) -> None:
    # As in NumPy, the larger operand is added to a term of up to log(2), and the two may cancel.
    assert_accurate(np.logaddexp, *sample_pairs(dtype), least_scale=1)


def test_power_accuracy_up_to_overflow_and_underflow(dtype: type) -> None:
    base = samples(dtype)
    reach = np.random.default_rng(1).uniform(-1.2, 1.05, base.size) * np.log(np.finfo(dtype).max)
    exponent = (reach / np.log(abs(base))).astype(dtype)
    assert_accurate(np.power, base, np.where(base < 0, np.round(exponent), exponent))


def test_constant_power_accuracy(dtype: type) -> None:
    for exponent in (3, 4, 7, 64, -2, -3, -63, 1.5, -0.5, 20.5, -6.5):
        base = np.concatenate([samples(dtype, count=500), abs(samples(dtype, count=500)) ** (1 / exponent)])
        assert_accurate(np.power, base, np.full_like(base, exponent), run=raising_to(exponent))


def test_remainders_are_exact(dtype: type) -> None:
    a, b = sample_pairs(dtype)
    near_multiples = np.nextafter(b * np.random.default_rng(0).integers(1, 99, b.size).astype(dtype), a)
    for function in (np.fmod, np.remainder, np.floor_divide):
        run = compiled(function)
        for x in (a, near_multiples):
            got, want = run(x, b), function(x, b)
            np.testing.assert_array_equal(got, want)
            np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


def test_frexp_is_exact(dtype: type) -> None:
    x = samples(dtype)
    np.testing.assert_array_equal(compiled(np.frexp)(x), np.frexp(x))


def test_representable_powers_are_exact(dtype: type) -> None:
    info: np.finfo = np.finfo(dtype)
    cases: list[tuple[float, float, float]] = [
        (2, n, 2.0**n) for n in range(info.minexp - info.nmant, info.maxexp)
    ]
    cases += [(root * root, n / 2, root**n) for root in range(1, 200) for n in (1, 3)]
    for number in (-3, 0.75, 1.5, *range(3, 100)):
        powers = {n: Fraction(number) ** n for n in range(-4, 19)}
        cases += [(number, n, float(exact)) for n, exact in powers.items() if float(dtype(exact)) == exact]
    base, exponent, expected = np.array(cases, dtype).T.copy()
    np.testing.assert_array_equal(compiled(np.power)(base, exponent), expected)


def test_whole_logarithms_and_roots_are_exact(dtype: type) -> None:
    whole = np.arange(-37, 39)
    twos = np.ldexp(dtype(1), whole)
    tens: np.ndarray = np.array([float(f"1e{n}") for n in whole], dtype)
    np.testing.assert_array_equal(compiled(np.exp2)(whole.astype(dtype)), twos)
    np.testing.assert_array_equal(compiled(np.log2)(twos), whole)
    np.testing.assert_array_equal(compiled(np.log10)(tens), whole)
    np.testing.assert_array_equal(compiled(np.cbrt)((whole**3).astype(dtype)), whole)


@each(np.tanh, scipy.special.erf, scipy.special.expit)
def test_saturating_functions_reach_one_and_never_pass_it(function: np.ufunc, dtype: type) -> None:
    result = compiled(function)(np.append(np.linspace(0, 50, 20_000), np.inf).astype(dtype))
    assert result.max() == result[-1] == 1


@each(np.exp, np.sin)
def test_result_depends_on_neither_neighbours_nor_width(function: np.ufunc, dtype: type) -> None:
    x = np.random.default_rng(0).permutation(samples(dtype, count=20))
    run = compiled(function)
    np.testing.assert_array_equal(run(x), [run(element) for element in x])
