"""Lowering of the factorisations of rectangular matrices, whose factors all lie in one vector."""

from __future__ import annotations

from dataclasses import replace

from numpy.linalg import LinAlgError

from oarlock_dialect.ops import routines
from oarlock_dialect.types import FLOAT64, INT32
from oarlock_transforms.fusion import nodes
from oarlock_transforms.fusion.lowering import Lowering, rule
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.fusion.nodes import ONE, ZERO, Index, Poly
from oarlock_transforms.fusion.routine_rules import call_lapack, transposed
from oarlock_transforms.fusion.tensors import Tensor

LONGEST_SIDE = 2**31 - 1


def _sides(lowering: Lowering, a: Tensor) -> tuple[Poly, Poly, Poly]:
    """The rows, the columns and the lesser of the two."""
    for side in a.shape:
        too_long = Poly.of(LONGEST_SIDE).below(side)
        lowering.host.check(too_long, MemoryError, "LAPACK takes at most 2**31 - 1 rows or columns")
    return a.shape[0], a.shape[1], nodes.at_most(*a.shape)


def _laid_out(lowering: Lowering, like: Tensor, *shapes: Index) -> tuple[Strided, ...]:
    """A new vector, and then each of its parts. A matrix lies column by column."""
    counts = [Poly.product(shape) for shape in shapes]
    whole = lowering.host.allocate((sum(counts, ZERO),), like.dtype)
    return whole, *(
        replace(whole, offset=sum(counts[:k], ZERO), shape=shape, strides=(ONE, shape[0])[: len(shape)])
        for k, shape in enumerate(shapes)
    )


def _by_columns(lowering: Lowering, a: Tensor) -> Strided:
    matrix = _laid_out(lowering, a, a.shape)[1]
    _fill(lowering, matrix, a)
    return matrix


def _fill(lowering: Lowering, matrix: Strided, a: Tensor) -> None:
    """The first rows and columns of `matrix`."""
    view = transposed(a.shape)
    lowering.scheduler.write(replace(matrix, shape=a.shape).viewed(view), a.viewed(view))


def _with_pitch(matrix: Strided) -> tuple[Strided, Poly]:
    return matrix, nodes.at_least(matrix.shape[0], 1)


@rule(routines.svd)
def _svd(lowering: Lowering, a: Tensor, vectors: int) -> Strided:
    m, n, least = _sides(lowering, a)
    lefts, rights = ((ZERO, ZERO), (least, least), (m, n))[vectors]
    whole, values, u, vh = _laid_out(lowering, a, (least,), (m, lefts), (rights, n))
    matrix, reals = _by_columns(lowering, a), lowering.host.allocate((least,), FLOAT64)
    arguments = ord("NSA"[vectors]), m, n, *_with_pitch(matrix), reals, *_with_pitch(u), *_with_pitch(vh)
    failed = call_lapack(lowering, "gesdd", a.dtype, m * n * least, *arguments)
    lowering.host.check(failed, LinAlgError, routines.NO_SVD)
    lowering.scheduler.write(values, Tensor.in_memory(reals).converted(a.dtype))
    return whole


@rule(routines.qr)
def _qr(lowering: Lowering, a: Tensor, vectors: int) -> Strided:
    m, n, least = _sides(lowering, a)
    whole, factors, q = _laid_out(lowering, a, a.shape, (m, (ZERO, least, m)[vectors]))
    scales, work = lowering.host.allocate((least,), a.dtype), m * m * least
    _fill(lowering, factors, a)
    call_lapack(lowering, "geqrf", a.dtype, work, m, n, *_with_pitch(factors), scales)
    if vectors:
        _fill(lowering, q, Tensor.in_memory(replace(factors, shape=(m, least))))
        name = "ungqr" if a.dtype.kind == "c" else "orgqr"
        call_lapack(lowering, name, a.dtype, work, *q.shape, least, *_with_pitch(q), scales)
    return whole


@rule(routines.least_squares)
def _least_squares(lowering: Lowering, a: Tensor, b: Tensor, rcond: Tensor) -> Strided:
    (m, n, least), (rows, count, _) = _sides(lowering, a), _sides(lowering, b)
    lowering.host.check(rows.differs(m), LinAlgError, "Incompatible dimensions")
    # Under a probe the program goes on after a failed check, so `b` must fit all the same. LAPACK needs a column.
    shape = nodes.at_least(nodes.at_least(m, n), rows), nodes.at_least(count, 1)
    whole, values, sides = _laid_out(lowering, a, (least,), shape)
    lowering.scheduler.write(whole, Tensor(whole.shape, a.dtype, lambda *_: nodes.constant(0, a.dtype)))
    _fill(lowering, sides, b)
    matrix, reals = _by_columns(lowering, a), lowering.host.allocate((least,), FLOAT64)
    cutoff, rank = lowering.scheduler.scalar(rcond), lowering.host.allocate((), INT32)
    arguments = m, n, shape[1], *_with_pitch(matrix), *_with_pitch(sides), reals, cutoff, rank
    failed = call_lapack(lowering, "gelsd", a.dtype, m * n * least, *arguments)
    lowering.host.check(failed, LinAlgError, routines.NO_SVD)
    lowering.scheduler.write(values, Tensor.in_memory(reals).converted(a.dtype))
    return whole
