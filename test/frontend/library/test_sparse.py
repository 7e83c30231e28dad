"""SciPy's CSR and CSC arrays and matrices."""

import os
import subprocess
import sys
import types

import numpy as np
import pytest
import scipy.sparse as sp

import oarlock
from oracle import assert_same, check, normal

KINDS = [sp.csr_array, sp.csc_array, sp.csr_matrix, sp.csc_matrix]


def strict(function):
    return oarlock.jit.to_static(function, full_graph=True)


def untidy(kind, shape, count, dtype=np.float64, index=np.int32, seed=0):
    """Its lines are unsorted, and have duplicates."""
    random, (lines, length) = np.random.default_rng(seed), shape[:: 1 if "csr" in kind.__name__ else -1]
    indptr = np.sort([0, *random.integers(0, count + 1, max(lines - 1, 0)), count][: lines + 1])
    data = random.integers(-3, 4, count) * (1 + 2j if np.dtype(dtype).kind == "c" else 1)
    matrix = kind((data.astype(dtype), random.integers(0, max(length, 1), count), indptr), shape=shape)
    matrix.indices, matrix.indptr = matrix.indices.astype(index), matrix.indptr.astype(index)
    return matrix


def plain(value):
    if isinstance(value, tuple | list):
        return [*map(plain, value)]
    if sp.issparse(value):
        return type(value), value.shape, value.data, value.indices, value.indptr
    return value


def agree(function, *calls, compiled=None):
    compiled = compiled or strict(function)
    for call in calls:
        ours, theirs = ([x.copy() if hasattr(x, "copy") else x for x in call] for _ in range(2))
        for copy, original in zip(ours + theirs, call * 2, strict=True):
            if sp.issparse(original):  # A copy may have narrower indices.
                copy.indices, copy.indptr = original.indices.copy(), original.indptr.copy()
        assert_same(plain([compiled(*ours), ours]), plain([function(*theirs), theirs]))
    return compiled


def refusal(function, *args):
    with pytest.raises(oarlock.CompileError) as raised:
        strict(function)(*args)
    return str(raised.value)


def products(a, x, y):
    return a @ x[:, 0], a.dot(x), y[0] @ a, y @ a, a.T @ y[0]


@pytest.mark.parametrize(
    "kind, index, stored, dense",
    [
        (sp.csr_array, "i4", "f8", "f8"),
        (sp.csc_matrix, "i8", "i1", "f4"),
        (sp.csc_array, "i4", "c16", "f8"),
        (sp.csr_matrix, "i4", "?", "?"),
    ],
)
def test_products_from_either_side(kind, index, stored, dense, tmp_path):
    def call(rows, columns, count, width):
        x, y = (np.round(normal(*shape) * 2).astype(dense) for shape in ((columns, width), (width, rows)))
        return untidy(kind, (rows, columns), count, stored, index), x, y

    compiled = strict(products)
    compiled._sizes = None  # One build then serves each signature.
    sizes = [
        (3, 4, 5, 2),
        (40, 30, 900, 63),
        (0, 5, 0, 1),
        (6, 1, 0, 3),
        (700, 5000, 40_000, 3),
        (90, 50, 130_000, 1),
    ]
    agree(products, *(call(*size) for size in sizes), compiled=compiled)


def test_a_banded_matrix_scatters_into_windows():
    n = 30_000
    band = sp.diags_array([1.0, -2.0, 1.0, 3.0], offsets=[-1, 0, 1, 9000], shape=(n, n + 7), format="csc")
    agree(lambda a, x: (a @ x, a @ x[:, 0]), (band, normal(n + 7, 3)))


def test_the_thread_count_changes_no_bit(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import zlib, numpy as np, scipy.sparse as sp, oarlock\n"
        "both = oarlock.jit.to_static(lambda a, x: (a @ x, x @ a), full_graph=True)\n"
        "a = sp.csr_array(np.random.default_rng(0).standard_normal((500, 500)))\n"
        "print([zlib.crc32(y) for y in both(a, np.sin(np.arange(500.0)))])\n"
    )
    printed = {
        subprocess.check_output([sys.executable, script], env=os.environ | {"OARLOCK_NUM_THREADS": count})
        for count in "13"
    }
    assert len(printed) == 1


@pytest.mark.parametrize("kind", [sp.csr_array, sp.csc_matrix])
def test_what_a_matrix_tells_and_gives(kind):
    def described(a, k):
        facts = a.shape, a.ndim, a.nnz, a.size, a.dtype, a.format, sp.issparse(a), sp.isspmatrix(a)
        reduced = a.sum(axis=0), a.sum(-1), a.mean(1), a.mean(), a.diagonal(k), a.trace()
        made = a.T, 2 * a, a * np.float32(0.5), -a.transpose(copy=True), a.toarray(), a.todense()
        return facts, reduced, made, np.asarray(a.sum(1)).ravel(), isinstance(a, sp.csr_array), a

    agree(described, *[(untidy(kind, (5, 7), 20, "i2"), k) for k in (0, 3, -2, 7, -9)])


def test_the_matrix_classes_multiply_with_a_star():
    def stars(a, x):
        return a * x, x * a, a * [1.0, 2.0, 3.0], a / 4, a.sum(1).A1, np.array(a.sum(0).flatten())[0]

    a = untidy(sp.csr_matrix, (3, 3), 5)
    agree(stars, (a, normal(3, 3)))
    assert "np.matrix" in refusal(lambda a: np.sqrt(a.sum(1)), a)
    assert "elementwise" in refusal(lambda a, x: a * x, sp.csr_array(a), normal(3))


def test_the_parts_can_be_written():
    def normalised(a, x):
        turned, before = a.T, a @ x
        for row in range(a.shape[0]):
            a.data[a.indptr[row] : a.indptr[row + 1]] += row
        a.data *= 2
        a /= 4
        a.indices[0] = 1
        scaled = a.copy()
        scaled.data = np.abs(scaled.data)
        return before, a @ x, x @ turned, scaled

    def replaced(a):
        a.data = a.data * 2

    agree(normalised, (a := untidy(sp.csr_array, (4, 6), 15), normal(6)))
    assert "cannot be replaced" in refusal(replaced, a)


def test_the_sum_of_all_entries_needs_a_matrix_that_scipy_would_not_change():
    compiled = agree(lambda a: a.sum(), (sp.csr_array(normal(3, 4)),))
    with pytest.raises(oarlock.CompileError, match="sum_duplicates"):
        compiled(untidy(sp.csr_array, (3, 4), 12))


def test_the_sum_of_a_matrix_that_is_made_here_merges_its_duplicates():
    def totals(a):
        doubled = 2 * a
        return doubled.sum(), doubled

    agree(totals, *[(untidy(sp.csc_matrix, (3, 4), count, "i1"),) for count in (12, 1, 0)])


def test_a_sparse_class_in_an_input_spec_leaves_the_shape_open(tmp_path):
    spec = [sp.csr_array, oarlock.static.InputSpec([None], "f8")]
    oarlock.jit.save(lambda a, x: a @ x + a.sum(), tmp_path / "product", spec)
    calls = [(sp.csr_array(normal(m, n)), normal(n)) for m, n in ((3, 4), (1, 7))]
    agree(lambda a, x: a @ x + a.sum(), *calls, compiled=oarlock.jit.load(tmp_path / "product"))


def test_misfitting_operands_raise_as_in_scipy():
    def product(a, x):
        try:
            return a @ x
        except ValueError:
            return x @ a

    a = untidy(sp.csr_array, (3, 4), 6)
    check(product, *[lambda x=x: (a, x) for x in (normal(4), normal(3), normal(5), normal(4, 2, 2), 2.0)])


@pytest.mark.parametrize(
    "use",
    [
        lambda a, x: a @ x,
        lambda a, x: x @ a,
        lambda a, x: a.diagonal(),
        lambda a, x: a.toarray(),
        lambda a, x: a.T,
    ],
)
def test_malformed_indices_raise(use):
    compiled, random = strict(use), np.random.default_rng(0)
    for _ in range(60):
        a = untidy(sp.csr_array, (50, 50), 70_000)
        part = getattr(a, name := ("indices", "indptr")[random.integers(2)])
        part[random.integers(len(part))] = random.choice(
            [-1, -(2**31), 2**31 - 1, 50 if name == "indices" else 70_001]
        )
        with pytest.raises(ValueError, match=r"not valid|index pointer|fewer than nnz"):
            compiled(a, np.ones(50))
    a = untidy(sp.csr_array, (50, 50), 9)
    a.indptr = a.indptr[:-1]
    with pytest.raises(ValueError, match=r"not valid|index pointer"):
        compiled(a, np.ones(50))


def test_another_number_of_entries_is_not_traced_again():
    calls = [(untidy(sp.csr_array, (5, 5), count), normal(5)) for count in range(3, 12)]
    compiled = agree(lambda a, x: a @ x, *calls)
    assert len(compiled.signatures) == 1 and compiled.plan_count <= 3


def test_captures_and_attributes_are_read_on_every_call_and_saved(tmp_path):
    held = types.SimpleNamespace(a=untidy(sp.csc_matrix, (4, 4), 9))

    def step(b, x):
        for _ in range(3):
            x = held.a @ x + b.T @ x
        return x, b, 2 * b

    compiled = agree(step, (untidy(sp.csr_array, (4, 4), 7), normal(4)))
    held.a = untidy(sp.csc_matrix, (4, 4), 5, seed=1)
    agree(step, call := (untidy(sp.csr_array, (4, 4), 11), normal(4)), compiled=compiled)
    oarlock.jit.save(compiled, tmp_path / "step")
    loaded = agree(step, call, compiled=oarlock.jit.load(tmp_path / "step"))
    assert loaded(*call)[1] is call[0]
    agree(step, call, compiled=strict(lambda b, x: loaded(b, x)))
    with pytest.raises(TypeError):
        loaded(sp.csc_array(call[0]), call[1])


def test_what_is_not_modelled_is_refused():
    a = untidy(sp.csr_array, (3, 3), 4)
    a.label = "mine"
    for function in (
        lambda a: a @ a,
        lambda a: a.label,
        lambda a: np.sum(a),
        lambda a: a.tocsc(),
        lambda a: a[0],
        lambda a: [*a],
        lambda a: 1 in a,
    ):
        assert "fault in Oarlock" not in refusal(function, a)
    assert "1-D" in refusal(lambda a, x: a @ x, sp.csr_array(np.ones(3)), np.ones(3))
