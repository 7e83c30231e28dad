"""Lowering of the ops that solve linear systems."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import cast

import numpy as np

from oarlock_dialect.ops import arrays, solvers
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.solvers import Structure
from oarlock_dialect.schema import OPS
from oarlock_dialect.types import BOOL, INT64
from oarlock_transforms.fusion.memory import IndexMap, Strided
from oarlock_transforms.fusion.tensors import Cost, Reader, Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import ONE, ZERO, Index, Node, Poly
from oarlock_transforms.lowering import blocked_algorithms as blocked
from oarlock_transforms.lowering.blocked_algorithms import Triangle
from oarlock_transforms.lowering.lapack_calls import (
    LOWER,
    UPPER,
    Cell,
    by_columns,
    emit_if,
    fill,
    from_zero,
    identity,
    lapack,
    new_matrix,
    require_equal,
    sides_of,
    with_pitch,
)
from oarlock_transforms.lowering.lowering import Lowering, rule
from oarlock_transforms.lowering.routine_calls import Argument

PLAIN, ONE_NORM = ord("N"), ord("1")


def _order(lowering: Lowering, a: Tensor, *sides: Tensor) -> Poly:
    """The rows of a square matrix, which its right-hand `sides` have too."""
    n, columns, _ = sides_of(lowering, a)
    require_equal(lowering, n, columns, *(sides_of(lowering, b)[0] for b in sides))
    return n


@rule(solvers.lu_factors)
def _lu(lowering: Lowering, a: Tensor) -> tuple[Strided, Tensor, Node]:
    swaps = lowering.host.allocate((sides_of(lowering, a)[2],), INT64)
    status = blocked.lu(lowering, matrix := by_columns(lowering, a), swaps)
    return matrix, from_zero(swaps), status.node


@rule(solvers.cholesky_factor)
def _cholesky(lowering: Lowering, a: Tensor) -> tuple[Strided, Node]:
    _order(lowering, a)
    return (matrix := by_columns(lowering, a)), blocked.cholesky(lowering, matrix).node


@rule(solvers.triangular_solve)
def _triangular_solve(lowering: Lowering, a: Tensor, b: Tensor, lower: int, unit: int) -> Strided:
    """A copy of `a` would cost more than solving for one vector, so it is read in place where BLAS can."""
    host, n = lowering.host, _order(lowering, a, b)
    x, stored = by_columns(lowering, b), lowering.scheduler.stored(a)
    step, pitch = stored.strides if stored.strides[0] == 1 else stored.strides[::-1]
    fits = nodes.both(step.same(1), (n - 1).below(pitch))

    def substitute(matrix: Strided) -> None:
        blocked.substitute(lowering, x, Triangle(matrix, bool(lower), bool(unit)))

    emit_if(host, fits, lambda: substitute(stored))
    emit_if(host, nodes.negate(fits), lambda: substitute(by_columns(lowering, a)))
    return x


def _line(lowering: Lowering, a: Tensor, length: Poly, source: Callable[[Poly], Index]) -> Strided:
    """A new vector of the elements at `source(0)`, `source(1)` and so on."""
    return lowering.scheduler.copied(a.viewed(IndexMap((nodes.at_least(length, 0),), lambda i: source(i[0]))))


@rule(solvers.banded_solve)
def _banded_solve(lowering: Lowering, bands: Tensor, b: Tensor, below: int) -> tuple[Strided, Node]:
    (count, n, _), (rows, sides, _) = sides_of(lowering, bands), sides_of(lowering, b)
    require_equal(lowering, n, rows)
    require_equal(lowering, count, nodes.at_least(count, below + 1))
    x, work = by_columns(lowering, b), n * count * (count + sides)
    if count == 3 and below == 1:
        under = _line(lowering, bands, n - 1, lambda k: (Poly.of(2), k))
        main = _line(lowering, bands, n, lambda k: (ONE, k))
        over = _line(lowering, bands, n - 1, lambda k: (ZERO, k + 1))
        return x, lapack(lowering, "gtsv", b.dtype, work, n, sides, under, main, over, *with_pitch(x)).node
    # Swapping rows fills as many more diagonals as there are below. LAPACK clears those itself.
    matrix, swaps = new_matrix(lowering, b, (count + below, n)), lowering.host.allocate((n,), INT64)
    fill(lowering, replace(matrix, offset=Poly.of(below)), bands)
    arguments = n, below, count - below - 1, sides, *with_pitch(matrix), swaps, *with_pitch(x)
    return x, lapack(lowering, "gbsv", b.dtype, work, *arguments).node


class _System:
    """One run of `structured_solve`, or without `b` of `structured_inverse`. A method emits the code for one structure."""

    def __init__(self, lowering: Lowering, a: Tensor, b: Tensor | None, norm: Node) -> None:
        self.lowering, self.host, self.a, self.norm, self.inverts = (
            lowering,
            lowering.host,
            a,
            norm,
            b is None,
        )
        self.n = _order(lowering, a, b or a)
        self.matrix, self.swaps = new_matrix(lowering, a, a.shape), self.host.allocate((self.n,), INT64)
        self.x = by_columns(lowering, b or identity(a.shape, a.dtype))
        self.status, self.rcond = Cell(self.host, ZERO.node), Cell(self.host, nodes.constant(0, norm.dtype))

    def _call(self, name: str, *arguments: Argument) -> Poly:
        return lapack(self.lowering, name, self.a.dtype, self.n * (self.n + self.x.shape[1]), *arguments)

    def _succeeds(self, status: Poly) -> AbstractContextManager[None]:
        self.status.set(status.node)
        return self.host.when(status.same(0))

    def _over_pivots(self, name: str, dtype: np.dtype, term: Callable[[Node], Node]) -> Node:
        """A reduction over a term for each element of the diagonal."""
        factors, reduction = Tensor.in_memory(self.matrix), cast(arrays.Reduction, OPS[name])

        def element(reader: Reader, index: Index) -> Node:
            return reader.fold(reduction, (self.n,), lambda k: term(reader.at(factors, k * 2)))

        return self.lowering.scheduler.scalar(Tensor((), dtype, element, Cost.REDUCTION, (factors,)))

    def _estimate(self, name: str, *arguments: Argument, is_root: bool = False) -> None:
        """LAPACK's estimate takes longer than solving a small system, so a bound comes first.

        By Hadamard's inequality, `n * rcond` is at least the product of each pivot over the norm.
        """
        real = self.norm.dtype

        def share(pivot: Node) -> Node:
            size = nodes.apply(ew.absolute, pivot)
            return nodes.apply(
                ew.divide, nodes.apply(ew.multiply, size, size) if is_root else size, self.norm
            )

        bound = nodes.apply(
            ew.divide, self._over_pivots("reduce_prod", real, share), nodes.cast(self.n.node, real)
        )
        is_safe = nodes.apply(ew.greater_than, bound, nodes.constant(2 * np.finfo(real).eps, real))
        self.rcond.set(nodes.apply(ew.where, is_safe, bound, nodes.constant(0, real)))
        with self.host.when(nodes.negate(is_safe)):
            self._call(name, *arguments, self.rcond.array)

    def definite(self) -> None:
        with self._succeeds(blocked.cholesky(self.lowering, self.matrix)):
            self._estimate("pocon", LOWER, self.n, *with_pitch(self.matrix), self.norm, is_root=True)
            triangles = Triangle(self.matrix, lower=True), Triangle(self.matrix, lower=True, adjoint=True)
            blocked.substitute(self.lowering, self.x, *triangles, is_identity=self.inverts)

    def general(self) -> None:
        with self._succeeds(blocked.lu(self.lowering, self.matrix, self.swaps)):
            self._estimate("gecon", ONE_NORM, self.n, *with_pitch(self.matrix), self.norm)
            blocked.substitute(self.lowering, self.x, *blocked.lu_triangles(self.matrix), swaps=self.swaps)

    def triangular(self, is_lower: Node) -> None:
        zero, side = nodes.constant(0, self.a.dtype), nodes.choose(is_lower, LOWER, UPPER)
        is_singular = self._over_pivots("reduce_any", BOOL, lambda pivot: nodes.apply(ew.equal, pivot, zero))
        with self._succeeds(Poly.of(nodes.cast(is_singular, INT64))):
            self._estimate("trcon", ONE_NORM, side, PLAIN, self.n, *with_pitch(self.matrix))
            for lower, holds in ((True, is_lower), (False, nodes.negate(is_lower))):
                with self.host.when(holds):
                    triangle = Triangle(self.matrix, lower)
                    blocked.substitute(self.lowering, self.x, triangle, is_identity=self.inverts)

    def tridiagonal(self) -> None:
        lowering, a, n = self.lowering, self.a, self.n
        factors = (
            _line(lowering, a, n - 1, lambda k: (k + 1, k)),
            _line(lowering, a, n, lambda k: (k, k)),
            _line(lowering, a, n - 1, lambda k: (k, k + 1)),
            self.host.allocate((n,), a.dtype),
            self.swaps,
        )
        with self._succeeds(self._call("gttrf", n, *factors)):
            self._call("gtcon", ONE_NORM, n, *factors, self.norm, self.rcond.array)
            self._call("gttrs", PLAIN, n, self.x.shape[1], *factors, *with_pitch(self.x))


def _mirrored(matrix: Strided, wanted: Node) -> Tensor:
    """Where `wanted`, the Hermitian matrix that has the lower triangle of `matrix`."""
    given, conjugate = Tensor.in_memory(matrix), cast(ew.Elementwise, OPS["conjugate"])

    def element(reader: Reader, index: Index) -> Node:
        opposite = nodes.apply(conjugate, reader.at(given, index[::-1]))
        return nodes.apply(
            ew.where, nodes.both(wanted, index[0].below(index[1])), opposite, reader.at(given, index)
        )

    return Tensor(given.shape, given.dtype, element, Cost.CHEAP, (given,))


@rule(solvers.StructuredSolve)
def _structured_solve(lowering: Lowering, a: Tensor, *others: Tensor) -> tuple[Strided | Tensor, Node, Node]:
    *sides, given, norm = others
    host, structure = lowering.host, Poly.of(lowering.scheduler.scalar(given))
    system = _System(lowering, a, sides[0] if sides else None, lowering.scheduler.scalar(norm))

    def is_one_of(*kinds: Structure) -> Node:
        return nodes.either(*(structure.same(int(kind)) for kind in kinds))

    is_banded, is_triangular = is_one_of(Structure.TRIDIAGONAL), is_one_of(Structure.LOWER, Structure.UPPER)
    is_hermitian = is_one_of(Structure.DEFINITE, Structure.HERMITIAN)
    emit_if(host, is_banded, system.tridiagonal)
    emit_if(host, nodes.negate(is_banded), lambda: fill(lowering, system.matrix, a))
    emit_if(host, is_triangular, lambda: system.triangular(is_one_of(Structure.LOWER)))
    emit_if(host, is_hermitian, system.definite)
    is_indefinite = nodes.both(is_one_of(Structure.HERMITIAN), Poly.of(system.status.get()).differs(0))
    emit_if(host, is_indefinite, lambda: fill(lowering, system.matrix, a))
    is_special = nodes.either(is_banded, is_triangular, is_hermitian)
    emit_if(host, nodes.either(is_indefinite, nodes.negate(is_special)), system.general)
    x = _mirrored(system.x, is_hermitian) if system.inverts and is_hermitian.known is not False else system.x
    return x, system.rcond.get(), system.status.get()
