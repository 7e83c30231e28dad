"""Ufuncs of other packages, which run through their own inner loops."""

import itertools
import subprocess
import sys
import warnings

import numpy as np
import pytest
import scipy.special as sp
from numpy._core import _operand_flag_tests, _umath_tests

from oarlock import CompileError, LoadError, jit
from oarlock.runtime.linking import ufuncs
from oarlock.static import InputSpec
from oracle import assert_same, check, normal

ALL = {x for module in (sp, sp._ufuncs) for x in vars(module).values() if isinstance(x, np.ufunc)}


def test_every_loop_of_scipy_can_be_named_and_found_again():
    for ufunc in ALL:
        for codes in (x for x in ufunc.types if "g" not in x.lower()):
            loop = ufuncs.loop_name(*([*map(np.dtype, part)] for part in codes.split("->")))
            assert ufuncs._find(ufuncs.name_of(ufunc), loop)[0] is ufunc


def test_loops_are_chosen_as_numpy_does():
    def mixed(x, n, k, a):
        return (
            *(sp.gammaln(x), sp.gammaln(n), sp.gammaln(k), sp.gammaln(a), sp.gamma(True), sp.j0([1, 2.5])),
            *(sp.jv(k, x), sp.jv(a, x), sp.jv(n, x), sp.jv(k, a), sp.jv(k, x + 1j), sp.xlogy(x[0], a)),
            *(sp.eval_legendre(k, x), sp.eval_legendre(n, a), sp.hyp2f1(a, k, 3.5, x / 9)),
            *(sp.erf(x * 1j), sp.erf(n, dtype=np.float64), sp.ndtr(x, dtype="f8"), sp.kv.outer(n, x)),
            sp._ufuncs._binom_pmf(n, 9, 0.3),
        )

    check(mixed, (np.float32([0.5, 1.5, 4]), np.int8([1, 2, 5]), 2, 0.75))


def test_open_sizes_broadcast_or_raise():
    def spread(x, v, w):
        try:
            return sp.beta(x, v), sp.beta(v[::-1], w), sp.betainc(x.T, w[:1], 0.5), sp.airy(x), sp.sici(w)
        except ValueError as error:
            return print(error)

    compiled = jit.to_static(spread, [InputSpec([None] * rank, "float64") for rank in (2, 1, 1)])
    sizes = [(3, 4, 4, 4), (3, 1, 5, 1), (2, 3, 1, 6), (0, 2, 2, 2), (2, 0, 0, 1), (2, 3, 4, 4)]
    calls = [(normal(a, b) ** 2, normal(c) ** 2, normal(d, seed=1) ** 2) for a, b, c, d in sizes]
    check(spread, *calls, compiled=compiled)


def test_out_and_where():
    def into(x, out, pair):
        same = sp.gammaln(x, out[0]) is not None
        sp.gamma(x[::-1], out=x)
        # Only one run of elements is chosen: with more, NumPy 2.1 and SciPy's loops overrun the arrays.
        with_mask = sp.psi(x - 1, out=out[1], where=x != 1)
        sp.fresnel(x, out=(pair[0], pair[1]))
        sp.sici(x[0], pair[0, :1], pair[1, :1])
        return same, with_mask

    with sp.errstate(singular="raise"):
        check(into, (np.array([1.0, 2.5, 3.0]), np.zeros((3, 3)), np.zeros((2, 3), np.float32)))
    check(lambda x, out: sp.gamma(x, out=out), (normal(3), np.zeros(3, int)))
    check(lambda x: sp.j0(x * 1j), (normal(3),))
    check(lambda x: sp.jv(x), (normal(3),))


def test_a_mask_broadcasts():
    x, mask = normal(2, 1), np.array([True, False, True])
    result = jit.to_static(lambda x, out: sp.gamma(x, out=out, where=mask))(x, np.zeros((2, 2, 3)))
    assert_same(result, np.where(mask, sp.gamma(x), np.zeros((2, 2, 3))))


def test_scalars_in_a_loop_raise_in_the_right_iteration():
    def fill(x, out):
        for i in range(len(x)):
            out[i] = 1e308 * x[i] * 10  # The flag of this overflow is not the loop's.
            out[i] = sp.gammaln(x[i]) + sp.ellipj(x[i], 0.5)[1]

    x = np.r_[np.linspace(1, 9, 30_000), 0, 1]  # Long enough that the GIL is released.
    compiled = check(fill, (x, np.zeros_like(x)))
    with sp.errstate(all="raise"), pytest.raises(sp.SpecialFunctionError, match="singularity"):
        compiled(x, out := np.zeros_like(x))
    assert_same(out[:-2], sp.gammaln(x[:-2]) + sp.ellipj(x[:-2], 0.5)[1])
    assert out[-1] == 0


def test_a_large_array_keeps_errors_and_warnings():
    x = np.r_[np.linspace(1, 9, 50_000), 0]
    compiled = check(lambda x: (sp.gammaln(x), sp.xlogy(2, x[::-1])), (x,))
    with sp.errstate(singular="raise"), pytest.raises(sp.SpecialFunctionError):
        compiled(x)
    with sp.errstate(singular="warn"), pytest.warns(sp.SpecialFunctionWarning):
        compiled(x)
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning, match="truncated"):
        jit.to_static(lambda x: sp.kn(x, 1.0))(np.r_[np.ones(50_000), 1.5])


def test_an_error_of_the_loop_reaches_handlers_and_loses_no_change():
    def logged(rows, v, log):
        for row in rows:
            try:
                log.append(float(sp.gammaln(row[0]) + sp.beta(row, v).sum()))
            except Exception as error:
                print(error)
        log.append(float(sp.gamma(v[-1])))

    compiled = jit.to_static(logged, [InputSpec([None, None], "float64"), InputSpec([None], "float64")])
    rows = np.array([[1.5, 2], [0, 1], [3, 4]])
    with sp.errstate(all="raise"):
        check(logged, *[(rows, np.array(v), [0.5]) for v in ([1.0, 2], [1.0, 2, 0])], compiled=compiled)


def test_a_loop_inside_try_runs_once():
    def guarded(x):
        try:
            return sp.gammaln(x)
        finally:
            print("done")

    with sp.errstate(singular="warn"), pytest.warns(sp.SpecialFunctionWarning) as seen:
        jit.to_static(guarded)(np.zeros(1))
    assert len(seen) == 1


def test_a_vast_result_is_not_computed_for_a_handler():
    def guarded(x):
        try:
            return sp.beta(x, x.T).size
        finally:
            print("done")

    with pytest.raises(MemoryError):
        jit.to_static(guarded, [InputSpec([None, 1], "float64")])(np.broadcast_to(1.0, (2**28, 1)))


def test_what_cannot_be_exact_is_refused():
    def catches(x):
        try:
            return sp.gamma(x)
        except sp.SpecialFunctionError:
            return x

    in_python = np.frompyfunc(abs, 1, 1)
    for function, cause in [
        (catches, "cannot tell"),
        (lambda x: in_python(x), "not supported"),
        (lambda x: _umath_tests.inner1d(x, x), "not supported"),
        (lambda x: sp.jv.reduce(x), "not supported"),
    ]:
        with pytest.raises(CompileError, match=cause):
            jit.to_static(function)(normal(3))
    assert ufuncs.position_of(_operand_flag_tests.inplace_add, "int64,int64->") is None


def test_weighted_logsumexp():
    def weighted(x, b):
        return (
            sp.logsumexp(x, 1, b),
            sp.logsumexp(x, 1, b, return_sign=True),
            sp.logsumexp(x, return_sign=True),
        )

    values, weights = [1.0, 800, -np.inf, np.inf, np.nan], [0.0, 2, -2]
    pairs = [np.array(list(itertools.product(x, x))) for x in (values, weights)]
    x, b = np.repeat(pairs[0], len(pairs[1]), 0), np.tile(pairs[1], (len(pairs[0]), 1))
    check(weighted, (x, b), (normal(*x.shape), normal(*x.shape, seed=1) ** 2))


def test_exact_counts():
    def counts(n, k):
        exact = sp.comb(n, k, exact=True), sp.comb(n, k, exact=True, repetition=True), sp.perm(n, k, True)
        return (
            exact,
            sp.factorial(n, exact=True),
            sp.comb(n, k),
            sp.perm(n, k),
            sp.factorial(n),
            sp.factorial(k / 2),
        )

    check(counts, (10, 3), (0, 0), (3, 5), (-1, 2), (4, -1), (1, 2))


LOAD = """
import sys, numpy as np, oarlock
{prepare}
for load in (oarlock.jit.load, oarlock.jit.load_exported):
    try:
        print(load({path!r})(np.array([3.0])))
    except oarlock.LoadError as error:
        print(error)
"""


def test_loading_imports_scipy_or_names_it(tmp_path):
    path, spec = str(tmp_path / "gamma"), [InputSpec([None], "float64")]
    jit.save(lambda x: sp.gamma(x), path, spec)
    jit.export(jit.load(path), path)

    def printed(prepare):
        command = [sys.executable, "-c", LOAD.format(prepare=prepare, path=path)]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert printed("") == "[2.]\n[2.]\n"
    assert printed("sys.modules['scipy'] = None").count("needs the package scipy") == 2


def test_a_file_cannot_name_what_is_not_an_imported_elementwise_loop():
    for name, loop, cause in [
        ("wave.open", "float64->float64", "import `wave`"),
        ("math.sin", "float64->float64", "lacks"),
        ("scipy.special.gamma", "float32->float64", "lacks"),
        ("numpy._core._umath_tests.inner1d", "float64,float64->float64", "not an elementwise"),
    ]:
        with pytest.raises(LoadError, match=cause):
            ufuncs.require(name, loop)
