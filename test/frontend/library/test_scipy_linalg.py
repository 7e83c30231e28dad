"""`scipy.linalg` beside SciPy: structures, options, errors, warnings, and sizes that are factorised in blocks."""

import warnings

import numpy as np
import pytest
import scipy
import scipy.linalg as la

import oarlock
import oracle
from oarlock.static import InputSpec
from oracle import check, normal

pytestmark = pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
SCIPY = np.lib.NumpyVersion(scipy.__version__)


@pytest.fixture(autouse=True)
def looser_tolerances(monkeypatch):
    """A solution loses as many digits as its matrix's condition number has."""
    monkeypatch.setattr(oracle, "TOLERANCES", {4: 1e-3, 8: 1e-10})


def matrix(rows, columns, dtype="float64", seed=0):
    parts = normal(2, rows, columns, seed=seed)
    return (parts[0] + 1j * parts[1] if dtype[0] == "c" else parts[0]).astype(dtype)


def dominant(n, dtype="float64"):
    """Well conditioned, as each of its triangles is."""
    return matrix(n, n, dtype) + n * np.eye(n, dtype=dtype) * 2


def definite(n, dtype="float64"):
    return dominant(n, dtype) + dominant(n, dtype).conj().T


def compiled(function, dtype="float64", ranks=(2, 2)):
    specs = [InputSpec([None] * rank, dtype) for rank in ranks]
    return oarlock.jit.to_static(function, input_spec=specs, full_graph=True)


def check_open(function, calls, dtype="float64", ranks=(2, 2)):
    """The first call has sizes that all differ, so that its machine code serves the others."""
    unlike = tuple(np.ones((2 + 2 * k, 3 + 2 * k)[:rank], dtype) for k, rank in enumerate(ranks))
    return check(function, unlike, *calls, compiled=compiled(function, dtype, ranks))


def of_each_structure(n, dtype):
    a, s = dominant(n, dtype), definite(n, dtype)
    return a[::-1].copy(), s, -s, np.tril(a), np.triu(a), np.triu(np.tril(a, 1), -1), np.diag(a.diagonal())


def solution_and_inverse(a, b):
    return la.solve(a, b), la.inv(a)


def test_solve_and_inv_find_the_structure():
    dtype, shapes = "complex128", ((0, 2), (1, 1), (2, 0), (3, 1), (6, 4), (385, 200))
    calls = [(a, matrix(n, count, dtype)) for n, count in shapes for a in of_each_structure(n, dtype)]
    a, b = dominant(4, dtype), matrix(4, 1, dtype)
    singular = [(x * (np.arange(4) != 2), b) for x in of_each_structure(4, dtype)]
    mistakes = (a[:3], b), (a, b[:3]), (a * np.nan, b), (a, b * np.nan), (a[:1, :1], b), (0 * a[:1, :1], b)
    both = check_open(solution_and_inverse, [*calls, *singular, *mistakes], dtype)
    assert not np.triu(both(np.tril(a), b)[1], 1).any()
    if SCIPY >= "1.17.0":
        inverse = both(definite(4, dtype), b)[1]
        assert np.array_equal(np.triu(inverse, 1), np.tril(inverse, -1).conj().T)


KINDS = ("pos", "sym", "her", "upper triangular", "tridiagonal", "diagonal")[: 6 if SCIPY >= "1.15.0" else 3]
INVERSION = {"assume_a": "pos", "lower": True} if SCIPY >= "1.17.0" else {}


def assumed(a, b):
    return [la.solve(a, b, assume_a=kind) for kind in KINDS], la.inv(a, **INVERSION)


def test_an_assumed_structure_hides_the_other_elements():
    a, b = dominant(5, "complex128"), matrix(5, 2, "complex128")
    check(assumed, (a, b), (-a, b), compiled=oarlock.jit.to_static(assumed, full_graph=True))
    check(
        lambda a, b: la.solve(a, b, transposed=True), *[(a, b.real) for a in of_each_structure(5, "float64")]
    )


def test_one_equation_with_an_assumed_structure():
    calls = [(np.array([[x]]), normal(3)) for x in (2 + 1j, -2 + 0j)]
    check(lambda a, b: la.solve(a, b, assume_a="pos"), *calls)
    check(lambda a, b: la.solve(a, b, assume_a="unknown"), calls[0])


@pytest.mark.skipif(SCIPY < "1.15.0", reason="SciPy has no such structure")
def test_a_banded_structure_is_left_to_scipy():
    with pytest.raises(oarlock.CompileError, match="solve_banded"):
        compiled(lambda a, b: la.solve(a, b, assume_a="banded"))(dominant(3), dominant(3))


def ill_conditioned(a, b):
    return la.solve(a, b), la.lu_factor(a * 0)[1]


def test_warnings_come_from_the_users_line_and_survive_saving(tmp_path):
    function = oarlock.jit.to_static(
        ill_conditioned, input_spec=[InputSpec([5, 5], "float64"), InputSpec([5], "float64")]
    )
    oarlock.jit.save(function, tmp_path / "ill")
    loaded = oarlock.jit.load(tmp_path / "ill")
    caller = oarlock.jit.to_static(lambda a, b: loaded(a, b), full_graph=True)
    graded = np.geomspace(1, 1e-18, 5)
    for a in (
        *(x * graded[:, None] * graded for x in of_each_structure(5, "float64")),
        dominant(5),
        la.hilbert(5),
    ):
        seen = []
        for run in (ill_conditioned, function, loaded, caller):
            with warnings.catch_warnings(record=True, action="always") as caught:
                run(a, np.ones(len(a)))
            seen.append([(x.category, str(x.message)[:15], x.filename.rpartition("/")[2]) for x in caught])
            assert run is not function or caught[0].lineno == ill_conditioned.__code__.co_firstlineno + 1
        assert [x[:2] for x in seen[0]] == [x[:2] for x in seen[1]] and seen[1] == seen[2] == seen[3]
    with warnings.catch_warnings(action="error"), pytest.raises(la.LinAlgWarning):
        function(np.diag(graded), graded)


def test_a_warning_that_a_filter_makes_an_error_is_caught_or_keeps_the_changes_so_far():
    def careful(a, log):
        try:
            log.append(la.solve(a, a[0])[0])
        except la.LinAlgWarning:
            log.append(-1.0)
        log.append(la.inv(a)[0, 0])

    with warnings.catch_warnings(action="error", category=la.LinAlgWarning):
        calls = (np.diag([1, 1e-20]), []), (np.eye(2), [])
        check(careful, *calls, compiled=oarlock.jit.to_static(careful, full_graph=True))


def by_cholesky(a, b):
    try:
        return la.cholesky(a), la.cho_factor(a, lower=True), la.cho_solve(la.cho_factor(a), b)
    except la.LinAlgError:
        return None


def test_a_failure_names_the_first_bad_minor_in_any_block():
    with pytest.raises(la.LinAlgError, match=r"^201-th leading minor"):
        oarlock.jit.to_static(lambda a: la.cholesky(a))(np.diag(200.0 - np.arange(400)))


def by_lu(a, b):
    factors = la.lu_factor(a)
    return factors, la.det(a / len(a)), [la.lu_solve(factors, b, trans) for trans in (0, 2)]


def by_substitution(a, b):
    return (
        la.solve_triangular(a, b),
        la.solve_triangular(a.T, b, "C", lower=True),
        la.solve_triangular(a[::-1, ::-1] / 999, b, 1, unit_diagonal=True, check_finite=False),
    )


@pytest.mark.parametrize(
    ("function", "dtype"), [(by_cholesky, "float64"), (by_lu, "complex128"), (by_substitution, "float32")]
)
def test_factors_and_their_solutions(function, dtype):
    calls = [
        (dominant(n, dtype), matrix(n, count, dtype)) for n, count in ((0, 1), (1, 3), (5, 1), (385, 99))
    ]
    spoilt = dominant(385, dtype) * (np.arange(385) != 200)
    swapped = dominant(385, dtype)[np.random.default_rng(0).permutation(385)]
    calls += [(swapped if function is by_lu else spoilt, calls[-1][1]), (calls[2][0], calls[1][1])]
    check_open(function, calls, dtype)


def rectangular(a, b):
    factors = la.lu(a), la.lu(a, permute_l=True), la.lu(a, p_indices=True)[0]
    return factors, la.qr(a), la.qr(a, mode="economic", pivoting=True), la.qr(a, mode="r")


def singular_values(a, b):
    return la.svd(a), la.pinv(a, return_rank=True), la.null_space(a), la.lstsq(a, b[:, 0]) if a.size else 0


@pytest.mark.parametrize(("function", "dtype"), [(rectangular, "complex64"), (singular_values, "float32")])
def test_rectangular_matrices(function, dtype):
    shapes = (5, 3), (3, 5), (4, 4), (1, 1), (3, 0), (0, 3)
    check_open(function, [(matrix(m, n, dtype), matrix(m, 2, dtype)) for m, n in shapes], dtype)


def test_tall_matrices_are_factorised_in_blocks():
    def factors(a):
        return la.qr(a), la.qr(a, mode="economic"), la.lu_factor(a)

    check_open(
        factors,
        [(matrix(m, n, "complex128"),) for m, n in ((500, 385), (384, 384), (330, 340))],
        "complex128",
        (2,),
    )


def test_unchecked_nans_spread():
    def unchecked(a, b):
        return la.solve(a, b, check_finite=False), la.cholesky(a, check_finite=False)[-1, -1]

    for n in (3, 330):
        (a := definite(n))[0, 1] = np.nan
        assert all(np.isnan(x).any() for x in oarlock.jit.to_static(unchecked)(a, normal(n)))


def test_least_squares_of_low_rank():
    a = normal(6, 3)[:, [0, 1, 2, 1]]
    check(
        lambda a, b: (la.lstsq(a, b, 1e-9), la.pinv(a, atol=1e-9)),
        (a, normal(6, 2)),
        (normal(6, 4), normal(6, 2)),
    )


def test_a_cutoff_is_refused_for_a_driver_that_reads_it_otherwise():
    with pytest.raises(oarlock.CompileError, match="gelss"):
        compiled(lambda a, b: la.lstsq(a, b, 0.0, lapack_driver="gelss"))(dominant(3), dominant(3))


def banded(ab, b):
    return la.solve_banded((1, 1), ab[1:], b), la.solve_banded([2, 1], ab[[1, 2, 3, 0]], b[:, 0])


def test_banded_systems():
    calls = [(normal(4, n) + 9 * np.eye(4, 1, -2), normal(n, 3)) for n in (1, 2, 7, 0)]
    check_open(banded, [*calls, (np.zeros((4, 5)), normal(5, 1)), (normal(4, 5), normal(4, 1))])


def hermitian(a, b):
    return (
        la.eigh(a),
        la.eigh(a, b, lower=False),
        la.eigh(a, b, type=2, subset_by_index=[0, 1]),
        la.eigh(a, subset_by_value=(0, np.inf)),
        la.eigvalsh(a, driver="evd", check_finite=False),
    )


def general(a, b):
    return la.eig(a, left=True), la.eig(a, b), la.eigvals(a, b * (np.arange(len(b)) > 0)), la.eigvals(a)


@pytest.mark.parametrize(
    ("function", "dtype"),
    [(hermitian, "float64"), (hermitian, "complex64"), (general, "float64"), (general, "complex64")],
)
def test_eigenvectors_have_scipys_signs_and_dtypes(function, dtype):
    calls = [(matrix(n, n, dtype), definite(n, dtype)) for n in (5, 2, 1, 0)]
    a, b = calls[0]
    check_open(function, [*calls, (np.triu(a), np.triu(b)), (a, -b), (a * np.nan, b), (a, b[1:, 1:])], dtype)


def test_a_generalised_problem_that_overflows_stays_in_its_memory():
    """SciPy is no oracle here: LAPACK writes past the eigenvectors that it has allocated."""
    lowest = compiled(lambda a, b: la.eigh(a, b, subset_by_index=[0, 1]))
    for n in range(3, 60):
        with pytest.raises(la.LinAlgError):
            lowest(normal(n, n) * 1e300, np.eye(n) * 1e-300)


def test_exponentials():
    a = normal(5, 5)
    matrices = [a * scale for scale in (0, 1e-9, 0.1, 0.7, 3, 30, np.nan)]
    matrices += [
        np.triu(a) * 40,
        np.tril(a),
        np.diag([-np.inf, 1]),
        np.array([[1, 1e9], [0, -1.0]]),
        a[:2],
        a[:0, :0],
    ]
    check_open(lambda a: la.expm(a), [(x,) for x in matrices], ranks=(2,))
    check(lambda a: (la.expm(-1j * a), la.det(a.astype(float))), (normal(2, 3, 3, dtype=np.float32),))


def test_norms_have_scipys_types_and_range():
    calls = [
        (normal(3, 4), normal(n) * scale)
        for n, scale in ((5, 1), (5, 1e200), (5, 1e-200), (0, 1), (2, np.inf))
    ]
    norms = check_open(lambda a, v: (la.norm(v), la.norm(a, 1), la.norm(a[:, ::2], 1)), calls, ranks=(2, 1))
    assert norms(normal(1, 1), np.array([3e-200, 4e-200]))[0] == pytest.approx(5e-200, abs=0)


def test_overwriting_gives_the_result_in_the_operand():
    def overwritten(a, b, c):
        la.solve_triangular(a, b, overwrite_b=True)
        return la.solve(a, c, overwrite_b=True), la.cholesky(a.T, overwrite_a=True)

    check(overwritten, (definite(3), normal(3), normal(3, 2)))


def test_a_read_only_operand_is_not_overwritten():
    a, b = dominant(3), normal(3)
    b.flags.writeable = False
    solve = oarlock.jit.to_static(lambda a, b: la.solve_triangular(a, b, overwrite_b=True), full_graph=True)
    oracle.assert_same((solve(a, b), b), (la.solve_triangular(a, b), normal(3)))


def test_a_write_that_could_tell_the_order_in_memory_is_refused():
    def flattened(a):
        factor = la.cholesky(a)
        factor.reshape(-1)[1] = 7
        return factor

    with pytest.raises(oarlock.CompileError, match="order"):
        oarlock.jit.to_static(flattened, full_graph=True)(definite(3))


def test_pivots_out_of_range_raise():
    solve = oarlock.jit.to_static(lambda a, swaps: la.lu_solve((a, swaps), a[0]), full_graph=True)
    for swap in (-1, 2):
        with pytest.raises(ValueError, match="out of range"):
            solve(np.eye(2), np.array([0, swap]))
