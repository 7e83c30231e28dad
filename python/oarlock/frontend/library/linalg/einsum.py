"""`np.einsum` and `np.linalg.multi_dot`, as products of two operands in the cheapest order."""

from __future__ import annotations

import itertools
import re
from typing import Any

import numpy as np

from oarlock.frontend.evaluation.calls import evaluate_now
from oarlock.frontend.library.common import into, ordered_like, require_safe_cast
from oarlock.frontend.library.linalg import contraction_order
from oarlock.frontend.library.linalg.products import grouped
from oarlock.frontend.library.primitives import is_known, refuse
from oarlock.frontend.model.table import implements, primitive

_BROADCAST_LABELS = "".join(map(chr, range(0x100, 0x140)))
"""Labels for the axes that an ellipsis stands for."""


def _spelled_out(term: str, extra: int) -> str:
    if not re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", term):
        raise ValueError("invalid subscript in einstein sum subscripts string, subscripts must be letters")
    if extra < 0 or (extra > 0 and "..." not in term):
        raise ValueError("einstein sum subscripts do not match the number of dimensions")
    return term.replace("...", _BROADCAST_LABELS[len(_BROADCAST_LABELS) - extra :])


def _parse(subscripts: str, ranks: tuple[int, ...]) -> tuple[tuple[tuple[str, ...], ...], tuple[str, ...]]:
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    terms = given.split(",")
    if len(terms) != len(ranks):
        raise ValueError("the number of operands does not match the einstein sum subscripts string")
    extras = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    inputs = [_spelled_out(term, extra) for term, extra in zip(terms, extras, strict=True)]
    if not arrow:
        wanted = "..." + "".join(
            sorted(label for label in given if label.isalpha() and given.count(label) == 1)
        )
    output = _spelled_out(wanted, max(extras))
    if len(set(output)) < len(output) or not set(output) <= set("".join(inputs)):
        raise ValueError("an output subscript of the einstein sum is repeated, or is in no input")
    return tuple(map(tuple, inputs)), tuple(output)


@primitive
def _labels(t: Any, subscripts: Any, ranks: tuple[int, ...]) -> Any:
    """A label for each axis of each operand, and for each axis of the result."""
    return evaluate_now(t, _parse, t.constant(subscripts, "the subscripts"), ranks)


@primitive
def _gives_c_order(t: Any, subscripts: Any, ranks: tuple[int, ...]) -> bool:
    """Whether NumPy's result is in C order if the operands are. It follows their labels, not only the output's."""
    samples = [np.zeros((2,) * rank, bool) for rank in ranks]
    return (
        sum(ranks) <= 24 and np.einsum(t.constant(subscripts, "the subscripts"), *samples).flags.c_contiguous
    )


def _without_repeats(x: Any, labels: Any) -> tuple[Any, Any]:
    for axis, label in enumerate(labels):
        if label in labels[:axis]:
            first = labels.index(label)
            if x.shape[first] != x.shape[axis]:
                raise ValueError(f"dimensions in operand for collapsing index '{label}' don't match")
            others = labels[:first] + labels[first + 1 : axis] + labels[axis + 1 :]
            return _without_repeats(x.diagonal(0, first, axis), (*others, label))
    return x, labels


def _summed(x: Any, labels: Any, needed: Any) -> tuple[Any, Any]:
    axes = tuple(axis for axis, label in enumerate(labels) if label not in needed)
    return np.asarray(x.sum(axes, x.dtype)) if axes else x, tuple(
        label for label in labels if label in needed
    )


def _aligned(x: Any, labels: Any, order: Any) -> Any:
    """`x` with an axis, perhaps a new one, for each label in `order`."""
    moved = x.transpose([labels.index(label) for label in order if label in labels])
    return moved[(*(slice(None) if label in labels else None for label in order), ...)]


def _contracted(x: Any, left: Any, y: Any, right: Any, needed: Any) -> tuple[Any, Any]:
    (x, left), (y, right) = _summed(x, left, needed + right), _summed(y, right, needed + left)
    batch = tuple(label for label in left if label in right and label in needed)
    inner = tuple(label for label in left if label not in needed)
    rows, columns = tuple(k for k in left if k not in right), tuple(k for k in right if k not in left)
    if not (inner and rows and columns):
        order = batch + rows + columns + inner
        terms = np.asarray(_aligned(x, left, order) * _aligned(y, right, order))
        # NumPy adds even a single term to 0, which loses the sign of a zero.
        return _summed(terms if inner else np.asarray(terms.sum((), terms.dtype)), order, needed)
    x, y = _stretched(x, left, y, right, inner), _stretched(y, right, x, left, inner)
    stacks = [(label,) for label in batch]
    a = grouped(x, [[left.index(label) for label in group] for group in (*stacks, rows, inner)])
    b = grouped(y, [[right.index(label) for label in group] for group in (*stacks, inner, columns)])
    product = a @ b
    sizes = [x.shape[left.index(label)] for label in rows] + [
        y.shape[right.index(label)] for label in columns
    ]
    return product.reshape((*product.shape[:-2], *sizes)), batch + rows + columns


def _stretched(x: Any, labels: Any, other: Any, others: Any, inner: Any) -> Any:
    """A size of 1 broadcasts in a sum too, which it does not in `@`."""
    shape = [
        other.shape[others.index(label)] if label in inner and size == 1 else size
        for label, size in zip(labels, x.shape, strict=True)
    ]
    return (
        x
        if is_known(tuple(shape)) and is_known(x.shape) and tuple(shape) == x.shape
        else np.broadcast_to(x, shape)
    )


@primitive
def _orders(t: Any, shapes: tuple[Any, ...], inputs: Any, output: Any, is_chain: bool) -> Any:
    sizes: dict[str, int | None] = {}
    for label, size in zip(itertools.chain(*inputs), itertools.chain(*shapes), strict=True):
        if sizes.get(label) in (None, 1):  # A size of 1 may be broadcast.
            sizes[label] = size if isinstance(size, int) else None
    return contraction_order.orders(inputs, output, sizes, is_chain)


def _cost(products: Any, terms: Any) -> Any:
    total = 0.0
    for labels in products:
        count = 1.0
        for label in labels:
            count *= max([x.shape[own.index(label)] for x, own in terms if label in own])
        total += count
    return total


def _in_best_order(multiply: Any, terms: Any, output: Any, is_chain: bool) -> Any:
    """`multiply(order)`. Where open sizes decide which order is best, the program chooses as it runs."""
    if len(terms) < 3:
        return multiply((0, 1) if len(terms) == 2 else 0)
    options = _orders(tuple([x.shape for x, _ in terms]), tuple([own for _, own in terms]), output, is_chain)
    costs = [_cost(products, terms) for _, products in options] if len(options) > 1 else []
    for position, (order, _) in enumerate(options[:-1]):
        if costs[position] == min(costs):
            return multiply(order)
    return multiply(options[-1][0])


def _require_any_grouping(name: str, operands: Any, dtype: Any, summed_alone: Any = ()) -> None:
    """NumPy does each step in the dtype of that step's operands, so its order decides what wraps or stays a bool."""
    narrow = [k for k, x in enumerate(operands) if x.dtype.kind in "biu" and x.dtype != dtype]
    if len(narrow) > 1 or any(k in summed_alone for k in narrow):
        refuse(
            f"`{name}` may do some steps in a narrower dtype than {np.dtype(dtype)}",
            "give the operands one dtype with `astype`",
        )


def _contracted_in(order: Any, terms: Any, output: Any) -> tuple[Any, Any]:
    if isinstance(order, int):
        return terms[order]
    inside = contraction_order.members(order)
    needed = output + tuple(label for k, (_, own) in enumerate(terms) if k not in inside for label in own)
    return _contracted(
        *_contracted_in(order[0], terms, output), *_contracted_in(order[1], terms, output), needed
    )


@implements(np.einsum)
def _einsum(
    subscripts: Any, /, *operands: Any, out: Any = None, dtype: Any = None, optimize: Any = False
) -> Any:
    if not isinstance(subscripts, str):
        refuse("`np.einsum` needs its subscripts as a string")
    if isinstance(optimize, str) and optimize not in ("greedy", "optimal"):
        refuse(f"`np.einsum` does not support `optimize={optimize!r}`")
    arrays = [np.asarray(operand) for operand in operands]
    ranks = tuple(x.ndim for x in arrays)
    inputs, output = _labels(subscripts, ranks)
    if dtype is None:
        dtype = np.result_type(*arrays) if out is None else np.result_type(*arrays, out)
    for x in arrays:
        require_safe_cast(x, dtype)
    if optimize:
        shared = [sum(inputs[:k] + inputs[k + 1 :], output) for k in range(len(inputs))]
        alone = [k for k, own in enumerate(inputs) if any(label not in shared[k] for label in own)]
        _require_any_grouping("np.einsum(..., optimize=True)", arrays, dtype, alone)
    terms = tuple([_without_repeats(x.astype(dtype, copy=False), inputs[k]) for k, x in enumerate(arrays)])

    def summed_in(order: Any) -> Any:
        return _aligned(*_summed(*_contracted_in(order, terms, output), output), output)

    result = _in_best_order(summed_in, terms, output, False)
    if len(arrays) > 1 and len(output) > 1:
        is_plain = optimize is False and _gives_c_order(subscripts, ranks)
        for model in arrays if is_plain else (result.T,):
            result = ordered_like(result, model)
    return into(out, result if output else result[()])


def _dotted(order: Any, factors: Any, out: Any = None) -> Any:
    if isinstance(order, int):
        return factors[order]
    return np.dot(_dotted(order[0], factors), _dotted(order[1], factors), out)


@implements(np.linalg.multi_dot)
def _chained_dot(arrays: Any, *, out: Any = None) -> Any:
    given = tuple(arrays)
    if len(given) < 2:
        raise ValueError("Expecting at least two arrays.")
    if len(given) == 2:
        return np.dot(*given, out)
    factors, last = tuple([np.asarray(x) for x in given]), len(given) - 1
    if any(x.ndim != 2 for x in factors[1:-1]) or not all(factors[k].ndim in (1, 2) for k in (0, -1)):
        raise np.linalg.LinAlgError("Array must be two-dimensional")
    _require_any_grouping("np.linalg.multi_dot", factors, np.result_type(*factors))
    # A vector has only the label that it shares with its neighbour.
    pairs = [(str(k), str(k + 1)) for k in range(len(factors))]
    terms = tuple([(x, pairs[k][-x.ndim :] if k == 0 else pairs[k][: x.ndim]) for k, x in enumerate(factors)])
    return _in_best_order(lambda order: _dotted(order, factors, out), terms, ("0", str(last + 1)), True)
