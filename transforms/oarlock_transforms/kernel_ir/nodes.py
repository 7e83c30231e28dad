"""Scalar expressions as a shared graph, and integer polynomials for sizes and offsets."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from oarlock_dialect.ops import arrays, lowered
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.types import BOOL, INT64, UINT64, Array

LEAF = "leaf"
"""The op of a node that stands for an SSA value, which its `detail` holds."""

_serials = itertools.count()
_interned: weakref.WeakValueDictionary[Hashable, Node] = weakref.WeakValueDictionary()


def next_serial() -> int:
    """A number above that of every node so far."""
    return next(_serials)


class Node:
    """One scalar. Equal expressions are the same object, so they are computed once."""

    __slots__ = (
        "__weakref__",
        "axes",
        "detail",
        "dtype",
        "in_kernel",
        "is_allocation",
        "is_size",
        "may_be_null",
        "newest_leaf",
        "op",
        "operands",
        "serial",
    )

    def __init__(self, op: Any, operands: tuple[Node, ...], dtype: np.dtype, detail: Any = None) -> None:
        self.op, self.operands, self.dtype, self.detail = op, operands, dtype, detail
        self.serial = next_serial()
        self.is_size = False
        """Whether it is known not to be negative."""
        self.is_allocation = False
        self.may_be_null = False
        """For a buffer: on some path it is the placeholder of an `oar.undefined`."""
        self.newest_leaf: int = (
            self.serial if op is LEAF else max((x.newest_leaf for x in operands), default=-1)
        )
        self.in_kernel: bool = op is lowered.axis or any(x.in_kernel for x in operands)
        self.axes: frozenset[Node] = frozenset().union(*(x.axes for x in operands))
        """The loop axes that its value changes along."""
        if op is lowered.axis:
            self.axes |= {self}
        self.axes -= set(self.bound_axes)

    @property
    def bound_axes(self) -> tuple[Node, ...]:
        """The axes that a fold or a product runs over."""
        if self.op is lowered.fold:
            return self.operands[1:]
        return self.operands[2:] if self.op is lowered.product else ()

    @property
    def is_costly(self) -> bool:
        return isinstance(self.op, ew.Elementwise) and self.op.costly

    @property
    def extent(self) -> Poly:
        return Poly.of(self.operands[0])

    @property
    def known(self) -> Any:
        return self.detail.item() if self.op is arrays.constant else None


def make(op: Any, operands: Iterable[Node], dtype: np.dtype, detail: Any = None) -> Node:
    operands = tuple(operands)
    key = (op, operands, dtype, detail.tobytes() if op is arrays.constant else detail)
    return _interned.get(key) or _interned.setdefault(key, Node(op, operands, dtype, detail))


def constant(number: Any, dtype: np.dtype = INT64) -> Node:
    return make(arrays.constant, (), dtype, dtype.type(number))


def leaf(value: Any, dtype: np.dtype, is_size: bool = False) -> Node:
    node = Node(LEAF, (), dtype, value)
    node.is_size = is_size
    return node


def new_axis(extent: Poly) -> Node:
    return Node(lowered.axis, (extent.node,), INT64)


def load(buffer: Node, position: Node | Poly, element: np.dtype | None = None) -> Node:
    """With `element`, the buffer holds bytes, and a value of that dtype begins at `position`."""
    return make(lowered.load, (buffer, as_node(position)), buffer.dtype if element is None else element)


def cast(node: Node, dtype: np.dtype) -> Node:
    if node.dtype == dtype:
        return node
    if node.known is not None and (node.dtype.kind in "biu" or dtype.kind in ("c", node.dtype.kind)):
        with np.errstate(all="ignore"):
            return constant(node.detail.astype(dtype), dtype)
    return make(ew.cast, (node,), dtype)


def as_node(operand: Node | Poly | int) -> Node:
    if isinstance(operand, bool):
        return constant(operand, BOOL)
    return operand if isinstance(operand, Node) else Poly.of(operand).node


def apply(op: ew.Elementwise, *given: Node | Poly | int) -> Node:
    """`op` on operands that already have the dtypes of its loop."""
    operands = [as_node(operand) for operand in given]
    dtype = op.loop(*(Array((), operand.dtype) for operand in operands))[-1]
    if op is ew.where:
        condition, if_true, if_false = operands
        if condition.known is not None or if_true is if_false:
            return if_true if condition.known else if_false
    elif (
        all(x.known is not None and x.dtype.kind in "biu" for x in operands)
        and op.like
        and dtype.kind in "biu"
    ):
        if op.name != "power":  # A negative exponent must raise when the program runs, not now.
            with np.errstate(all="ignore"):
                return constant(op.like(*(x.detail for x in operands)), dtype)
    return make(op, operands, dtype)


def both(*conditions: Node) -> Node:
    return _connect(ew.logical_and, conditions, neutral=True)


def either(*conditions: Node) -> Node:
    return _connect(ew.logical_or, conditions, neutral=False)


def _connect(op: ew.Elementwise, conditions: Iterable[Node], neutral: bool) -> Node:
    result = constant(neutral, BOOL)
    for condition in conditions:
        if result.known is neutral or condition.known is (not neutral):
            result = condition
        elif result.known is None and condition.known is None:
            result = apply(op, result, condition)
    return result


def negate(condition: Node) -> Node:
    return apply(ew.logical_not, condition)


def graph(*roots: Node, into: Callable[[Node], bool] = lambda node: True) -> list[Node]:
    """Every node under `roots`, operands first. The operands of a node that fails `into` are left out."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack: list[tuple[Node, bool]] = [(root, False) for root in reversed(roots)]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if into(node):
                stack += [(operand, False) for operand in reversed(node.operands)]
    return order


def kernel_graph(*roots: Node) -> list[Node]:
    """As `graph`, but what the host can compute is not looked into."""
    return graph(*roots, into=lambda node: node.in_kernel)


def substitute(
    roots: Iterable[Node],
    replacements: Mapping[Node, Poly | Node],
    rebind: Mapping[Node, tuple[Node, ...]],
    into: Callable[[Node], bool] = lambda node: node.in_kernel,
) -> list[Node]:
    """Replace nodes. A fold over a replaced axis runs over its `rebind` axes instead."""
    roots = list(roots)
    new = {old: as_node(replacement) for old, replacement in replacements.items()}
    for node in graph(*roots, into=into):
        if node in new or not any(operand in new for operand in node.operands):
            continue
        if node.op is lowered.polynomial:
            new[node] = Poly.of(node).rewritten(lambda x: Poly.of(new.get(x, x))).node
            continue
        operands = [new.get(x, x) for x in node.operands[: len(node.operands) - len(node.bound_axes)]]
        operands += [axis for old in node.bound_axes for axis in rebind.get(old, (old,))]
        new[node] = _remade(node, operands)
    return [new.get(root, root) for root in roots]


def _remade(node: Node, operands: list[Node]) -> Node:
    """`node` on other operands, worked out now if those are constants."""
    if any(x.known is None for x in operands):
        return make(node.op, operands, node.dtype, node.detail)
    if node.op is ew.cast:
        return cast(operands[0], node.dtype)
    return (
        apply(node.op, *operands)
        if isinstance(node.op, ew.Elementwise)
        else make(node.op, operands, node.dtype, node.detail)
    )


Monomial = tuple[Node, ...]


class Poly:
    """A polynomial over int64 nodes, in a normal form: equal polynomials compare equal."""

    __slots__ = ("terms",)

    def __init__(self, terms: Iterable[tuple[Monomial, int]]) -> None:
        totals: dict[Monomial, int] = {}
        for factors, coefficient in terms:
            monomial = tuple(sorted(factors, key=lambda node: node.serial))
            totals[monomial] = (totals.get(monomial, 0) + coefficient + 2**63) % 2**64 - 2**63
        ordered = sorted(totals.items(), key=lambda term: [node.serial for node in term[0]])
        self.terms = tuple(term for term in ordered if term[1])

    @staticmethod
    def of(x: Poly | Node | int) -> Poly:
        if isinstance(x, Poly):
            return x
        if not isinstance(x, Node):
            return Poly([((), x)])
        if x.op is lowered.polynomial:
            return Poly(
                (tuple(x.operands[k] for k in factors), coefficient) for factors, coefficient in x.detail
            )
        return Poly([((x,), 1)]) if x.known is None else Poly.of(x.known)

    @staticmethod
    def product(factors: Iterable[Poly]) -> Poly:
        result = Poly.of(1)
        for factor in factors:
            result *= factor
        return result

    @property
    def node(self) -> Node:
        if self.known is not None:
            return constant(self.known)
        variables = list(dict.fromkeys(self.variables()))
        if self.terms == (((variables[0],), 1),):
            return variables[0]
        terms = tuple(
            (tuple(map(variables.index, factors)), coefficient) for factors, coefficient in self.terms
        )
        return make(lowered.polynomial, variables, INT64, terms)

    @property
    def known(self) -> int | None:
        return None if any(factors for factors, _ in self.terms) else sum(c for _, c in self.terms)

    @property
    def axes(self) -> frozenset[Node]:
        return frozenset().union(*(variable.axes for variable in self.variables()))

    @property
    def is_size(self) -> bool:
        return all(c > 0 and all(x.is_size for x in factors) for factors, c in self.terms)

    def variables(self) -> Iterator[Node]:
        return (variable for factors, _ in self.terms for variable in factors)

    def rewritten(self, change: Callable[[Node], Poly]) -> Poly:
        return sum((Poly.product(map(change, factors)) * c for factors, c in self.terms), Poly.of(0))

    @property
    def at_origin(self) -> Poly:
        """Its value where every axis is 0, if it is linear in them."""
        return self.rewritten(lambda x: ZERO if x.axes else Poly.of(x))

    def slope(self, axis: Node) -> Poly | None:
        """How much it grows with each step along `axis`, or `None` if that is not the same for all."""
        terms = []
        for factors, coefficient in self.terms:
            moving = [x for x in factors if axis in x.axes]
            if moving == [axis]:
                terms.append((tuple(x for x in factors if x is not axis), coefficient))
            elif moving:
                return None
        return Poly(terms)

    def divided_by(self, divisor: Poly) -> Poly | None:
        """The exact quotient, if the divisor is a single term that divides every term."""
        if len(divisor.terms) != 1:
            return Poly.of(1) if self == divisor and divisor.terms else None
        ((common, scale),) = divisor.terms
        terms = []
        for factors, coefficient in self.terms:
            left = list(factors)
            for factor in common:
                if factor not in left:
                    return None
                left.remove(factor)
            if coefficient % scale:
                return None
            terms.append((tuple(left), coefficient // scale))
        return Poly(terms)

    def __add__(self, other: Poly | Node | int) -> Poly:
        return Poly(self.terms + Poly.of(other).terms)

    def __sub__(self, other: Poly | Node | int) -> Poly:
        return self + Poly.of(other) * -1

    def __mul__(self, other: Poly | Node | int) -> Poly:
        return Poly((f + g, c * d) for f, c in self.terms for g, d in Poly.of(other).terms)

    def __neg__(self) -> Poly:
        return self * -1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poly | int) and self.terms == Poly.of(other).terms

    def __hash__(self) -> int:
        return hash(self.terms)

    def same(self, other: Poly | int) -> Node:
        difference = (self - other).known
        return apply(ew.equal, self, other) if difference is None else constant(difference == 0, BOOL)

    def differs(self, other: Poly | int) -> Node:
        return negate(self.same(other))

    def below(self, other: Poly | int) -> Node:
        other = Poly.of(other)
        if (self.is_size or self == 0) and other.known is not None and other.known <= 0:
            return constant(False, BOOL)
        return apply(ew.less, self, other)


Index = tuple[Poly, ...]
ZERO, ONE = Poly.of(0), Poly.of(1)


def points(axes: Iterable[Node]) -> Poly:
    """How many iterations loops over all of `axes` take."""
    return Poly.product(axis.extent for axis in axes)


def beyond(position: Poly, size: Poly) -> Node:
    """Whether `position` is outside `range(size)`: one comparison, in which negatives are huge."""
    return apply(ew.greater_equal, cast(position.node, UINT64), cast(size.node, UINT64))


def choose(condition: Node, if_true: Poly | int, if_false: Poly | int) -> Poly:
    chosen = apply(ew.where, condition, if_true, if_false)
    chosen.is_size |= Poly.of(if_true).is_size and Poly.of(if_false).is_size
    return Poly.of(chosen)


def from_either_end(index: Poly, size: Poly) -> Poly:
    """The position that `index` names, if a negative one counts from the end."""
    return choose(index.below(0), index + size, index)


def at_least(x: Poly, bound: Poly | int) -> Poly:
    if bound == 0 and x.is_size:
        return x
    larger = apply(ew.maximum, x, bound)
    larger.is_size |= x.is_size or Poly.of(bound).is_size
    return Poly.of(larger)


def at_most(x: Poly, bound: Poly | int) -> Poly:
    if x == bound:
        return x
    smaller = apply(ew.minimum, x, bound)
    smaller.is_size |= x.is_size and Poly.of(bound).is_size
    return Poly.of(smaller)


def quotient(x: Poly, divisor: Poly | int) -> Poly:
    """`x // divisor`, for operands that are not negative. A zero divisor gives 0."""
    divisor = Poly.of(divisor)
    if divisor.known and (exact := x.divided_by(divisor)) is not None:
        return exact
    result = apply(ew.floor_divide, x, divisor)
    result.is_size |= x.is_size and divisor.is_size
    return Poly.of(result)


def rounded_up_quotient(x: Poly, divisor: Poly | int) -> Poly:
    return x if divisor == 1 else quotient(x + divisor - 1, divisor)


def power_of_two(exponent: Poly) -> Poly:
    return Poly.of(apply(ew.left_shift, ONE, exponent))


def thresholds_reached(x: Poly, thresholds: Iterable[int]) -> Poly:
    """How many of `thresholds` are at most `x`."""
    return sum((choose(x.below(threshold), 0, 1) for threshold in thresholds), ZERO)
