"""Lowering of the factorisations that `np.linalg` needs."""

from __future__ import annotations

from dataclasses import replace

from numpy.linalg import LinAlgError

from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops import routines
from oarlock_dialect.types import FLOAT64, INT64, real_dtype
from oarlock_transforms.fusion.memory import IndexMap, Strided
from oarlock_transforms.fusion.tensors import Cost, Reader, Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import ONE, ZERO, Index, Node, Poly
from oarlock_transforms.lowering import blocked_algorithms as blocked
from oarlock_transforms.lowering.lapack_calls import (
    LOWER,
    WITH_VECTORS,
    WITHOUT_VECTORS,
    by_columns,
    fill,
    from_zero,
    lapack,
    new_matrix,
    sides_of,
    uniform,
    with_pitch,
)
from oarlock_transforms.lowering.lowering import Lowering, Rule, rule


def _end_to_end(lowering: Lowering, like: Tensor, *parts: Strided) -> Strided:
    """One new vector of all the parts, as the ops of older files give them."""
    counts = [Poly.product(part.shape) for part in parts]
    whole = lowering.host.allocate((sum(counts, ZERO),), like.dtype)
    for k, part in enumerate(parts):
        strides = (ONE, part.shape[0])[: len(part.shape)]
        place = replace(whole, offset=sum(counts[:k], ZERO), shape=part.shape, strides=strides)
        fill(lowering, place, Tensor.in_memory(part).converted(like.dtype))
    return whole


def _square(lowering: Lowering, a: Tensor) -> tuple[Poly, Tensor]:
    """Under a probe the program goes on after a failed check, so the result is square all the same."""
    rows, columns, n = sides_of(lowering, a)
    lowering.host.check(rows.differs(columns), LinAlgError, routines.NOT_SQUARE)
    return n, a.viewed(IndexMap((n, n), lambda index: index))


@rule(routines.solve)
def _solve(lowering: Lowering, a: Tensor, b: Tensor) -> Strided:
    host, (n, a), (rows, _, _) = lowering.host, _square(lowering, a), sides_of(lowering, b)
    host.check(rows.differs(n), ValueError, "solve: Input operand 1 has a mismatch in its core dimension 0")
    matrix, x, swaps = by_columns(lowering, a), by_columns(lowering, b), host.allocate((n,), INT64)
    host.check(blocked.lu(lowering, matrix, swaps).differs(0), LinAlgError, "Singular matrix")
    if not host.is_probe:
        blocked.substitute(lowering, x, *blocked.lu_triangles(matrix), swaps=swaps)
    return x


@rule(routines.cholesky)
def _cholesky(lowering: Lowering, a: Tensor) -> Strided:
    _, a = _square(lowering, a)
    matrix = by_columns(lowering, a)
    failed = blocked.cholesky(lowering, matrix).differs(0)
    lowering.host.check(failed, LinAlgError, "Matrix is not positive definite")
    return matrix


@rule(routines.pivots)
def _pivots(lowering: Lowering, a: Tensor) -> Tensor:
    n, a = _square(lowering, a)
    matrix, swaps = by_columns(lowering, a), lowering.host.allocate((n,), INT64)
    blocked.lu(lowering, matrix, swaps)
    factors, rows = Tensor.in_memory(matrix), Tensor.in_memory(swaps)

    def element(reader: Reader, index: Index) -> Node:
        pivot = reader.at(factors, index * 2)
        stayed = Poly.of(reader.at(rows, index)).same(index[0] + 1)
        return nodes.apply(ew.where, stayed, pivot, nodes.apply(ew.negative, pivot))

    return Tensor((n,), a.dtype, element, Cost.CHEAP, (factors, rows))


@rule(routines.eigenpairs)
def _eigenpairs(lowering: Lowering, a: Tensor, job: int = WITH_VECTORS) -> tuple[Strided, Strided]:
    n, a = _square(lowering, a)
    matrix, values = by_columns(lowering, a), lowering.host.allocate((n,), FLOAT64)
    name = "heevd" if a.dtype.kind == "c" else "syevd"
    failed = lapack(lowering, name, a.dtype, n * n * n, job, LOWER, n, *with_pitch(matrix), values).differs(0)
    lowering.host.check(failed, LinAlgError, "Eigenvalues did not converge")
    return values, matrix


@rule(routines.eigvalsh)
def _eigenvalues(lowering: Lowering, a: Tensor) -> Strided:
    return _eigenpairs(lowering, a, WITHOUT_VECTORS)[0]


@rule(routines.SvdFactors)
def _svd(lowering: Lowering, a: Tensor, vectors: int) -> tuple[Strided, ...]:
    m, n, least = sides_of(lowering, a)
    lefts, rights = ((ZERO, ZERO), (least, least), (m, n))[vectors]
    u, vh = new_matrix(lowering, a, (m, lefts)), new_matrix(lowering, a, (rights, n))
    matrix, values = by_columns(lowering, a), lowering.host.allocate((least,), real_dtype(a.dtype))
    arguments = ord("NSA"[vectors]), m, n, *with_pitch(matrix), values, *with_pitch(u), *with_pitch(vh)
    failed = lapack(lowering, "gesdd", a.dtype, m * n * least, *arguments).differs(0)
    lowering.host.check(failed, LinAlgError, routines.NO_SVD)
    return values, u, vh


@rule(routines.QrFactors)
def _qr(lowering: Lowering, a: Tensor, vectors: int) -> tuple[Strided | Tensor, ...]:
    m, n, least = sides_of(lowering, a)
    factors, q = by_columns(lowering, a), new_matrix(lowering, a, (m, (ZERO, least, m)[vectors]))
    scales, work = lowering.host.allocate((least,), a.dtype), m * m * least

    def factorise(name: str, *order: Strided) -> Poly:
        status = lapack(lowering, name, a.dtype, work, m, n, *with_pitch(factors), *order, scales)
        if vectors:
            fill(lowering, q, Tensor.in_memory(replace(factors, shape=(m, least))))
            name = "ungqr" if a.dtype.kind == "c" else "orgqr"
            lapack(lowering, name, a.dtype, work, *q.shape, least, *with_pitch(q), scales)
        return status

    if lowering.instruction.op is routines.pivoted_qr_factors:
        order = lowering.scheduler.copied(uniform((n,), 0, INT64))  # No column is held in front.
        factorise("geqp3", order)
        return factors, q, from_zero(order)
    blocked.qr(lowering, factors, q, lambda: factorise("geqrf"))
    return factors, q


def _solved_sides(lowering: Lowering, a: Tensor, b: Tensor, rcond: Tensor) -> tuple[Strided, Strided]:
    """The singular values, and the matrix that LAPACK leaves in place of `b`."""
    (m, n, least), (rows, count, _) = sides_of(lowering, a), sides_of(lowering, b)
    lowering.host.check(rows.differs(m), LinAlgError, "Incompatible dimensions")
    # Under a probe the program goes on after a failed check, so `b` must fit all the same. LAPACK needs a column.
    shape = nodes.at_least(nodes.at_least(m, n), rows), nodes.at_least(count, 1)
    sides = new_matrix(lowering, a, shape)
    fill(lowering, sides, uniform(shape, 0, a.dtype))
    fill(lowering, sides, b)
    matrix, values = by_columns(lowering, a), lowering.host.allocate((least,), real_dtype(a.dtype))
    cutoff, rank = lowering.scheduler.scalar(rcond.converted(values.dtype)), lowering.host.allocate((), INT64)
    arguments = m, n, shape[1], *with_pitch(matrix), *with_pitch(sides), values, cutoff, rank
    failed = lapack(lowering, "gelsd", a.dtype, m * n * least, *arguments).differs(0)
    lowering.host.check(failed, LinAlgError, routines.NO_SVD)
    return values, sides


@rule(routines.LeastSquaresFit)
def _least_squares(lowering: Lowering, a: Tensor, b: Tensor, rcond: Tensor) -> tuple[Strided, ...]:
    (values, sides), (m, n), count = _solved_sides(lowering, a, b, rcond), a.shape, b.shape[1]
    return (
        values,
        replace(sides, shape=(n, count)),
        replace(sides, offset=n, shape=(m - values.shape[0], count)),
    )


# The ops of older files, which have one result.


@rule(routines.eigh)
def _packed_eigenpairs(lowering: Lowering, a: Tensor) -> Strided:
    values, vectors = _eigenpairs(lowering, a)
    (n,) = values.shape
    return Strided.packed(_end_to_end(lowering, a, vectors, values).memory, (n + 1, n))


@rule(routines.Packed)
def _packed_factors(lowering: Lowering, a: Tensor, *others: Tensor, **attributes: int) -> Strided:
    factorise: Rule = {"svd": _svd, "qr": _qr, "least_squares": _solved_sides}[lowering.instruction.op.name]
    return _end_to_end(lowering, a, *factorise(lowering, a, *others, **attributes))
