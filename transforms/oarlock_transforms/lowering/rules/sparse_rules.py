"""Lowering of the ops on sparse matrices, to routines that `cpu/sparse_products.py` writes into the program."""

from __future__ import annotations

from oarlock_dialect.ops.sparse import MALFORMED, sparse_diagonal, sparse_product
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.fusion.tensors import Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import ONE, Index, Poly
from oarlock_transforms.lowering.lowering import Lowering, rule
from oarlock_transforms.lowering.routine_calls import call_routine

LEAST_WORK_OF_A_PART = 15_000
"""In multiplications. Less does not repay a fork and a join."""

ENTRIES_FOR_EACH_SUM = 8
"""Beyond two parts, each must have this many entries for every row of the partial result that it costs."""


@rule(sparse_product)
def _product(lowering: Lowering, *operands: Tensor, transposed: int, sizes: Index) -> Strided:
    given = [lowering.scheduler.packed(operand) for operand in operands]
    x, result = given[-1], _new_result(lowering, (*sizes, *given[-1].shape[1:]))
    if not transposed:
        return _filled(lowering, "gather", given, x.shape[0], result, result, ONE)
    parts = _parts(_entries(given), result.shape[0], Poly.product(x.shape[1:]))
    spare = lowering.host.allocate((parts - 1, *result.shape), x.dtype)
    return _filled(lowering, "scatter", given, x.shape[0], result, spare, parts)


@rule(sparse_diagonal)
def _diagonal(lowering: Lowering, *operands: Tensor, shape: Index, offsets: Index) -> Strided:
    given, result = [lowering.scheduler.packed(x) for x in operands], _new_result(lowering, shape[:1])
    return _filled(lowering, "diagonal", [*given, result], shape[1], result, result, offsets[0])


def _new_result(lowering: Lowering, shape: Index) -> Strided:
    rows, *others = lowering.shapes.checked_sizes(shape, dtype := lowering.result_type.dtype)
    return lowering.host.allocate(
        (nodes.at_least(rows, 0), *others), dtype
    )  # A probe goes on after a failed check.


def _entries(given: list[Strided]) -> Poly:
    return nodes.at_most(given[0].shape[0], given[1].shape[0])


def _filled(
    lowering: Lowering,
    kind: str,
    given: list[Strided],
    x_rows: Poly,
    result: Strided,
    spare: Strided,
    option: Poly,
) -> Strided:
    """`_Job` in `cpu/sparse_products.py` describes the routine's arguments."""
    routine = "_".join(map(str, ("sparse", kind, len(result.shape), *(x.dtype for x in given))))
    entries, rows, columns = _entries(given), result.shape[0], Poly.product(result.shape[1:])
    counts = (entries, given[2].shape[0] - 1, x_rows, rows, columns, option)
    status = call_routine(lowering.host, routine, (entries + rows) * columns, *given, result, spare, *counts)
    lowering.host.check(status.differs(0), ValueError, MALFORMED)
    return result


def _parts(entries: Poly, rows: Poly, columns: Poly) -> Poly:
    """How many partial results a transposed product has. Only sizes decide, so the thread count changes no bit."""
    parts, count = ONE, 2
    while count <= sparse_product.MOST_PARTS:
        too_little = (entries * columns).below(count * LEAST_WORK_OF_A_PART)
        too_sparse = entries.below(rows * (1 if count == 2 else count * ENTRIES_FOR_EACH_SUM))
        parts, count = nodes.choose(nodes.either(too_little, too_sparse), parts, count), count * 2
    return parts
