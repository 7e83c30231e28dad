"""Elementwise functions and products."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.tensor.core import Name, elementwise
from oarlock.tensor.overrides import overridable


def _named(function: Any, name: str, ufunc: np.ufunc) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"As `np.{ufunc.__name__}`."
    return function


def _unary(title: str, ufunc: np.ufunc) -> Callable[..., Any]:
    def function(x: Any, name: Name = None) -> Any:
        return ufunc(x)

    return _named(function, title, ufunc)


def _binary(title: str, ufunc: np.ufunc) -> Callable[..., Any]:
    def function(x: Any, y: Any, name: Name = None) -> Any:
        return ufunc(x, y)

    return _named(function, title, ufunc)


abs = _unary("abs", np.absolute)
neg = _unary("neg", np.negative)
sign = _unary("sign", np.sign)
square = _unary("square", np.square)
sqrt = _unary("sqrt", np.sqrt)
reciprocal = _unary("reciprocal", np.reciprocal)
floor = _unary("floor", np.floor)
ceil = _unary("ceil", np.ceil)
trunc = _unary("trunc", np.trunc)
exp = _unary("exp", np.exp)
expm1 = _unary("expm1", np.expm1)
log = _unary("log", np.log)
log2 = _unary("log2", np.log2)
log10 = _unary("log10", np.log10)
log1p = _unary("log1p", np.log1p)
sin = _unary("sin", np.sin)
cos = _unary("cos", np.cos)
tan = _unary("tan", np.tan)
asin = _unary("asin", np.arcsin)
acos = _unary("acos", np.arccos)
atan = _unary("atan", np.arctan)
sinh = _unary("sinh", np.sinh)
cosh = _unary("cosh", np.cosh)
tanh = _unary("tanh", np.tanh)
asinh = _unary("asinh", np.arcsinh)
acosh = _unary("acosh", np.arccosh)
atanh = _unary("atanh", np.arctanh)
isnan = _unary("isnan", np.isnan)
isinf = _unary("isinf", np.isinf)
isfinite = _unary("isfinite", np.isfinite)
logical_not = _unary("logical_not", np.logical_not)
bitwise_not = _unary("bitwise_not", np.invert)

add = _binary("add", np.add)
subtract = _binary("subtract", np.subtract)
multiply = _binary("multiply", np.multiply)
divide = _binary("divide", np.divide)
floor_divide = _binary("floor_divide", np.floor_divide)
remainder = _binary("remainder", np.remainder)
mod = _binary("mod", np.remainder)
pow = _binary("pow", np.power)
maximum = _binary("maximum", np.maximum)
minimum = _binary("minimum", np.minimum)
fmax = _binary("fmax", np.fmax)
fmin = _binary("fmin", np.fmin)
atan2 = _binary("atan2", np.arctan2)
hypot = _binary("hypot", np.hypot)
logaddexp = _binary("logaddexp", np.logaddexp)
equal = _binary("equal", np.equal)
not_equal = _binary("not_equal", np.not_equal)
less_than = _binary("less_than", np.less)
less_equal = _binary("less_equal", np.less_equal)
greater_than = _binary("greater_than", np.greater)
greater_equal = _binary("greater_equal", np.greater_equal)
logical_and = _binary("logical_and", np.logical_and)
logical_or = _binary("logical_or", np.logical_or)
logical_xor = _binary("logical_xor", np.logical_xor)
bitwise_and = _binary("bitwise_and", np.bitwise_and)
bitwise_or = _binary("bitwise_or", np.bitwise_or)
bitwise_xor = _binary("bitwise_xor", np.bitwise_xor)


def round(x: Any, name: Name = None) -> Any:
    """The nearest integer, with halves away from zero."""
    if x.dtype.kind != "f":
        return x.copy()
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) == 0.5, whole + np.sign(x), np.rint(x))


def rsqrt(x: Any, name: Name = None) -> Any:
    return 1 / np.sqrt(x)


def _sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def sigmoid(x: Any, name: Name = None) -> Any:
    return elementwise(_sigmoid, x)


def _scale_then_shift(x: Any, scale: Any, bias: Any) -> Any:
    return x * scale + bias


@overridable
def scale(
    x: Any, scale: float = 1.0, bias: float = 0.0, bias_after_scale: bool = True, name: Name = None
) -> Any:
    """`x * scale + bias` or `(x + bias) * scale`, in the dtype of `x`."""
    result = elementwise(_scale_then_shift, x, scale, bias) if bias_after_scale else (x + bias) * scale
    return result.astype(x.dtype, copy=False)


@overridable
def add_n(inputs: Any, name: Name = None) -> Any:
    """The sum of a list of tensors, from left to right."""
    if not isinstance(inputs, (list, tuple)):
        return inputs.copy()
    if len(inputs) == 0:
        raise ValueError("add_n needs at least one tensor")
    return _total(tuple(inputs)) if len(inputs) > 1 else inputs[0].copy()


def _total(terms: tuple[Any, ...]) -> Any:
    total = terms[0]
    for term in terms[1:]:
        total = np.add(total, term)
    return total


def clip(x: Any, min: Any = None, max: Any = None, name: Name = None) -> Any:
    raised = x if min is None else np.maximum(x, min)
    return np.positive(raised) if max is None else np.minimum(raised, max)


def where(condition: Any, x: Any, y: Any, name: Name = None) -> Any:
    return np.where(condition, x, y)


def cast(x: Any, dtype: Any) -> Any:
    return x.astype(dtype)


def isclose(
    x: Any, y: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False, name: Name = None
) -> Any:
    return np.isclose(x, y, rtol=rtol, atol=atol, equal_nan=equal_nan)


def allclose(
    x: Any, y: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False, name: Name = None
) -> Any:
    return np.all(isclose(x, y, rtol, atol, equal_nan))


@overridable
def matmul(x: Any, y: Any, transpose_x: bool = False, transpose_y: bool = False, name: Name = None) -> Any:
    return np.matmul(_transposed(x) if transpose_x else x, _transposed(y) if transpose_y else y)


def _transposed(x: Any) -> Any:
    return np.swapaxes(x, -1, -2) if x.ndim > 1 else x


mm = _binary("mm", np.matmul)
bmm = _binary("bmm", np.matmul)


def dot(x: Any, y: Any, name: Name = None) -> Any:
    """The inner product of two vectors, or of each pair of rows."""
    if x.shape != y.shape:
        raise ValueError(f"dot needs two tensors of one shape, but they have {x.shape} and {y.shape}")
    return np.sum(x * y, -1, np.result_type(x.dtype, y.dtype))


def outer(x: Any, y: Any, name: Name = None) -> Any:
    return np.outer(x, y)


def einsum(equation: str, *operands: Any) -> Any:
    return np.einsum(equation, *operands)
