"""Lowering of the eigenvalue problems of `oarlock_dialect.ops.solvers`."""

from __future__ import annotations

from dataclasses import replace

from oarlock_dialect.ops import complex_numbers, solvers
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.types import INT64, real_dtype
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.fusion.tensors import Cost, Reader, Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import ZERO, Index, Node, Poly
from oarlock_transforms.lowering.lapack_calls import (
    LOWER,
    UPPER,
    WITH_VECTORS,
    WITHOUT_VECTORS,
    Cell,
    by_columns,
    lapack,
    new_matrix,
    require_equal,
    sides_of,
    uniform,
    with_pitch,
)
from oarlock_transforms.lowering.lowering import Lowering, rule
from oarlock_transforms.lowering.routine_calls import Argument


def _or_zero(x: Node, is_kept: Node) -> Node:
    return nodes.apply(ew.where, is_kept, x, nodes.constant(0, x.dtype))


def _finite_matrices(lowering: Lowering, *given: Tensor) -> list[Strided]:
    """Copies of square matrices of one size. On an infinity or a NaN, LAPACK may never return, or may stray."""

    def finite(a: Tensor) -> Tensor:
        def element(reader: Reader, index: Index) -> Node:
            x = reader.at(a, index)
            return _or_zero(x, nodes.apply(ew.isfinite, x))

        return Tensor(a.shape, a.dtype, element, Cost.CHEAP, (a,))

    require_equal(lowering, *(side for a in given for side in sides_of(lowering, a)[:2]))
    return [by_columns(lowering, finite(a)) for a in given]


def _job(wants_vectors: int) -> int:
    return WITH_VECTORS if wants_vectors else WITHOUT_VECTORS


def _complex(real: Strided, imaginary: Strided) -> Tensor:
    parts = Tensor.in_memory(real), Tensor.in_memory(imaginary)

    def element(reader: Reader, index: Index) -> Node:
        return nodes.apply(complex_numbers.complex_, *(reader.at(part, index) for part in parts))

    return Tensor(real.shape, solvers.complex_dtype(real.dtype), element, Cost.CHEAP, parts)


def _paired(vectors: Strided, imaginary_values: Strided) -> Tensor:
    """For a conjugate pair of eigenvalues, LAPACK gives the two parts of the first one's vector in two columns."""
    columns, values = Tensor.in_memory(vectors), Tensor.in_memory(imaginary_values)
    zero, last = nodes.constant(0, vectors.dtype), vectors.shape[1] - 1

    def element(reader: Reader, index: Index) -> Node:
        row, column = index
        before, own, after = (
            reader.at(columns, (row, k))
            for k in (nodes.at_least(column - 1, 0), column, nodes.at_most(column + 1, last))
        )
        is_first, is_second = (
            nodes.apply(op, reader.at(values, (column,)), zero) for op in (ew.greater_than, ew.less)
        )
        imaginary = nodes.apply(ew.where, is_second, nodes.apply(ew.negative, own), zero)
        return nodes.apply(
            complex_numbers.complex_,
            nodes.apply(ew.where, is_second, before, own),
            nodes.apply(ew.where, is_first, after, imaginary),
        )

    return Tensor(vectors.shape, solvers.complex_dtype(vectors.dtype), element, Cost.CHEAP, (columns, values))


@rule(solvers.general_eigenpairs)
def _general(
    lowering: Lowering, a: Tensor, b: Tensor, generalised: int, left: int, right: int
) -> tuple[Tensor | Strided | Node, ...]:
    matrices, n = _finite_matrices(lowering, *((a, b) if generalised else (a,))), a.shape[0]
    is_real, dtype = a.dtype.kind == "f", solvers.complex_dtype(a.dtype)
    alpha = [lowering.host.allocate((n,), a.dtype) for _ in range(1 + is_real)]
    beta = [lowering.host.allocate((n,), a.dtype)] if generalised else []
    vectors = [new_matrix(lowering, a, (n, n if wanted else ZERO)) for wanted in (left, right)]
    given, found = ([word for x in group for word in with_pitch(x)] for group in (matrices, vectors))
    arguments = _job(left), _job(right), n, *given, *alpha, *beta, *found
    status = lapack(lowering, "ggev" if generalised else "geev", a.dtype, n * n * n * 8, *arguments)
    return (
        _complex(*alpha) if is_real else alpha[0],
        Tensor.in_memory(beta[0]).converted(dtype) if generalised else uniform((n,), 1, dtype),
        *(_paired(x, alpha[1]) if is_real else x for x in vectors),
        status.node,
    )


@rule(solvers.hermitian_eigenpairs)
def _hermitian(
    lowering: Lowering,
    a: Tensor,
    b: Tensor,
    *bounds: Tensor,
    driver: str,
    problem: int,
    subset: int,
    lower: int,
    vectors: int,
) -> tuple[Strided, Strided, Node, Node]:
    host, is_generalised = lowering.host, driver in solvers.GENERALISED_DRIVERS
    matrices, n = _finite_matrices(lowering, *((a, b) if is_generalised else (a,))), a.shape[0]
    values, count = host.allocate((n,), real_dtype(a.dtype)), Cell(host, n.node)
    options: list[Argument] = [problem, _job(vectors)] if is_generalised else [_job(vectors)]
    given: list[Argument] = [
        LOWER if lower else UPPER,
        n,
        *(word for x in matrices for word in with_pitch(x)),
    ]
    # When it fails, "gvx" transforms one column less than its status, which can exceed `n` by 4 or by `n`.
    columns, spare = n if vectors else ZERO, n + 4 if vectors and driver == "gvx" else ZERO
    found = replace(new_matrix(lowering, a, (n, columns + spare)), shape=(n, columns))
    if driver in solvers.SUBSET_DRIVERS:
        limits = [lowering.scheduler.scalar(x.converted(values.dtype)) for x in bounds]
        limits = [
            _or_zero(x, nodes.apply(ew.equal, x, x)) for x in limits
        ]  # LAPACK's checks let a NaN through.
        places = [Poly.of(lowering.scheduler.scalar(x.converted(INT64))) + 1 for x in bounds]
        tolerance, notes = nodes.constant(0, values.dtype), host.allocate((n * 2 + 2,), INT64)
        chosen: list[Argument] = [*limits, *places, tolerance, count.array, values, *with_pitch(found), notes]
        arguments: list[Argument] = [*options, ord("AIV"[subset]), *given, *chosen]
    else:
        arguments, found = [*options, *given, values], matrices[0] if vectors else found
    name = ("he" if a.dtype.kind == "c" else "sy") + driver
    status = lapack(lowering, name, a.dtype, n * n * n, *arguments)
    return values, found, count.get(), status.node
