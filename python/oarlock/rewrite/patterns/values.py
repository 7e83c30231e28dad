"""The symbolic arrays that pattern and replacement functions are called with."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from oarlock.rewrite.errors import RewriteError
from oarlock.rewrite.patterns import recording
from oarlock.rewrite.patterns.expressions import Attr, derive
from oarlock.rewrite.patterns.graph import Node, Reading
from oarlock.rewrite.patterns.paddle_names import IGNORED, PaddleOp, paddle_op_for, paddle_op_named
from oarlock.tensor.core import Tensor
from oarlock_dialect.ops import arrays, views
from oarlock_dialect.ops.composites import relu
from oarlock_dialect.ops.python_numbers import PYTHON_OPERATORS, PythonArithmetic
from oarlock_dialect.schema import Op
from oarlock_dialect.types import PYTHON_NUMBERS, Number

CALLS: dict[Any, Callable[..., Any]] = {}
"""What stands in for each function of NumPy and Oarlock in a pass. `calls` fills it."""

_METHODS = "astype clip conj copy dot ravel squeeze swapaxes take".split()
_OPERATORS = {
    getattr(np, op.computed_by.name, None): op
    for op in PYTHON_OPERATORS.values()
    if isinstance(op, PythonArithmetic)
}
"""What each operator records where all its operands are Python numbers."""


class Value(NDArrayOperatorsMixin):
    """An array of any rank, size and dtype. Computing with it records an op."""

    def __init__(self, node: Node, paddle_op: PaddleOp | None = None) -> None:
        self.node = node
        self._described = node
        """The op whose attributes these are. One such as `activation_type` puts another op after it."""
        self._paddle_op = paddle_op or paddle_op_for(node.op)

    def Attr(self, name: str) -> Settable:
        """An attribute of the op that made this value, or the value's `shape` or `dtype`."""
        own = self._paddle_op.renamed.get(name, name)
        if name == self._paddle_op.constant:
            return Settable(self, name, Reading(self._described.operands[-1], "value"))
        if own in self._described.options:
            return Settable(self, name, Reading(self._described, own))
        if name in self._paddle_op.implied:
            rank = Value(self._described.operands[0]).ndim
            return Settable(self, name, derive(self._paddle_op.implied[name], rank))
        if name not in ("shape", "dtype"):
            raise self._no_such_attribute(name, "shape", "dtype")
        return Settable(self, name, getattr(self, name))

    def SetAttr(self, name: str, value: Any) -> None:
        """In a pattern, match only this value of the attribute. In a replacement, give it this value."""
        node, own = self._described, self._paddle_op.renamed.get(name, name)
        if own in node.options:
            node.attributes[own] = value
        elif name == self._paddle_op.constant:
            node.operands[-1].attributes["value"] = value
        elif name in ("trans_x", "trans_y") and name in self._paddle_op.implied and value is True:
            position = int(name == "trans_y")
            node.operands[position] = with_last_axes_swapped(Value(node.operands[position])).node
        elif name == "activation_type" and name in self._paddle_op.implied and _is(value, "relu"):
            self._described = Node(node.name, node.op, node.operands, node.attributes)
            node.name, node.op, node.operands, node.attributes = "relu", relu, [self._described], {}
        elif name == "reduce_all" and "axes" in node.options and isinstance(value, bool):
            node.attributes |= {"axes": None} if value else {}
        elif name in self._paddle_op.implied:
            self.Attr(name).EQ(value)
        elif name not in IGNORED:
            raise self._no_such_attribute(name)

    def Output(self, name: str) -> Value:
        if name not in ("Out", "Output", "Y", "result"):
            raise RewriteError(f"`{self}` has one output, `Out`, and none called {name!r}")
        return self

    def _no_such_attribute(self, name: str, *others: str) -> RewriteError:
        listed = ", ".join([*self._described.options, *self._paddle_op.renamed, *others]) or "none"
        return RewriteError(f"`{self}` has no attribute {name!r}; it has: {listed}")

    @property
    def shape(self) -> Any:
        return Reading(self.node, "shape", of_result=True)

    @property
    def dtype(self) -> Any:
        return Reading(self.node, "dtype", of_result=True)

    @property
    def ndim(self) -> Any:
        return self.shape.Size()

    @property
    def size(self) -> Any:
        return derive(lambda shape: None if None in shape else math.prod(shape), self.shape)

    @property
    def mT(self) -> Value:
        return with_last_axes_swapped(self)

    @property
    def T(self) -> Value:
        return self.transpose()

    def transpose(self, *axes: Any) -> Value:
        return _call(np.transpose, self, axes[0] if len(axes) == 1 else axes or None)

    def reshape(self, *shape: Any) -> Value:
        return _call(np.reshape, self, shape[0] if len(shape) == 1 else shape)

    def __getitem__(self, index: Any) -> Value:
        return _call(np.ndarray.__getitem__, self, index)

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return functools.partial(_call, getattr(np, name), self)
        if not callable(method := Tensor.COMPILED_MEMBERS.get(name)):
            raise AttributeError(f"an array in a pass has no `{name}`; write it with `ir.PassDesc.OP`")
        return functools.partial(method, self)

    def __len__(self) -> int:
        return operator.index(self.shape[0])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Value:
        if method != "__call__" or kwargs:
            raise RewriteError(
                f"a pass can call `{ufunc.__name__}` only plainly: not in place, and with no options"
            )
        if ufunc in _OPERATORS and all(map(_is_python_number, args)):
            return apply(_OPERATORS[ufunc], *args)
        return _call(ufunc, *args)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _call(function, *args, **kwargs)

    def __oarlock_function__(self, function: Any, args: Any, kwargs: Any) -> Any:
        return CALLS.get(function, function.__wrapped__)(*args, **kwargs)

    def _has_no_data(self, *args: Any, **kwargs: Any) -> Any:
        raise RewriteError(
            f"`{self.node.name}` stands for any array, so it has no elements to convert, test, loop over or "
            "write to; use `.Attr(...)` for a condition"
        )

    __array__ = __bool__ = __iter__ = __float__ = __int__ = __setitem__ = _has_no_data

    def __repr__(self) -> str:
        return self.node.name


class Settable(Attr):
    """An attribute of one value, which a replacement can copy from the pattern."""

    def __init__(self, owner: Value, name: str, reading: Attr) -> None:
        super().__init__(lambda value: value, (reading,), f"{owner}.{name}")
        self._owner, self._name = owner, name

    def MappedPattern(
        self, op: str, index: int = 0, name: str | None = None, element_index: int | None = None
    ) -> None:
        """Take the attribute `name` of the pattern's `index`th `op`, or one element of it."""
        paddle_op = paddle_op_named(op)
        found = [node for node in recording.current().pattern if node.op is paddle_op.op]
        if not -len(found) <= index < len(found):
            raise RewriteError(f"the pattern has {len(found)} `{op}` ops, so none has the index {index}")
        source = Value(found[index], paddle_op).Attr(name or self._name)
        self._owner.SetAttr(self._name, source if element_index is None else source[element_index])


def _call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    handler = CALLS.get(function) or CALLS.get(f"scipy.special.{function.__name__}")
    if handler is None:
        raise RewriteError(
            f"`{function.__name__}` is not one op, so a pass cannot call it; "
            "print a program that does to see the ops that it is made of"
        )
    return handler(*args, **kwargs)


def _is_python_number(operand: Any) -> bool:
    if not isinstance(operand, Value):
        return type(operand) in PYTHON_NUMBERS or isinstance(operand, Attr)
    specified = recording.current().specified.types.get(operand.node)
    return isinstance(specified, Number) or isinstance(operand.node.op, PythonArithmetic)


def node_of(operand: Any) -> Node:
    """The node of a symbolic array, or a constant."""
    if isinstance(operand, Value):
        return operand.node
    if not isinstance(operand, int | float | complex | np.generic | np.ndarray | Attr):
        raise RewriteError(f"an operand must be an array or a number, not {operand!r}")
    return Node("constant", arrays.constant, [], {"value": operand})


def new_node(op: Op, operands: Sequence[Any], attributes: dict[str, Any]) -> Node:
    node = Node(op.name, op, [node_of(operand) for operand in operands], attributes)
    recording.current().created.append(node)
    return node


def apply(op: Op, /, *operands: Any, **attributes: Any) -> Value:
    return Value(new_node(op, operands, attributes))


def with_axes_swapped(x: Value, first: Any, second: Any) -> Value:
    def swapped(rank: int, a: int, b: int) -> list[int]:
        axes = list(range(rank))
        axes[a], axes[b] = axes[b], axes[a]
        return axes

    return apply(views.transpose, x, axes=derive(swapped, x.ndim, first, second))


def with_last_axes_swapped(x: Value) -> Value:
    return with_axes_swapped(x, -1, -2)


def _is(value: Any, text: str) -> bool:
    return isinstance(value, str) and value == text
