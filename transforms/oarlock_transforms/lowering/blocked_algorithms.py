"""Factorisations and substitutions in blocks of columns, which the pool's threads share.

OpenBLAS runs each call on one thread. The blocks depend on the sizes alone, so the thread count changes no result.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from oarlock_dialect.ops import lowered
from oarlock_dialect.types import INT64
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import ONE, ZERO, Node, Poly
from oarlock_transforms.lowering.lapack_calls import (
    LOWER,
    Cell,
    emit_if,
    fill,
    identity,
    lapack,
    routine_for,
    with_pitch,
)
from oarlock_transforms.lowering.lowering import Lowering
from oarlock_transforms.lowering.routine_calls import call_routine
from oarlock_transforms.native.core.tasks import CALL_WORDS, RUN_TASKS

BLOCK, LEAST_BLOCKED = 96, 320
"""The columns of a block, and the order from which a factorisation gains by having blocks."""
MOST_TASKS = 16
WORK_PER_THREAD = 1 << 20

_Word = Strided | Poly | int | str


@dataclass(frozen=True)
class _Call:
    """Of a Fortran routine. A string stands for an argument for each of its letters."""

    name: str
    arguments: Sequence[_Word]
    condition: Node | None = None


def _share(
    host: HostEmitter, dtype: np.dtype, count: Poly, work: Poly, task: Callable[[Poly], list[_Call]]
) -> None:
    """Make the calls of `task(0)`, `task(1)` and so on, of which none may write what another task uses."""
    calls = len(task(ZERO))
    table = host.allocate((count * calls * CALL_WORDS + 1,), INT64)
    host.store(table.memory, ZERO, nodes.constant(calls))
    buffers: dict[Node, Strided] = {}
    with host.for_each(count) as number:
        for position, call in enumerate(task(number)):
            if call.condition is not None and call.condition.known is False:
                words: list[Poly | int] = [0]
            else:
                routine = routine_for(call.name, dtype).upper()
                address = Poly.of(host.emit(lowered.routine_address, result=INT64, routine=routine))
                given = [y for x in call.arguments for y in (map(ord, x) if isinstance(x, str) else [x])]
                arrays = {k: x for k, x in enumerate(given) if isinstance(x, Strided)}
                buffers |= {x.memory.buffer: x for x in arrays.values()}
                words = [
                    address if call.condition is None else nodes.choose(call.condition, address, 0),
                    sum(1 << k for k in arrays),
                    *(_address(host, x) if isinstance(x, Strided) else x for x in given),
                ]
            for k, word in enumerate(words):
                host.store(
                    table.memory, (number * calls + position) * CALL_WORDS + 1 + k, nodes.as_node(word)
                )
    threads = nodes.at_most(nodes.quotient(work, WORK_PER_THREAD), MOST_TASKS)
    alive = (replace(x, offset=ZERO) for x in buffers.values())
    call_routine(host, RUN_TASKS, work, table, count, threads, *alive)


def _address(host: HostEmitter, x: Strided) -> Poly:
    return x.offset * x.dtype.itemsize + host.emit(lowered.address, x.memory.buffer, result=INT64)


def _at(array: Strided, *index: Poly) -> Strided:
    return replace(array, offset=array.position(index))


def _from(matrix: Strided, row: Poly, column: Poly) -> tuple[Strided, Poly]:
    """The part of a matrix that begins at an element, and its pitch."""
    return _at(matrix, row, column), nodes.at_least(matrix.strides[_lies_by_columns(matrix)], 1)


def _lies_by_columns(matrix: Strided) -> bool:
    return matrix.strides[0] == 1


def _number(host: HostEmitter, value: int, dtype: np.dtype) -> Strided:
    return Cell(host, nodes.constant(value, dtype)).array


@dataclass(frozen=True)
class _Block:
    """A block of columns, at the step of a factorisation that updates it from the panel before `corner`.

    The step's first block is the next panel, and its task goes on to factorise it while the others are updated.
    """

    panel: Poly
    depth: Poly
    """The columns of the panel. The first step has none."""
    corner: Poly
    column: Poly
    width: Poly
    is_next_panel: Node
    status: Strided


def _is_blocked(matrix: Strided) -> Node:
    rows, columns = matrix.shape
    return nodes.both((columns - 1).below(rows), Poly.of(LEAST_BLOCKED - 1).below(columns))


def _factorise(
    lowering: Lowering,
    matrix: Strided,
    whole: Callable[[], Poly],
    calls: Callable[[_Block], list[_Call]],
    finish: Callable[[], None] = lambda: None,
) -> Poly:
    """LAPACK's status, from the call that `whole` makes, or else from the `calls` for each block."""
    host, (m, n) = lowering.host, matrix.shape
    if (is_blocked := _is_blocked(matrix)).known is False:
        return whole()
    status, panel_status = Cell(host, ZERO.node), Cell(host, ZERO.node)
    emit_if(host, nodes.negate(is_blocked), lambda: status.set(whole().node))
    with host.when(is_blocked):
        with host.for_each(steps := nodes.rounded_up_quotient(n, BLOCK)) as step:
            corner, depth = step * BLOCK, nodes.at_most(step, 1) * BLOCK

            def task(number: Poly) -> list[_Call]:
                column = corner + number * BLOCK
                width = nodes.at_most(n - column, BLOCK)
                return calls(
                    _Block(corner - depth, depth, corner, column, width, number.same(0), panel_status.array)
                )

            count = nodes.choose(step.same(0), 1, steps - step)
            _share(host, matrix.dtype, count, (m - corner) * (n - corner) * BLOCK, task)
            failure = Poly.of(panel_status.get())
            with host.when(nodes.both(failure.differs(0), Poly.of(status.get()).same(0))):
                status.set((corner + failure).node)
        finish()
    return Poly.of(status.get())


def lu(lowering: Lowering, matrix: Strided, swaps: Strided) -> Poly:
    """As LAPACK's `getrf`."""
    host, (m, n), dtype = lowering.host, matrix.shape, matrix.dtype
    one, minus_one = _number(host, 1, dtype), _number(host, -1, dtype)

    def calls(x: _Block) -> list[_Call]:
        top, rest, rows = _from(matrix, x.panel, x.column), _from(matrix, x.corner, x.column), m - x.corner
        left = _from(matrix, x.corner, x.panel)
        return [
            _Call("laswp", (x.width, *top, 1, x.depth, _at(swaps, x.panel), 1)),
            _Call("trsm", ("LLNU", x.depth, x.width, one, *_from(matrix, x.panel, x.panel), *top)),
            _Call("gemm", ("NN", rows, x.width, x.depth, minus_one, *left, *top, one, *rest)),
            _Call("getrf", (rows, x.width, *rest, _at(swaps, x.corner), x.status), x.is_next_panel),
        ]

    def finish() -> None:
        """Each panel has counted its swaps from its own corner, and has made them only to its right."""
        with host.for_each(n) as row:
            swap = Poly.of(host.emit(lowered.load, swaps.memory.buffer, row, result=INT64))
            host.store(swaps.memory, row, (swap + nodes.quotient(row, BLOCK) * BLOCK).node)

        def task(number: Poly) -> list[_Call]:
            column = number * BLOCK
            return [_Call("laswp", (BLOCK, *_from(matrix, ZERO, column), column + BLOCK + 1, n, swaps, 1))]

        _share(host, dtype, nodes.quotient(n - 1, BLOCK), n * n * 16, task)

    def whole() -> Poly:
        return lapack(lowering, "getrf", dtype, m * n * n, m, n, *with_pitch(matrix), swaps)

    return _factorise(lowering, matrix, whole, calls, finish)


def cholesky(lowering: Lowering, matrix: Strided) -> Poly:
    """As LAPACK's `potrf` on the lower triangle."""
    host, n, dtype = lowering.host, matrix.shape[0], matrix.dtype
    one, minus_one = _number(host, 1, dtype), _number(host, -1, dtype)

    def calls(x: _Block) -> list[_Call]:
        under = nodes.at_most(x.column + x.width, n - 1)
        square, rest, rows = (
            _from(matrix, x.column, x.column),
            _from(matrix, under, x.column),
            n - x.column - x.width,
        )
        beside, left = _from(matrix, x.column, x.panel), _from(matrix, under, x.panel)
        return [
            _Call(
                "herk" if dtype.kind == "c" else "syrk",
                ("LN", x.width, x.depth, minus_one, *beside, one, *square),
            ),
            _Call("gemm", ("NC", rows, x.width, x.depth, minus_one, *left, *beside, one, *rest)),
            _Call("potrf", ("L", x.width, *square, x.status), x.is_next_panel),
            _Call("trsm", ("RLCN", rows, x.width, one, *square, *rest), x.is_next_panel),
        ]

    return _factorise(
        lowering,
        matrix,
        lambda: lapack(lowering, "potrf", dtype, n * n * n, LOWER, n, *with_pitch(matrix)),
        calls,
    )


def qr(lowering: Lowering, matrix: Strided, q: Strided, whole: Callable[[], Poly]) -> None:
    """Leave `R` in the upper triangle of `matrix`, and fill `q`, as `whole` does for a small matrix."""
    host, (m, n), dtype, count = lowering.host, matrix.shape, matrix.dtype, q.shape[1]
    # Each panel's reflectors have a triangular factor, and each block has a workspace.
    size = nodes.choose(_is_blocked(matrix), nodes.at_least(n, count), 0), Poly.of(BLOCK)
    factors, spare = (host.allocate(size, dtype) for _ in range(2))

    def reflect(mode: str, panel: Poly, depth: Poly, target: Strided, column: Poly, width: Poly) -> _Call:
        reflectors = *_from(matrix, panel, panel), _at(factors, panel, ZERO), BLOCK
        block = *_from(target, panel, column), _at(spare, column, ZERO)
        return _Call("gemqrt", ("L", mode, m - panel, width, depth, BLOCK, *reflectors, *block, 0))

    def calls(x: _Block) -> list[_Call]:
        panel = m - x.corner, x.width, x.width, *_from(matrix, x.corner, x.corner)
        results = _at(factors, x.corner, ZERO), BLOCK, _at(spare, x.corner, ZERO), x.status
        return [
            reflect("C" if dtype.kind == "c" else "T", x.panel, x.depth, matrix, x.column, x.width),
            _Call("geqrt", (*panel, *results), x.is_next_panel),
        ]

    def task(number: Poly) -> list[_Call]:
        """Later reflectors leave a column of the identity as it is."""
        column = number * BLOCK
        depth = nodes.at_most(column + BLOCK, n)
        return [reflect("N", ZERO, depth, q, column, nodes.at_most(count - column, BLOCK))]

    def finish() -> None:
        if count != 0:
            fill(lowering, q, identity(q.shape, dtype))
            _share(host, dtype, nodes.rounded_up_quotient(count, BLOCK), m * n * count, task)

    _factorise(lowering, matrix, whole, calls, finish)


@dataclass(frozen=True)
class Triangle:
    """Of a matrix that lies column by column or, unless it is `adjoint`, row by row."""

    matrix: Strided
    lower: bool
    unit: bool = False
    adjoint: bool = False

    @property
    def options(self) -> str:
        by_columns = _lies_by_columns(self.matrix)
        return "UL"[self.lower == by_columns] + ("NC"[self.adjoint] if by_columns else "T") + "NU"[self.unit]


def lu_triangles(factors: Strided) -> tuple[Triangle, Triangle]:
    return Triangle(factors, lower=True, unit=True), Triangle(factors, lower=False)


def substitute(
    lowering: Lowering,
    x: Strided,
    *triangles: Triangle,
    swaps: Strided | None = None,
    is_identity: bool = False,
) -> None:
    """Swap the rows of `x`, which lies column by column, and then solve in place for each triangle.

    If `x` `is_identity`, only the first triangle's half of the result is sure to be right.
    """
    host, (n, count), dtype = lowering.host, x.shape, x.dtype
    one, width = _number(host, 1, dtype), nodes.at_least(nodes.rounded_up_quotient(count, MOST_TASKS), BLOCK)

    def task(number: Poly) -> list[_Call]:
        column = number * width
        columns, first, end = nodes.at_most(count - column, width), ZERO, n
        if is_identity:
            first, end = (column, n) if triangles[0].lower else (ZERO, column + columns)
        sides = _from(x, first, column)
        calls = [] if swaps is None else [_Call("laswp", (columns, *sides, 1, n, swaps, 1))]
        for triangle in triangles:
            matrix, options = _from(triangle.matrix, first, first), triangle.options
            calls += [
                _Call("trsv", (options, n, *matrix, x, ONE), count.same(1)),
                _Call("trsm", ("L", options, end - first, columns, one, *matrix, *sides), count.differs(1)),
            ]
        return calls

    _share(host, dtype, nodes.rounded_up_quotient(count, width), n * n * count, task)
