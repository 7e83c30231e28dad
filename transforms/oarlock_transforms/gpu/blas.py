"""Large matrix products by cuBLAS, where the runtime has found it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock_dialect.lanes import Lanes, constant
from oarlock_dialect.ops import lowered
from oarlock_dialect.types import FLOAT16, FLOAT32, FLOAT64, INT32
from oarlock_transforms.gpu.device_code.elements import Point
from oarlock_transforms.gpu.device_code.products import Matrices
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.kernel import Store
from oarlock_transforms.kernel_ir.nodes import ZERO, Node, Poly, points
from oarlock_transforms.native.core.builder import stack

FUNCTION = "cublasGemmStridedBatchedEx"
LEAST_WORK = 1 << 27
"""Below this many multiplications, a fused epilogue is worth more than cuBLAS's inner loop."""

_DATA_TYPES = {FLOAT32: 0, FLOAT64: 1, FLOAT16: 2}
_COMPUTE_TYPES = {FLOAT32: 68, FLOAT64: 70}
"""CUBLAS_COMPUTE_32F and 64F, which keep the full precision."""
_DEFAULT_ALGORITHM = -1


class _Matrix:
    """A matrix in memory as cuBLAS takes it: by columns, or else transposed."""

    def __init__(
        self, buffer: Node, offset: Node, rows: Node, columns: Node, batch: tuple[Node, ...]
    ) -> None:
        position = Poly.of(offset)
        slopes = [position.slope(axis) for axis in (rows, columns, *batch)]
        down, across, self.step, *_ = (*(slope or ZERO for slope in slopes), ZERO)
        self.buffer, self.first = buffer, position.at_origin.node
        self.is_transposed = down.differs(1)
        self.leading = nodes.choose(self.is_transposed, down, across)
        is_affine = all(slope is not None and not slope.axes for slope in slopes)
        self.fits = (
            nodes.both(
                nodes.either(down.same(1), across.same(1)),
                nodes.negate(
                    self.leading.below(nodes.choose(self.is_transposed, columns.extent, rows.extent))
                ),
                self.leading.below(2**31),
                nodes.negate(self.step.below(0)),
            )
            if is_affine
            else nodes.as_node(False)
        )


class Gemm:
    """cuBLAS counts by columns, so it is asked for the transposed product."""

    def __init__(self, product: Node, matrices: Matrices) -> None:
        self.product, self.matrices = product, matrices

    def _operands(self) -> tuple[_Matrix, _Matrix]:
        m = self.matrices
        return (
            _Matrix(m.right.operands[0], m.right.operands[1], m.column, m.depth, m.batch),
            _Matrix(m.left.operands[0], m.left.operands[1], m.depth, m.row, m.batch),
        )

    def _result(self, output: Store) -> _Matrix:
        m = self.matrices
        return _Matrix(output.buffer, output.offset, m.column, m.row, m.batch)

    def suits(self) -> Node:
        m = self.matrices
        if len(m.batch) > 1 or m.left.dtype != m.right.dtype or {m.left.op, m.right.op} != {lowered.load}:
            return nodes.as_node(False)
        axes = (m.row, m.column, m.depth, *m.batch)
        return nodes.both(
            Poly.of(LEAST_WORK - 1).below(points(axes)),
            *(axis.extent.below(2**31) for axis in axes),
            *(operand.fits for operand in self._operands()),
        )

    def can_write(self, output: Store) -> bool:
        """Whether the output is the product as it is, and certain to be laid out as cuBLAS needs."""
        m, position = self.matrices, Poly.of(output.offset)
        is_packed = position.slope(m.column) == 1 and position.slope(m.row) == m.column.extent
        is_whole = all(position.slope(axis) == points((m.row, m.column)) for axis in m.batch)
        return is_packed and is_whole and output.value is nodes.cast(self.product, m.left.dtype)

    def emit(self, point: Point, handle: Lanes, output: Store, call: Callable[..., None]) -> None:
        m, (a, b) = self.matrices, self._operands()

        def small(x: Any) -> Lanes:
            return constant(x, INT32) if isinstance(x, int) else point.value(x).astype(INT32)

        def described(matrix: _Matrix) -> list[Lanes]:
            start = point.place(matrix.buffer, matrix.first).address
            return [
                start,
                small(_DATA_TYPES[matrix.buffer.dtype]),
                small(matrix.leading),
                point.value(matrix.step),
            ]

        scales = stack(2, self.product.dtype)
        scales[0], scales[1] = 1, 0
        call(
            FUNCTION,
            handle,
            *map(small, (a.is_transposed, b.is_transposed, m.column.extent, m.row.extent, m.depth.extent)),
            scales.address,
            *described(a),
            *described(b),
            (scales + 1).address,
            *described(self._result(output)),
            *map(small, (points(m.batch), _COMPUTE_TYPES[self.product.dtype], _DEFAULT_ALGORITHM)),
        )
