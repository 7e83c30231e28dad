"""Calls in which NumPy does something that its samples, in `test/samples`, seldom meet."""

import math

import numpy as np
import pytest

import oarlock
from oracle import check
from samples.sample import Sample, operand

pytestmark = pytest.mark.filterwarnings("ignore")


def run(code, folder, dtype="f8", wrap=np.asarray):
    sample, random = Sample(code), np.random.default_rng(0)
    values = [2 if x == "k" else wrap(operand(x, 3, 4, dtype, random)) for x in sample.letters]
    check(sample.function(folder), tuple(values))


@pytest.mark.parametrize(
    ("dtype", "code"),
    [
        ("i1", "np.concatenate((v, k), None), np.union1d(v, k)"),
        ("u8", "np.concatenate((v, i), dtype=np.int64)"),
        ("i1", "np.array([i[0] + 300], v.dtype)"),
        ("i1", "np.array(range(100 * k, 101 * k), v.dtype)"),
        ("f8", "np.array(range(k, k))"),
        ("u1", "np.gradient(v, np.uint8(k)), np.triu(x, np.uint8(1)), np.var(x, ddof=np.uint8(20))"),
        ("u1", "np.arange(-k, 3, dtype=v.dtype)"),
        ("f8", "np.arange(0, k, np.inf), np.signbit(np.arange(k * -0.0, 2)), np.full((2, 4), x[None, :1])"),
        ("f4", "np.mgrid[0 : abs(v[0]) + 1, 0:k]"),
        ("f8", "items = [k]; items += v; items"),
        ("f8", "np.signbit(np.dot(abs(v[:1]) * -0.0, abs(w[:1])))"),
        ("f8", "np.add(v, w, where=b, out=None).shape"),
        ("f8", "np.add(v, 1, w, where=b[:1]); w"),
        ("i8", "np.power(x, y, x, where=y > 0)"),
        ("i8", "np.max(x, 0, np.zeros(4), initial=99.5)"),
        ("f8", "np.matmul(x[:1], s, y)"),
        ("f8", "np.cov(x.T, y[:1], rowvar=False)"),
        ("f8", "np.searchsorted(v, w, sorter=i * 0 - 1)"),
        ("f8", "np.fill_diagonal(s, s[::-1, 0])"),
        ("f8", "x.fill(v)"),
        ("u1", "x.flat[k] = -1.5; x"),
        ("f8", "x.flat[k] = v; x"),
        ("f8", "np.squeeze(v[0]), np.transpose(k), np.size(z, (0, 1)), np.argwhere(x).ravel('F')"),
        ("u8", "np.where(b, x, 2**63), x + 2**63, x.astype(np.uint8) < 2**63"),
        ("c16", "complex(v[0], k), complex(k, v[1])"),
        ("c8", "np.std(np.broadcast_to(z[..., None], (2, 3, 4, 7)), -1)"),
    ],
)
def test_matches_numpy(dtype, code, tmp_path):
    run(code, tmp_path, dtype)


def test_a_huge_constant_does_not_widen_a_narrow_array(tmp_path):
    with pytest.raises(oarlock.CompileError, match="64 bits"):
        run("x + 2**63", tmp_path, "u1")


def test_extend_appends_as_its_generator_runs():
    def distinct(x):
        seen = []
        seen.extend(int(item) for item in x if int(item) not in seen)
        return seen

    check(distinct, (np.array([3, 1, 3, 2, 1]),))


def test_the_library_takes_a_tensor_for_an_array(tmp_path):
    run(
        "np.repeat(v, i % 3), np.histogram(x, np.sort(w)), np.sum(x, 0, out=v)", tmp_path, wrap=oarlock.Tensor
    )


@pytest.mark.parametrize(
    "call",
    [
        "np.cumsum(x.T, 0)",
        "np.pad(x.T, 1)",
        "np.tile(x.T, 1)",
        "v[(i % 2 + b).T]",
        "np.einsum('ij,jk', x.T, x)",
    ],
)
def test_a_result_that_numpy_lays_out_like_an_operand_is_not_taken_for_c_order(call, tmp_path):
    with pytest.raises(oarlock.CompileError, match="another order"):
        run(f"result = {call}; result.ravel()[0] = 1; result", tmp_path)


def test_a_plain_einsum_is_in_c_order(tmp_path):
    run("result = np.einsum('ij,jk', x, s); result.ravel()[0] = 1; result", tmp_path)


def test_at_applies_a_function_once_for_each_mention():
    def both_ways(z):
        nested = np.cos(np.cos(z))
        np.cos.at(z, [0, 1, 1, 0])
        return z, nested

    np.testing.assert_array_equal(*oarlock.jit.to_static(both_ways)(np.array([1 + 5j, 2 - 4j], np.complex64)))


def test_integer_functions_do_not_overflow_before_their_results():
    check(lambda n: (math.comb(n, n // 2), pow(3, n, 2**61 - 1), pow(n, 99, -(2**63) + 25)), (66,), (5,))


def test_scalar_functions():
    def parts(x):
        return math.frexp(x), math.nextafter(x, 0), math.isclose(x, -x, rel_tol=3), math.ldexp(x, 2)

    check(lambda x: math.fsum(x), (np.array([np.nan, np.inf, -np.inf]),), (np.array([np.nan, np.inf, 1]),))
    check(parts, (1.5,), (1.7e308,), (math.inf,))
    check(lambda n: (math.floor(n), pow(int(n), 2, 3)), (np.int64(2**53 + 1),))


@pytest.mark.parametrize("function", [math.gamma, math.lgamma, math.erfc])
def test_special_functions_are_within_4_ulp_of_cpythons(function):
    compiled, random = oarlock.jit.to_static(lambda x: function(x)), np.random.default_rng(0)
    edges = [0.0, -0.0, 1e-310, -1e-30, 171.7, -200.5, 1e308, math.inf, -math.inf, math.nan]
    for x in [*edges, *range(-3, 30)]:
        check(function, (float(x),), compiled=compiled)
    for x in (random.uniform(-1, 1, (3, 500)) * [[3], [30], [170]]).ravel().tolist():
        assert abs(compiled(x) - function(x)) <= 4 * math.ulp(function(x)), x
