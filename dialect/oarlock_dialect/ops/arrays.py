"""Pure ops that make, measure, reduce, multiply and gather tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.views import require_axes, require_shape
from oarlock_dialect.schema import (
    Effect,
    Errors,
    Invalid,
    Op,
    Sizes,
    broadcast_shapes,
    errors_if,
    may_not_broadcast,
    register,
    require,
    sized,
    supported,
)
from oarlock_dialect.types import PY_BOOL, PY_INT, Array, Number, Shape, Type, real_dtype


def require_tensors(*operands: object) -> None:
    require(
        operands and all(isinstance(x, Array) and not x.ref for x in operands), "operands must be tensors"
    )


class Constant(Op):
    """A Python number or a tensor.

    `value` holds booleans as bytes, float16 as float32, and complex numbers as a last axis of two parts.
    """

    name = "constant"
    attributes = {"value": np.ndarray, "type": object}

    def infer(self, value: np.ndarray, type: Array | Number) -> Type:
        require(ew.is_value(type), "a constant is a number or a tensor")
        in_parts = type.dtype.kind == "c" and value.dtype.kind != "c"
        require(value.shape == (*type.shape, *[2] * in_parts), "the value does not have the stated type")
        return type

    def contents(self, value: np.ndarray, type: Array | Number) -> np.ndarray:
        """The constant in its own dtype."""
        if value.shape != type.shape:
            return np.ascontiguousarray(value, real_dtype(type.dtype)).view(type.dtype)[..., 0]
        return value.astype(type.dtype)


constant = register(Constant())


class Undefined(Op):
    """Fills a place, in the results of a branch or loop, that this path does not use."""

    name = "undefined"
    attributes = {"type": object}

    def infer(self, type: Type) -> Type:
        return type


undefined = register(Undefined())


class Empty(Op):
    """A tensor whose elements are unspecified."""

    name = "empty"
    attributes = {"shape": Sizes, "dtype": np.dtype}
    effect = Effect.ALLOCATES

    def infer(self, shape: Shape, dtype: np.dtype) -> Array:
        require_shape(shape, supported(dtype))
        return Array(shape, dtype)

    def raises(self, shape: Shape, dtype: np.dtype) -> Errors:
        return errors_if(None in shape, ValueError)


empty = register(Empty())


class Iota(Op):
    """The int64 vector 0, 1, 2, ..., with the one size in `shape`. A negative size gives no elements."""

    name = "iota"
    attributes = {"shape": Sizes}

    def infer(self, shape: Shape) -> Array:
        require(len(shape) == 1, "the shape must have one size")
        return sized((None if shape[0] is None else max(shape[0], 0),), PY_INT.dtype)


iota = register(Iota())


class Dim(Op):
    """The size of one axis, as a Python int."""

    name = "dim"
    operands = ("x",)
    attributes = {"axis": int}

    def infer(self, x: Array, axis: int) -> Number:
        require_axes(x, (axis,))
        return PY_INT


dim = register(Dim())


class IsPacked(Op):
    """Whether a reference is contiguous in C order, as a Python bool."""

    name = "is_packed"
    operands = ("x",)

    def infer(self, x: Array) -> Number:
        require(isinstance(x, Array) and x.ref, "the operand must be a reference")
        return PY_BOOL


is_packed = register(IsPacked())


class OrderedLike(Op):
    """`x`, which NumPy would lay out in memory in the order of `model`, as `np.zeros_like` does.

    A vector has no order: on one, this says that NumPy would leave gaps between its elements.
    """

    name = "ordered_like"
    operands = ("x", "model")

    def infer(self, x: Array, model: Array) -> Array:
        require_tensors(x, model)
        return x


ordered_like = register(OrderedLike())


class Reduction(Op):
    """Folds `axes` away with an elementwise op, in no fixed order, and in the dtype that NumPy would."""

    operands = ("x",)
    attributes = {"axes": tuple, "keepdims": int}

    def __init__(
        self, name: str, combine: ew.Elementwise, start: Callable[[np.dtype], Any], allows_empty: bool
    ) -> None:
        self.name, self.combine, self.start, self.allows_empty = name, combine, start, allows_empty
        self.empty_message = f"zero-size array to reduction operation {combine.name} which has no identity"

    def is_ordered(self, dtype: np.dtype) -> bool:
        """In another order than NumPy's, a float product may overflow before it meets its zero."""
        return self.combine is ew.multiply and dtype.kind in "fc"

    def infer(self, x: Array, axes: tuple[int, ...], keepdims: int) -> Array:
        require_tensors(x)
        require_axes(x, axes)
        assert self.combine.like is not None
        if not self.allows_empty and any(x.shape[axis] == 0 for axis in axes):
            raise Invalid(ValueError(self.empty_message))
        kept = [
            (1 if axis in axes else size) for axis, size in enumerate(x.shape) if keepdims or axis not in axes
        ]
        return Array(tuple(kept), self.combine.like.reduce(np.zeros(1, x.dtype)).dtype)

    def raises(self, x: Array, axes: tuple[int, ...], keepdims: int) -> Errors:
        return errors_if(not self.allows_empty and any(x.shape[axis] is None for axis in axes), ValueError)


def _extremes(dtype: np.dtype) -> tuple[Any, Any]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    greatest = complex(np.inf, np.inf) if dtype.kind == "c" else np.inf
    return (False, True) if dtype.kind == "b" else (-greatest, greatest)


reduce_sum = register(Reduction("reduce_sum", ew.add, lambda dtype: 0, allows_empty=True))
register(Reduction("reduce_prod", ew.multiply, lambda dtype: 1, allows_empty=True))
register(Reduction("reduce_any", ew.logical_or, lambda dtype: False, allows_empty=True))
register(Reduction("reduce_all", ew.logical_and, lambda dtype: True, allows_empty=True))
reduce_max = register(
    Reduction("reduce_max", ew.maximum, lambda dtype: _extremes(dtype)[0], allows_empty=False)
)
reduce_min = register(
    Reduction("reduce_min", ew.minimum, lambda dtype: _extremes(dtype)[1], allows_empty=False)
)


class Matmul(Op):
    """`a @ b`, with NumPy's rules for vectors and for batches."""

    name = "matmul"
    operands = ("a", "b")
    MESSAGE = "matmul: Input operand 1 has a mismatch in its core dimension 0 (size {} is different from {})"

    def infer(self, a: Array, b: Array) -> Array:
        require_tensors(a, b)
        if a.rank == 0 or b.rank == 0:
            raise Invalid(ValueError("matmul: Input operand does not have enough dimensions"))
        left, right = self._inner_sizes(a, b)
        if None not in (left, right) and left != right:
            raise Invalid(ValueError(self.MESSAGE.format(right, left)))
        columns = b.shape[-1:] if b.rank > 1 else ()
        shape = (*broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *columns)
        return sized(shape, np.result_type(a.dtype, b.dtype))

    def raises(self, a: Array, b: Array) -> Errors:
        return errors_if(
            None in self._inner_sizes(a, b) or may_not_broadcast(a.shape[:-2], b.shape[:-2]), ValueError
        )

    def _inner_sizes(self, a: Array, b: Array) -> Shape:
        return a.shape[-1], b.shape[-min(2, b.rank)]


matmul = register(Matmul())


class Concat(Op):
    """The operands, joined along `axis`."""

    name = "concat"
    operands = ("*part",)
    attributes = {"axis": int}
    MESSAGE = "all the input array dimensions except for the concatenation axis must match exactly"

    def infer(self, *parts: Array, axis: int) -> Array:
        require_tensors(*parts)
        if len({part.rank for part in parts}) > 1:
            raise Invalid(ValueError("all the input arrays must have same number of dimensions"))
        require_axes(parts[0], (axis,))
        shape = []
        for position, sizes in enumerate(zip(*(part.shape for part in parts), strict=True)):
            fixed = [size for size in sizes if size is not None]
            if position == axis:
                shape.append(None if None in sizes else sum(fixed))
            elif len(set(fixed)) > 1:
                raise Invalid(ValueError(self.MESSAGE))
            else:
                shape.append(fixed[0] if fixed else None)
        return sized(tuple(shape), np.result_type(*(part.dtype for part in parts)))

    def raises(self, *parts: Array, axis: int) -> Errors:
        return errors_if(
            any(None in part.shape[:axis] + part.shape[axis + 1 :] for part in parts), ValueError
        )


concat = register(Concat())


class Take(Op):
    """The slices of `x` at `indices` along `axis`. Negative indices count from the end."""

    name = "take"
    operands = ("x", "indices")
    attributes = {"axis": int}

    def infer(self, x: Array, indices: Array, axis: int) -> Array:
        require_tensors(x, indices)
        require_axes(x, (axis,))
        if indices.dtype.kind not in "iu":
            raise Invalid(IndexError("arrays used as indices must be of integer (or boolean) type"))
        return sized((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]), x.dtype)

    def raises(self, x: Array, indices: Array, axis: int) -> Errors:
        return (IndexError,)


take = register(Take())


class TakeClipped(Take):
    """As `take`, but an index outside the axis means the nearest end, so only an empty axis can fail."""

    name = "take_clipped"

    def raises(self, x: Array, indices: Array, axis: int) -> Errors:
        return errors_if(not x.shape[axis], IndexError)


take_clipped = register(TakeClipped())
