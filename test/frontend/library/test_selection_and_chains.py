"""Partitions and the statistics that use them, the order of chained products, and NumPy's eigenvalues."""

import numpy as np
import pytest

import oarlock
from oarlock.frontend.library.linalg.contraction_order import orders
from oarlock.static import InputSpec
from oracle import check, normal


def check_open(function, *calls):
    specs = [InputSpec([None] * x.ndim, x.dtype) if isinstance(x, np.ndarray) else None for x in calls[0]]
    return check(
        function, *calls, compiled=oarlock.jit.to_static(function, input_spec=specs, full_graph=True)
    )


def test_partitions_have_numpys_order():
    def partitions(x, k):
        try:
            x[0].partition(k)
            return np.partition(x, k, 0), np.argpartition(x, [k, -1], axis=None), x.argpartition(k)
        except ValueError:
            return None

    spoilt = np.where(normal(40, 700) > 2, np.nan, normal(40, 700).round(1))
    check_open(
        partitions, *[(x, k) for x in (normal(5, 4), spoilt, normal(3, 0)) for k in (0, 3, -2, 39, 40)]
    )


def test_a_median_or_one_quantile_of_many_samples_is_selected():
    def statistics(x, q):
        return (
            np.median(x, 1),
            np.quantile(x, q),
            np.percentile(x.astype(np.int16), 100 * q, 1, method="nearest"),
        )

    calls = [(normal(2, n) * 99, q) for n in (5, 1025, 3000) for q in (0.0, 0.25, 0.9999, 1.0)]
    check_open(statistics, *calls)
    check_open(
        lambda x: np.median(x),
        *[(np.where(normal(2000) > bound, np.nan, normal(2000)),) for bound in (2, -1, 9)],
    )


def chosen(subscripts, is_chain=False, **sizes):
    given, output = subscripts.split("->")
    inputs, known = tuple(map(tuple, given.split(","))), {x: sizes.get(x) for x in given if x != ","}
    return [order for order, _ in orders(inputs, tuple(output), known, is_chain)]


def test_the_order_of_products_follows_the_sizes():
    assert chosen("ij,jk,kl->il", i=9, j=9, k=9, l=9) == [((0, 1), 2)]
    assert chosen("ij,jk,kl->il", i=99, j=99, k=99, l=2) == [(0, (1, 2))]
    assert chosen("ij,kl,jk->il", i=2, j=9, k=9, l=9) == [((0, 2), 1)]
    assert chosen("ij,jk,k->i") == [(0, (1, 2))]
    assert chosen("ij,jk,kl->il", True) == [((0, 1), 2), (0, (1, 2))]


def test_every_order_gives_numpys_result():
    def chains(a, b, c):
        return (
            np.einsum("ij,kl,jk->li", a, c, b),
            np.linalg.multi_dot([a, b, c]),
            np.linalg.multi_dot([a[0], b, c, c[0]]),
        )

    sizes = (2, 30, 30, 30), (30, 30, 30, 2), (30, 2, 2, 30), (3, 0, 2, 2)
    calls = [(normal(i, j), normal(j, k), normal(k, m)) for i, j, k, m in sizes]
    check_open(chains, *calls, (normal(2, 3), normal(1, 4), normal(4, 2)))
    a, t = normal(4, 3), normal(4, 4, 4, 4)
    check(lambda a, t: np.einsum("pi,qj,pqrs,rk,sl->ijkl", a, a, t, a, a, optimize="optimal"), (a, t))


@pytest.mark.parametrize(
    "product",
    [
        lambda m, x: np.linalg.multi_dot([m, m, x]),
        lambda m, x: np.linalg.multi_dot([x, m, m]),
        lambda m, x: np.einsum("ij,jk,kl", m, m, x, optimize=True),
        lambda m, x: np.einsum("ij,jk->k", m, x, optimize=True),
    ],
)
def test_products_that_numpy_may_do_in_a_narrower_dtype_are_refused(product):
    with pytest.raises(oarlock.CompileError, match="narrower dtype"):
        oarlock.jit.to_static(product, full_graph=True)(normal(4, 4) > 0, normal(4, 4))


def test_products_of_mixed_dtypes_that_no_order_changes():
    def products(m, x):
        return (
            np.einsum("ij,jk,k", m, m, x[0]),
            np.einsum("ij,jk,k", m, m, m[0], optimize=True),
            np.einsum("ij,jk,k", x, m, x[0], optimize=True),
            np.linalg.multi_dot([x, m, x[0]]),
        )

    arguments = (normal(4, 4) * 50).astype(np.int8), normal(4, 4)
    check(products, arguments, compiled=oarlock.jit.to_static(products, full_graph=True))


def test_the_dtype_of_eigenvalues_follows_the_data_where_numpys_does():
    def spectrum(a):
        values, vectors = np.linalg.eig(a)
        return np.linalg.eig(a.astype(np.float32)[None]), vectors * values, np.abs(np.linalg.eigvals(a)).sum()

    a = normal(4, 4)
    check_open(spectrum, *[(x,) for x in (a, a + a.T, a[:1, :1], a[:0, :0], a[:3], a * np.inf)])


def test_condition_numbers():
    def conditions(a):
        return [np.linalg.cond(a, p) for p in (None, -2, "fro", -np.inf)], np.linalg.cond(a[0] * 1j, 1)

    check_open(
        conditions, *[(x,) for x in (normal(2, 3, 3), np.zeros((1, 2, 2)), normal(2, 2, 3), normal(1, 0, 0))]
    )


def test_a_product_in_another_dtype():
    def products(a, b, out):
        return (
            np.matmul(a, b, dtype=np.int32),
            np.matmul(a, b, out, dtype=np.int16),
            np.matmul(out.T, out, dtype="f4"),
        )

    check(products, (np.full((3, 70), 100, "i1"), np.full((70, 2), -90, "i1"), np.zeros((3, 2))))
    with pytest.raises(TypeError, match="Cannot cast"):
        oarlock.jit.to_static(lambda a: np.matmul(a, a, dtype=int))(normal(2, 2))
