"""Lowering of sorts, and of LAPACK on square matrices. `oarlock.runtime.routines` finds the routines by name."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.linalg import LinAlgError

from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops import lowered, routines
from oarlock_dialect.types import FLOAT64, INT32, INT64
from oarlock_transforms.fusion import nodes
from oarlock_transforms.fusion.lowering import Lowering, rule
from oarlock_transforms.fusion.memory import IndexMap, Strided
from oarlock_transforms.fusion.network_sort import stable_order
from oarlock_transforms.fusion.nodes import ONE, Index, Node, Poly
from oarlock_transforms.fusion.tensors import Cost, Reader, Tensor

COLUMN_MAJOR, LOWER, WITH_VECTORS, WITHOUT_VECTORS = 102, ord("L"), ord("V"), ord("N")


Argument = Strided | Node | Poly | int


def _call(lowering: Lowering, routine: str, work: Poly, *arguments: Argument, out_of_memory: int) -> Poly:
    """Gives the routine's status, which from `out_of_memory` down raises `MemoryError`."""
    operands: list[Node | Poly] = []
    for x in arguments:
        operands += [x.memory.buffer, x.offset] if isinstance(x, Strided) else [nodes.as_node(x)]
    status = Poly.of(lowering.host.emit(lowered.foreign, work, *operands, routine=routine, result=INT64))
    lowering.host.check(
        status.below(out_of_memory + 1), MemoryError, f"{routine} could not get its workspace"
    )
    return status


def call_lapack(lowering: Lowering, name: str, dtype: np.dtype, work: Poly, *arguments: Argument) -> Node:
    """Whether the routine failed. Its matrices lie column by column."""
    routine = ("z" if dtype.kind == "c" else "d") + name
    return _call(lowering, routine, work, COLUMN_MAJOR, *arguments, out_of_memory=-1010).differs(0)


def _copied(lowering: Lowering, x: Tensor) -> Strided:
    copy = lowering.host.allocate(x.shape, x.dtype)
    lowering.scheduler.write(copy, x)
    return copy


@rule(routines.Sort)
def _sort(lowering: Lowering, x: Tensor, stable: int) -> Strided:
    op, length = lowering.instruction.op, x.shape[-1]
    if lowering.host.on_gpu:
        keys = lowering.scheduler.packed(x)
        order, given = Tensor.in_memory(stable_order(lowering.host, keys)), Tensor.in_memory(keys)

        def element(reader: Reader, index: Index) -> Node:
            position = reader.at(order, index)
            return reader.at(given, (*index[:-1], Poly.of(position))) if op is routines.sort else position

        return _copied(lowering, Tensor(x.shape, lowering.result_type.dtype, element, inputs=(order, given)))
    arrays = [_copied(lowering, x) if op is routines.sort else lowering.scheduler.packed(x)]
    if op is routines.argsort:
        arrays.append(_copied(lowering, Tensor(x.shape, INT64, lambda reader, index: index[-1].node)))
    with lowering.host.when(ONE.below(length)), lowering.host.for_each(Poly.product(x.shape[:-1])) as row:
        rows = [replace(array, offset=array.offset + row * length) for array in arrays]
        _call(
            lowering,
            f"{op.name}_{int(bool(stable))}_{x.dtype}",
            length * 16,
            *rows,
            length,
            0,
            out_of_memory=-1,
        )
    return arrays[-1]


def transposed(shape: Index) -> IndexMap:
    return IndexMap(shape[::-1], lambda index: index[::-1])


class _Lapack:
    """A column-major copy of a square matrix, for a routine to work on in place."""

    def __init__(self, lowering: Lowering, a: Tensor, spare_columns: int = 0) -> None:
        self.lowering, (self.n, columns) = lowering, a.shape
        self.check(self.n.differs(columns), LinAlgError, routines.NOT_SQUARE)
        # Under a probe the program goes on after a failed check, so the copy must be safe all the same.
        self.n = nodes.at_most(self.n, columns)
        self.stride = nodes.at_least(self.n, 1)
        self.columns = lowering.host.allocate((self.n + spare_columns, self.n), a.dtype)
        square = a.viewed(transposed((self.n, self.n)))
        lowering.scheduler.write(replace(self.columns, shape=square.shape), square)

    def check(self, failed: Node, error: type[Exception], message: str) -> None:
        self.lowering.host.check(failed, error, message)

    def call(self, name: str, *arguments: Argument) -> Node:
        return call_lapack(self.lowering, name, self.columns.dtype, self.n * self.n * self.n, *arguments)


@rule(routines.solve)
def _solve(lowering: Lowering, a: Tensor, b: Tensor) -> Strided:
    m = _Lapack(lowering, a)
    m.check(
        b.shape[0].differs(m.n), ValueError, "solve: Input operand 1 has a mismatch in its core dimension 0"
    )
    x, swaps = _copied(lowering, b.viewed(transposed(b.shape))), lowering.host.allocate((m.n,), INT32)
    n = nodes.at_most(m.n, b.shape[0])
    m.check(
        m.call("gesv", n, b.shape[1], m.columns, m.stride, swaps, x, nodes.at_least(b.shape[0], 1)),
        LinAlgError,
        "Singular matrix",
    )
    return x.viewed(transposed(x.shape))


@rule(routines.cholesky)
def _cholesky(lowering: Lowering, a: Tensor) -> Strided:
    m = _Lapack(lowering, a)
    m.check(m.call("potrf", LOWER, m.n, m.columns, m.stride), LinAlgError, "Matrix is not positive definite")
    return m.columns.viewed(transposed(m.columns.shape))


@rule(routines.pivots)
def _pivots(lowering: Lowering, a: Tensor) -> Tensor:
    m = _Lapack(lowering, a)
    swaps = lowering.host.allocate((m.n,), INT32)
    m.call("getrf", m.n, m.n, m.columns, m.stride, swaps)
    factors, rows = Tensor.in_memory(m.columns), Tensor.in_memory(swaps)

    def element(reader: Reader, index: Index) -> Node:
        pivot, stayed = (
            reader.at(factors, index * 2),
            Poly.of(nodes.cast(reader.at(rows, index), INT64)).same(index[0] + 1),
        )
        return nodes.apply(ew.where, stayed, pivot, nodes.apply(ew.negative, pivot))

    return Tensor((m.n,), a.dtype, element, Cost.CHEAP, (factors, rows))


def _eigenvalues(m: _Lapack, job: int) -> Strided:
    values = m.lowering.host.allocate((m.n,), FLOAT64)
    name = "heevd" if m.columns.dtype.kind == "c" else "syevd"
    m.check(
        m.call(name, job, LOWER, m.n, m.columns, m.stride, values),
        LinAlgError,
        "Eigenvalues did not converge",
    )
    return values


@rule(routines.eigvalsh)
def _eigvalsh(lowering: Lowering, a: Tensor) -> Strided:
    return _eigenvalues(_Lapack(lowering, a), WITHOUT_VECTORS)


@rule(routines.eigh)
def _eigh(lowering: Lowering, a: Tensor) -> Strided:
    m = _Lapack(lowering, a, spare_columns=1)
    values = _eigenvalues(m, WITH_VECTORS)
    last_row = m.columns.viewed(IndexMap((m.n,), lambda index: (m.n, *index)))
    lowering.scheduler.write(last_row, Tensor.in_memory(values).converted(a.dtype))
    return m.columns
