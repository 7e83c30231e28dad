"""Lowering of LAPACK's routines, whose matrices lie column by column and whose integers have 64 bits."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.linalg import LinAlgError

from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops import routines
from oarlock_dialect.types import FLOAT64, INT64
from oarlock_transforms.fusion.memory import IndexMap, Strided
from oarlock_transforms.fusion.tensors import Cost, Reader, Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import ONE, ZERO, Index, Node, Poly
from oarlock_transforms.lowering.lowering import Lowering, Rule, rule
from oarlock_transforms.lowering.routine_calls import Argument, call_routine

LONGEST_SIDE = 2**31 - 1
"""An empty matrix can have a longer one, and the sizes of its factors would then wrap around."""
COLUMN_MAJOR, NO_WORKSPACE = 102, -1010
LOWER, WITH_VECTORS, WITHOUT_VECTORS = map(ord, "LVN")


def _lapack(lowering: Lowering, name: str, dtype: np.dtype, work: Poly, *arguments: Argument) -> Node:
    """Whether the routine failed."""
    routine = ("z" if dtype.kind == "c" else "d") + name
    return call_routine(
        lowering.host, routine, work, COLUMN_MAJOR, *arguments, out_of_memory=NO_WORKSPACE
    ).differs(0)


def _transposed(shape: Index) -> IndexMap:
    return IndexMap(shape[::-1], lambda index: index[::-1])


def _sides(lowering: Lowering, a: Tensor) -> tuple[Poly, Poly, Poly]:
    """The rows, the columns and the lesser of the two."""
    for side in a.shape:
        too_long = Poly.of(LONGEST_SIDE).below(side)
        lowering.host.check(too_long, MemoryError, "np.linalg takes at most 2**31 - 1 rows or columns")
    return a.shape[0], a.shape[1], nodes.at_most(*a.shape)


def _matrix(lowering: Lowering, like: Tensor, shape: Index) -> Strided:
    """A new matrix that lies column by column."""
    return replace(
        lowering.host.allocate((Poly.product(shape),), like.dtype), shape=shape, strides=(ONE, shape[0])
    )


def _by_columns(lowering: Lowering, a: Tensor) -> Strided:
    matrix = _matrix(lowering, a, a.shape)
    _fill(lowering, matrix, a)
    return matrix


def _end_to_end(lowering: Lowering, like: Tensor, *parts: Strided) -> Strided:
    """One new vector of all the parts, as the ops of older files give them."""
    counts = [Poly.product(part.shape) for part in parts]
    whole = lowering.host.allocate((sum(counts, ZERO),), like.dtype)
    for k, part in enumerate(parts):
        strides = (ONE, part.shape[0])[: len(part.shape)]
        place = replace(whole, offset=sum(counts[:k], ZERO), shape=part.shape, strides=strides)
        _fill(lowering, place, Tensor.in_memory(part).converted(like.dtype))
    return whole


def _fill(lowering: Lowering, matrix: Strided, a: Tensor) -> None:
    """The first rows and columns of `matrix`."""
    view = _transposed(a.shape)
    lowering.scheduler.write(replace(matrix, shape=a.shape).viewed(view), a.viewed(view))


def _with_pitch(matrix: Strided) -> tuple[Strided, Poly]:
    return matrix, nodes.at_least(matrix.shape[0], 1)


def _square(lowering: Lowering, a: Tensor) -> tuple[Poly, Tensor]:
    """Under a probe the program goes on after a failed check, so the result is square all the same."""
    rows, columns, n = _sides(lowering, a)
    lowering.host.check(rows.differs(columns), LinAlgError, routines.NOT_SQUARE)
    return n, a.viewed(IndexMap((n, n), lambda index: index))


@rule(routines.solve)
def _solve(lowering: Lowering, a: Tensor, b: Tensor) -> Strided:
    host, (n, a), (rows, count, _) = lowering.host, _square(lowering, a), _sides(lowering, b)
    host.check(rows.differs(n), ValueError, "solve: Input operand 1 has a mismatch in its core dimension 0")
    matrix, x, swaps = _by_columns(lowering, a), _by_columns(lowering, b), host.allocate((n,), INT64)
    arguments = nodes.at_most(n, rows), count, *_with_pitch(matrix), swaps, *_with_pitch(x)
    host.check(_lapack(lowering, "gesv", a.dtype, n * n * n, *arguments), LinAlgError, "Singular matrix")
    return x


@rule(routines.cholesky)
def _cholesky(lowering: Lowering, a: Tensor) -> Strided:
    n, a = _square(lowering, a)
    matrix = _by_columns(lowering, a)
    failed = _lapack(lowering, "potrf", a.dtype, n * n * n, LOWER, n, *_with_pitch(matrix))
    lowering.host.check(failed, LinAlgError, "Matrix is not positive definite")
    return matrix


@rule(routines.pivots)
def _pivots(lowering: Lowering, a: Tensor) -> Tensor:
    n, a = _square(lowering, a)
    matrix, swaps = _by_columns(lowering, a), lowering.host.allocate((n,), INT64)
    _lapack(lowering, "getrf", a.dtype, n * n * n, n, n, *_with_pitch(matrix), swaps)
    factors, rows = Tensor.in_memory(matrix), Tensor.in_memory(swaps)

    def element(reader: Reader, index: Index) -> Node:
        pivot = reader.at(factors, index * 2)
        stayed = Poly.of(reader.at(rows, index)).same(index[0] + 1)
        return nodes.apply(ew.where, stayed, pivot, nodes.apply(ew.negative, pivot))

    return Tensor((n,), a.dtype, element, Cost.CHEAP, (factors, rows))


@rule(routines.eigenpairs)
def _eigenpairs(lowering: Lowering, a: Tensor, job: int = WITH_VECTORS) -> tuple[Strided, Strided]:
    n, a = _square(lowering, a)
    matrix, values = _by_columns(lowering, a), lowering.host.allocate((n,), FLOAT64)
    name = "heevd" if a.dtype.kind == "c" else "syevd"
    failed = _lapack(lowering, name, a.dtype, n * n * n, job, LOWER, n, *_with_pitch(matrix), values)
    lowering.host.check(failed, LinAlgError, "Eigenvalues did not converge")
    return values, matrix


@rule(routines.eigvalsh)
def _eigenvalues(lowering: Lowering, a: Tensor) -> Strided:
    return _eigenpairs(lowering, a, WITHOUT_VECTORS)[0]


@rule(routines.svd_factors)
def _svd(lowering: Lowering, a: Tensor, vectors: int) -> tuple[Strided, ...]:
    m, n, least = _sides(lowering, a)
    lefts, rights = ((ZERO, ZERO), (least, least), (m, n))[vectors]
    u, vh = _matrix(lowering, a, (m, lefts)), _matrix(lowering, a, (rights, n))
    matrix, values = _by_columns(lowering, a), lowering.host.allocate((least,), FLOAT64)
    arguments = ord("NSA"[vectors]), m, n, *_with_pitch(matrix), values, *_with_pitch(u), *_with_pitch(vh)
    failed = _lapack(lowering, "gesdd", a.dtype, m * n * least, *arguments)
    lowering.host.check(failed, LinAlgError, routines.NO_SVD)
    return values, u, vh


@rule(routines.qr_factors)
def _qr(lowering: Lowering, a: Tensor, vectors: int) -> tuple[Strided, ...]:
    m, n, least = _sides(lowering, a)
    factors, q = _by_columns(lowering, a), _matrix(lowering, a, (m, (ZERO, least, m)[vectors]))
    scales, work = lowering.host.allocate((least,), a.dtype), m * m * least
    _lapack(lowering, "geqrf", a.dtype, work, m, n, *_with_pitch(factors), scales)
    if vectors:
        _fill(lowering, q, Tensor.in_memory(replace(factors, shape=(m, least))))
        name = "ungqr" if a.dtype.kind == "c" else "orgqr"
        _lapack(lowering, name, a.dtype, work, *q.shape, least, *_with_pitch(q), scales)
    return factors, q


def _solved_sides(lowering: Lowering, a: Tensor, b: Tensor, rcond: Tensor) -> tuple[Strided, Strided]:
    """The singular values, and the matrix that LAPACK leaves in place of `b`."""
    (m, n, least), (rows, count, _) = _sides(lowering, a), _sides(lowering, b)
    lowering.host.check(rows.differs(m), LinAlgError, "Incompatible dimensions")
    # Under a probe the program goes on after a failed check, so `b` must fit all the same. LAPACK needs a column.
    shape = nodes.at_least(nodes.at_least(m, n), rows), nodes.at_least(count, 1)
    sides = _matrix(lowering, a, shape)
    _fill(lowering, sides, Tensor(shape, a.dtype, lambda *_: nodes.constant(0, a.dtype)))
    _fill(lowering, sides, b)
    matrix, values = _by_columns(lowering, a), lowering.host.allocate((least,), FLOAT64)
    cutoff, rank = lowering.scheduler.scalar(rcond), lowering.host.allocate((), INT64)
    arguments = m, n, shape[1], *_with_pitch(matrix), *_with_pitch(sides), values, cutoff, rank
    failed = _lapack(lowering, "gelsd", a.dtype, m * n * least, *arguments)
    lowering.host.check(failed, LinAlgError, routines.NO_SVD)
    return values, sides


@rule(routines.least_squares_fit)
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
