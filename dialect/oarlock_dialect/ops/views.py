"""Ops that rearrange an array without computing. On a reference, the result shares its memory."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from oarlock_dialect.lanes import Lanes
from oarlock_dialect.ops.lowered import Lowered
from oarlock_dialect.schema import (
    Effect,
    Errors,
    Invalid,
    Op,
    Sizes,
    Unsupported,
    errors_if,
    register,
    require,
    sized,
)
from oarlock_dialect.types import PY_BOOL, PY_INT, Array, Number, Shape, describe_shape, real_dtype

FAR = 2**63 - 1
"""A slice bound past every end. With either sign, it stands for a bound that was left out."""


class View(Op):
    operands = ("x",)


def require_axes(x: object, axes: Sequence[int], extra: int = 0) -> None:
    valid = isinstance(x, Array) and all(0 <= axis < x.rank + extra for axis in axes)
    require(valid and len(set(axes)) == len(axes), "the axes do not fit the operand")


def require_shape(shape: Shape, dtype: np.dtype) -> None:
    if any(size is not None and size < 0 for size in shape):
        raise Invalid(ValueError("negative dimensions are not allowed"))
    sized(shape, dtype)


def _require_reference(x: object) -> None:
    require(isinstance(x, Array) and x.ref, "the operand must be a reference")


def stretches_to(source: Shape, target: Shape) -> bool:
    """Whether `source` can broadcast to `target`, for some sizes of the open dimensions."""
    pairs = zip(reversed(source), reversed(target), strict=False)
    return len(source) <= len(target) and all(old in (1, None, new) or new is None for old, new in pairs)


class Transpose(View):
    """Axis `k` of the result is axis `axes[k]` of `x`."""

    name = "transpose"
    attributes = {"axes": tuple}

    def infer(self, x: Array, axes: tuple[int, ...]) -> Array:
        require_axes(x, axes)
        require(len(axes) == x.rank, "every axis must be listed")
        return x.with_shape(x.shape[axis] for axis in axes)


transpose = register(Transpose())


class ExpandDims(View):
    """New axes of size 1, at the positions `axes` of the result."""

    name = "expand_dims"
    attributes = {"axes": tuple}

    def infer(self, x: Array, axes: tuple[int, ...]) -> Array:
        require_axes(x, axes, extra=len(axes))
        sizes = iter(x.shape)
        return x.with_shape(1 if axis in axes else next(sizes) for axis in range(x.rank + len(axes)))


expand_dims = register(ExpandDims())


class Slice(View):
    """Python's `start:end:step` along each of `axes`."""

    name = "slice"
    attributes = {"axes": tuple, "starts": Sizes, "ends": Sizes, "steps": Sizes}

    def infer(self, x: Array, axes: tuple[int, ...], starts: Shape, ends: Shape, steps: Shape) -> Array:
        require_axes(x, axes)
        require(len(axes) == len(starts) == len(ends) == len(steps), "each axis needs its three bounds")
        if 0 in steps:
            raise Invalid(ValueError("slice step cannot be zero"))
        shape = list(x.shape)
        for axis, *bounds in zip(axes, starts, ends, steps, strict=True):
            size = shape[axis]
            shape[axis] = None if size is None or None in bounds else len(range(size)[slice(*bounds)])
        return x.with_shape(shape)

    def raises(self, x: Array, axes: tuple[int, ...], starts: Shape, ends: Shape, steps: Shape) -> Errors:
        return errors_if(None in steps, ValueError)


slice_ = register(Slice())


class Pick(View):
    """One position along each of `axes`, which the result lacks. Negative ones count from the end."""

    name = "pick"
    attributes = {"axes": tuple, "indices": Sizes}
    MESSAGE = "index {} is out of bounds for axis {} with size {}"

    def infer(self, x: Array, axes: tuple[int, ...], indices: Shape) -> Array:
        require_axes(x, axes)
        require(len(axes) == len(indices), "each axis needs one index")
        for axis, index in zip(axes, indices, strict=True):
            size = x.shape[axis]
            if index is not None and size is not None and not -size <= index < size:
                raise Invalid(IndexError(self.MESSAGE.format(index, axis, size)))
        return x.with_shape(size for axis, size in enumerate(x.shape) if axis not in axes)

    def raises(self, x: Array, axes: tuple[int, ...], indices: Shape) -> Errors:
        return errors_if(None in (*indices, *(x.shape[axis] for axis in axes)), IndexError)


pick = register(Pick())


class Reshape(View):
    """The same elements in C order. One size may be negative, and is then what the others leave.

    As in NumPy, the result is a copy where no strides can describe it.
    """

    name = "reshape"
    attributes = {"shape": Sizes}

    def infer(self, x: Array, shape: Shape) -> Array:
        require_axes(x, ())
        unknown = [axis for axis, size in enumerate(shape) if size is not None and size < 0]
        if len(unknown) > 1:
            raise Invalid(ValueError("can only specify one unknown dimension"))
        result = [None if axis in unknown else size for axis, size in enumerate(shape)]
        require_shape(tuple(result), x.dtype)
        if None not in x.shape and None not in shape:
            total, given = (math.prod(n for n in sizes if n is not None) for sizes in (x.shape, result))
            if (given == 0 or total % given) if unknown else given != total:
                raise Invalid(
                    ValueError(f"cannot reshape array of size {total} into shape {describe_shape(shape)}")
                )
            if unknown:
                result[unknown[0]] = total // given
        return x.with_shape(result)

    def raises(self, x: Array, shape: Shape) -> Errors:
        return errors_if(None in x.shape or None in shape, ValueError)


reshape = register(Reshape())


class BroadcastTo(View):
    """`x`, repeated to fill `shape`. The result is read-only."""

    name = "broadcast_to"
    attributes = {"shape": Sizes}

    def infer(self, x: Array, shape: Shape) -> Array:
        require_axes(x, ())
        require_shape(shape, x.dtype)
        if not stretches_to(x.shape, shape):
            raise Invalid(ValueError(cannot_stretch(describe_shape(x.shape), describe_shape(shape))))
        return x.with_shape(shape)

    def raises(self, x: Array, shape: Shape) -> Errors:
        return errors_if(None in x.shape or None in shape, ValueError)


broadcast_to = register(BroadcastTo())


class Windows(View):
    """Every run of `sizes[0]` neighbours along `axis`, as a new last axis. The result is read-only."""

    name = "windows"
    attributes = {"axis": int, "sizes": Sizes}
    MESSAGE = "window shape cannot be negative, or larger than input array shape"

    def infer(self, x: Array, axis: int, sizes: Shape) -> Array:
        require_axes(x, (axis,))
        require(len(sizes) == 1, "there must be one size")
        size, (window,) = x.shape[axis], sizes
        if window is not None and (window < 0 or (size is not None and window > size)):
            raise Invalid(ValueError(self.MESSAGE))
        count = None if size is None or window is None else size - window + 1
        require_shape(shape := (*x.shape[:axis], count, *x.shape[axis + 1 :], window), x.dtype)
        return x.with_shape(shape)

    def raises(self, x: Array, axis: int, sizes: Shape) -> Errors:
        return errors_if(None in (x.shape[axis], *sizes), ValueError)


windows = register(Windows())


class Diagonal(View):
    """The diagonal of the last two axes. The result is read-only."""

    name = "diagonal"

    def infer(self, x: Array) -> Array:
        require_axes(x, (0, 1))
        rows, columns = x.shape[-2:]
        return x.with_shape((*x.shape[:-2], None if rows is None or columns is None else min(rows, columns)))


diagonal = register(Diagonal())


class Component(View):
    """The real (`part` 0) or imaginary (`part` 1) parts of a complex array."""

    name = "component"
    attributes = {"part": int}

    def infer(self, x: Array, part: int) -> Array:
        require_axes(x, ())
        require(x.dtype.kind == "c" and part in (0, 1), "the operand must be complex, and the part 0 or 1")
        return Array(x.shape, real_dtype(x.dtype), x.ref)


component = register(Component())


class Bitcast(View):
    """The same bytes, as elements of `dtype`. If those have another size, the last axis changes its length.

    That axis of a reference must then be contiguous. A tensor's always counts as contiguous.
    """

    name = "bitcast"
    attributes = {"dtype": np.dtype}
    first_format = 4
    NOT_CONTIGUOUS = "To change to a dtype of a different size, the last axis must be contiguous"
    NOT_A_DIVISOR = (
        "When changing to a larger dtype, its size must be a divisor of the total size in bytes "
        "of the last axis of the array."
    )

    def infer(self, x: Array, dtype: np.dtype) -> Array:
        require_axes(x, ())
        if dtype.itemsize == x.dtype.itemsize:
            return Array(x.shape, dtype, x.ref)
        if not x.shape:
            raise Invalid(
                ValueError("Changing the dtype of a 0d array is only supported if the itemsize is unchanged")
            )
        if (length := x.shape[-1]) is not None:
            length, rest = divmod(length * x.dtype.itemsize, dtype.itemsize)
            if rest:
                raise Invalid(ValueError(self.NOT_A_DIVISOR))
        return Array((*x.shape[:-1], length), dtype, x.ref)

    def raises(self, x: Array, dtype: np.dtype) -> Errors:
        may_have_gaps = x.ref and dtype.itemsize != x.dtype.itemsize and x.shape[-1] != 1
        return errors_if(
            may_have_gaps or (dtype.itemsize > x.dtype.itemsize and x.shape[-1] is None), ValueError
        )


bitcast = register(Bitcast())


class SameBits(Lowered):
    def emit(self, x: Lanes) -> Lanes:
        return x.bitcast(f"{'i' if x.dtype.kind == 'f' else 'f'}{x.dtype.itemsize}")


same_bits = register(
    SameBits(
        "same_bits",
        "x",
        Effect.PURE,
        True,
        {},
        "The signed integer with the bits of a float, or the reverse.",
    )
)


class AsStrided(View):
    """A reference with any `shape` and `strides`, in bytes, that starts at the first element of `x`.

    It must stay within the memory that is spanned by the array of which `x` is a view.
    """

    name = "as_strided"
    attributes = {"shape": Sizes, "strides": Sizes}
    first_format = 4
    UNEVEN = "compiled code needs strides that are multiples of the item size"

    def infer(self, x: Array, shape: Shape, strides: Shape) -> Array:
        _require_reference(x)
        if len(shape) != len(strides):
            raise Invalid(ValueError("mismatch in length of strides and shape"))
        require_shape(shape, x.dtype)
        if any(stride is not None and stride % x.dtype.itemsize for stride in strides):
            raise Unsupported(self.UNEVEN, "take this view outside the compiled function, and pass a copy in")
        return x.with_shape(shape)

    def raises(self, x: Array, shape: Shape, strides: Shape) -> Errors:
        return (ValueError,)


as_strided = register(AsStrided())


class Stride(Op):
    """How many bytes lie between neighbours along one axis of a reference, as a Python int."""

    name = "stride"
    operands = ("x",)
    attributes = {"axis": int}
    first_format = 4

    def infer(self, x: Array, axis: int) -> Number:
        _require_reference(x)
        require_axes(x, (axis,))
        return PY_INT


stride = register(Stride())


class IsWritable(Op):
    """Whether a reference may be written, as a Python bool."""

    name = "is_writable"
    operands = ("x",)
    first_format = 4

    def infer(self, x: Array) -> Number:
        _require_reference(x)
        return PY_BOOL


is_writable = register(IsWritable())


class Relax(View):
    """`x`, under a type with the dimensions `axes` open, so that it can merge with other arrays."""

    name = "relax"
    attributes = {"axes": tuple}

    def infer(self, x: Array, axes: tuple[int, ...]) -> Array:
        require_axes(x, axes)
        return x.with_shape(None if axis in axes else size for axis, size in enumerate(x.shape))


relax = register(Relax())


def cannot_stretch(source: str, target: str) -> str:
    return f"could not broadcast input array from shape {source} into shape {target}"
