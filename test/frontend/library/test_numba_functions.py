"""Code that was written for Numba. The oracle is Numba itself."""

import math
import warnings

import numpy as np
import pytest

from oarlock import CompileError, jit
from oracle import check, normal

numba = pytest.importorskip("numba")


@numba.njit(fastmath=True)
def distance(a, b, power=2):
    total = 0
    for k in range(len(a)):
        total += (a[k] - b[k]) ** power
    return math.sqrt(total)


@numba.njit
def distances(points):
    table = np.zeros((len(points), len(points)), dtype=numba.float32)
    for i in numba.prange(len(points)):
        for j in range(i):
            table[i, j] = numba.float32(distance(points[i], points[j]))
    return table, table[-1, 0], [table[k, 0] for k in range(2)]


def test_helpers_compile_and_save(tmp_path):
    def spread(points):
        return distances(points), distance(points[0], b=points[1])

    compiled = check(spread, (normal(5, 3),))
    jit.save(compiled, tmp_path / "spread")
    check(spread, (normal(5, 3, seed=1),), compiled=jit.load(tmp_path / "spread"))


@numba.njit
def promoting(image, x, n):
    total, bright, last = 0, 0, 0
    for pixel in image:
        last = pixel if pixel > n else last
        total += pixel
        bright += (pixel > 100) + (x[0] < 0.1)
    state = last + 200 + n
    for _ in range(5):
        state = state * 6364136223846793005 + 1442695040888963407
    scalars = (
        image[0] * image[1],
        image[0] - 255,
        image[1] << 4,
        x[1] * 0.1,
        x[1] ** 2,
        max(x[0], 0.1),
        ~(n > 0),
    )
    arrays = image + 200, x * 0.1, x * n, x > 0.1, np.where(x > 1, x, 0.1), x * math.exp(x[0])
    return total, bright, state, scalars, arrays, math.log(n - 7.0), np.uint8(n + 300), 1 if n > 3 else 2.5


def test_arithmetic_has_numbas_types():
    check(promoting, (np.uint8([200, 250, 7]), np.float32([0.1, 3]), 7))


def mixed(a, b):
    x, y = a[0], b[1]
    scalars = (
        x + y,
        x - y,
        x * y,
        x / y,
        x // y,
        x % y,
        x**2,
        -(y * 1),
        abs(x),
        x < y,
        x == y,
        min(x, y),
        x + 1,
        y * 0.5,
    )
    arrays = a + b, a - y, x * b, a / b, a // b, a**2, a < y, a + 1, b * 0.5, np.sqrt(b), np.maximum(a, y)
    return scalars, arrays, (a.sum(), a.max(), a.mean(), np.cumsum(a), float(x), int(y), math.floor(y))


@pytest.mark.parametrize("dtypes", ["u1 i1", "f4 i4"])
def test_each_operator_on_mixed_dtypes(dtypes):
    check(numba.njit(mixed), tuple(np.array([100, 7, 90], dtype) for dtype in dtypes.split()))


def test_division_follows_the_error_model():
    def ratio(x, n):
        return x[0] / x[1], 1 / n

    for model in ("python", "numpy"):
        check(numba.njit(ratio, error_model=model), (np.array([1.0, 0]), 2), (np.array([1.0, 2]), 0))


@pytest.mark.parametrize(
    "power",
    [lambda x, n: math.pow(x, n), lambda x, n: x**n, lambda x, n: pow(x, n), lambda x, n: x**-7],
)
def test_a_float_to_an_integer_power_is_numbas_to_the_bit(power):
    helper = numba.njit(power, error_model="numpy")
    compiled = jit.to_static(helper, full_graph=True)
    zeros = (0.0, -1), (-0.0, 3), (1e-200, -2), (0.0, -70_000), (0.0, -1.0), (np.float32(0), -1)
    check(helper, *zeros, (-8.0, 0.5), (math.nan, 0), compiled=compiled)
    for x, n in zip(normal(30), range(-15, 15), strict=True):
        assert compiled(float(x), n) == helper(float(x), n)
        assert compiled(np.float32(x), n) == helper(np.float32(x), n)


def test_a_signature_converts_arguments_and_results():
    @numba.njit(["int32(uint8, float32[:])", "float32(float64, float64[:])"])
    def scaled(n, x):
        return n * x[0]

    check(lambda n, x: (scaled(n, x.astype(np.float32)), scaled(n, x)), (300, np.array([2.7])))


def test_vectorized_functions():
    @numba.vectorize(["float32(float32, int32)", "int64(float64, float64)"])
    def declared(a, b):
        return a * b

    @numba.vectorize
    def lazy(a, b):
        return 0 if a < b else a / b

    def both(x, n):
        return (
            lazy(n, x[0]),
            lazy(n[:0], x[0, 0]),
            declared(x, n),
            declared(x.astype("f4"), n),
            declared(2.5, 3),
        )

    args = normal(2, 3) * 9, np.int32([1, 0, -4])
    (compiled := jit.to_static(both))(*args)  # Before Numba has a loop for `lazy`.
    check(both, args, compiled=compiled)


def test_what_numba_does_in_its_own_way_is_refused():
    def stub(x):
        pass

    for function, cause in [
        (numba.njit(lambda x: x + np.random.rand()), "own generator"),
        (numba.njit(lambda x: stub(x)), "overload"),
        (numba.njit(lambda x: x, locals={"x": numba.float32}), "locals"),
        (lambda x: distance.py_func(x, x), "py_func"),
    ]:
        with pytest.raises(CompileError, match=cause):
            jit.to_static(function)(normal(3))


@pytest.mark.interpreter
def test_numba_runs_what_is_refused():
    @numba.njit
    def drawn(seed):
        np.random.seed(seed)
        return np.random.rand()

    with warnings.catch_warnings(action="ignore"):
        check(drawn, (3,))


def test_ints_wrap_in_arithmetic_and_in_stores():
    @numba.njit
    def wrapping(out, n):
        digest, a, b = 7, 0, 1
        for i in range(n):
            digest = digest * 31 + i
            a, b = b, a + b
        out[0], out[1] = n * 3, -1
        out[2] += 3 * n
        out[3:] = n + 200
        return digest, a, -a - b, np.zeros(n - 98)

    check(wrapping, (np.zeros(5, np.uint8), 100))


def test_jitable_helpers_take_their_callers_rules():
    @numba.extending.register_jitable
    def ratio(x, n=0):
        return (x[0] + x[1]) / n

    @numba.njit(error_model="numpy")
    def drawn(x, rng):
        return ratio(x, 2), ratio(x), rng.random() + rng.normal(), rng.integers(0, 9, 3)

    check(lambda x, rng: (drawn(x, rng), ratio(x, 2)), (np.uint8([200, 100]), np.random.default_rng(0)))
