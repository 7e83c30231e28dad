"""Calls to LAPACK, whose matrices lie column by column and whose integers have 64 bits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops import lowered
from oarlock_dialect.types import INT64
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import IndexMap, Strided
from oarlock_transforms.fusion.tensors import Cost, Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import ONE, ZERO, Index, Node, Poly
from oarlock_transforms.lowering.lowering import Lowering
from oarlock_transforms.lowering.routine_calls import Argument, call_routine

LONGEST_SIDE = 2**31 - 1
"""An empty matrix can have a longer one, and the sizes of its factors would then wrap around."""
COLUMN_MAJOR, NO_WORKSPACE = 102, -1010
LOWER, UPPER, WITH_VECTORS, WITHOUT_VECTORS = map(ord, "LUVN")
_TAKE_ONLY_VECTORS = ("gttrf", "gtcon")


def routine_for(name: str, dtype: np.dtype) -> str:
    return {"f": "s", "d": "d", "F": "c", "D": "z"}[dtype.char] + name


def lapack(lowering: Lowering, name: str, dtype: np.dtype, work: Poly, *arguments: Argument) -> Poly:
    """The routine's status, which is 0 unless it failed."""
    layout = () if name in _TAKE_ONLY_VECTORS else (COLUMN_MAJOR,)
    return call_routine(
        lowering.host, routine_for(name, dtype), work, *layout, *arguments, out_of_memory=NO_WORKSPACE
    )


class Cell:
    """A scalar in memory, which a routine or a branch may change."""

    def __init__(self, host: HostEmitter, value: Node) -> None:
        self.host, self.array = host, host.allocate((), value.dtype)
        self.set(value)

    def set(self, value: Node) -> None:
        self.host.store(self.array.memory, ZERO, value)

    def get(self) -> Node:
        return self.host.emit(lowered.load, self.array.memory.buffer, ZERO, result=self.array.dtype)


def emit_if(host: HostEmitter, condition: Node, body: Callable[[], object]) -> None:
    if condition.known is not False:
        with host.when(condition):
            body()


def sides_of(lowering: Lowering, a: Tensor) -> tuple[Poly, Poly, Poly]:
    """The rows, the columns and the lesser of the two."""
    for side in a.shape:
        too_long = Poly.of(LONGEST_SIDE).below(side)
        lowering.host.check(too_long, MemoryError, "np.linalg takes at most 2**31 - 1 rows or columns")
    return a.shape[0], a.shape[1], nodes.at_most(*a.shape)


def require_equal(lowering: Lowering, size: Poly, *others: Poly) -> None:
    """The front end has raised the library's own error for this, but a hand-made file may not have."""
    for other in others:
        lowering.host.check(size.differs(other), ValueError, "the sizes of the matrices do not agree")


def new_matrix(lowering: Lowering, like: Tensor, shape: Index) -> Strided:
    """A new matrix that lies column by column."""
    return replace(
        lowering.host.allocate((Poly.product(shape),), like.dtype), shape=shape, strides=(ONE, shape[0])
    )


def by_columns(lowering: Lowering, a: Tensor) -> Strided:
    matrix = new_matrix(lowering, a, a.shape)
    fill(lowering, matrix, a)
    return matrix


def fill(lowering: Lowering, matrix: Strided, a: Tensor) -> None:
    """The first rows and columns of `matrix`."""
    view = IndexMap(a.shape[::-1], lambda index: index[::-1])
    lowering.scheduler.write(replace(matrix, shape=a.shape).viewed(view), a.viewed(view))


def with_pitch(matrix: Strided) -> tuple[Strided, Poly]:
    return matrix, nodes.at_least(matrix.shape[0], 1)


def uniform(shape: Index, value: int, dtype: np.dtype) -> Tensor:
    return Tensor(shape, dtype, lambda *_: nodes.constant(value, dtype))


def identity(shape: Index, dtype: np.dtype) -> Tensor:
    return Tensor(shape, dtype, lambda _, index: nodes.cast(index[0].same(index[1]), dtype))


def from_zero(positions: Strided) -> Tensor:
    """LAPACK counts from 1."""
    given = Tensor.in_memory(positions)
    return Tensor(
        given.shape,
        INT64,
        lambda reader, i: nodes.apply(ew.subtract, reader.at(given, i), 1),
        Cost.CHEAP,
        (given,),
    )
