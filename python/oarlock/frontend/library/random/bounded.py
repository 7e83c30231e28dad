"""Integers in a range: by masking and rejecting, as `RandomState` draws them, or by Lemire's multiplication."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import is_array, is_scalar, joint_shape
from oarlock.frontend.library.primitives import apply, is_known, refuse
from oarlock.frontend.library.random.constraints import reject
from oarlock.frontend.library.random.sampling import count_in, flattened, repeated, shape_for
from oarlock.frontend.library.random.state import drawing, unforeseeable

_ALL_32, _ALL_64 = np.uint64(2**32 - 1), np.uint64(2**64 - 1)
_FEW = 64


def _mask_for(most: Any) -> Any:
    return _ALL_64 >> apply("leading_zeros", most)


def _by_mask(digit: Any, width: int, most: Any) -> tuple[Any, Any]:
    """What a digit of `width` bits gives, and whether that is to be kept."""
    drawn = digit & _mask_for(most)
    return drawn, drawn <= most


def _by_product(digit: Any, width: int, most: Any) -> tuple[Any, Any]:
    largest, choices = np.uint64(2**width - 1), most + 1
    fraction = digit * choices & largest
    # The division is slow, and seldom needed.
    is_kept = fraction > most or choices == 0 or fraction >= (largest - most) % choices
    if width < 64:
        return digit * choices >> width, is_kept
    return apply("multiply_high", digit, choices) if choices else digit, is_kept


def _of_digits(next_digit: Any, width: int, most: Any, masks: bool) -> Any:
    if most == 0:
        return np.uint64(0)
    while True:
        drawn, is_kept = (_by_mask if masks else _by_product)(np.uint64(next_digit()), width, most)
        if is_kept:
            return drawn


def _fill(target: Any, start: Any, draw_digits: Any, width: int, most: Any, masks: bool) -> None:
    """Each round draws a digit for each element that is missing, so no word is left over, and no test is a branch."""
    filled = 0
    drawing(True)
    while filled < len(target):
        digits = draw_digits(len(target) - filled)
        for digit in digits:
            if width < 32 and filled == len(target):
                break
            drawn, is_kept = (_by_mask if masks else _by_product)(np.uint64(digit), width, most)
            target[filled] = target.dtype.type(start + drawn)
            filled += int(is_kept)
    drawing(False)


def _many(bits: Any, count: int, kind: np.dtype, start: Any, most: Any, masks: bool) -> Any:
    drawn = np.empty(count, kind)
    if most == 0:
        drawn[:] = kind.type(start)
    elif kind.kind == "b":
        drawn[:] = _narrow_digits(bits, 1, count)[:count]
    elif kind.itemsize == 8 and most > _ALL_32:
        # Most ranges that come at run time are narrow, so this path is kept quick to compile.
        wide = bits.uint64s if is_known(most) else lambda count: repeated(bits.next_uint64, count, np.uint64)
        _fill(drawn, start, wide, 64, most, masks)
    else:
        width = min(_width_of(kind), 32)
        _fill(drawn, start, lambda count: _narrow_digits(bits, width, count), width, most, masks)
    return drawn


def _width_of(kind: np.dtype) -> int:
    return 1 if kind.kind == "b" else 8 * kind.itemsize


def _narrow_digits(bits: Any, width: int, count: int) -> Any:
    """At least `count`: all the digits of as few 32-bit words as have that many."""
    words = bits.uint32s((count * width + 31) // 32)
    if width == 1:
        return (words[:, None] >> np.arange(32, dtype=np.uint32)).astype(np.uint8).reshape(-1) & 1
    return words.view(f"u{width // 8}")


def up_to(bits: Any, most: Any, masks: bool) -> Any:
    """A uint64 from 0 to `most`, which is one too."""
    if most > _ALL_32:
        return _of_digits(bits.next_uint64, 64, most, masks)
    return _of_digits(bits.next_uint32, 32, most, masks)


def position_up_to(bits: Any, most: int, masks: bool) -> int:
    """As `up_to`, for Python ints."""
    return unforeseeable(int(np.int64(up_to(bits, np.uint64(np.int64(most)), masks))))


class _Digits:
    """Deals out 32 bits in narrower parts. What is left at the end of a call is lost."""

    def __init__(self, bits: Any, width: int) -> None:
        self.bits, self.width, self.word, self.left = bits, width, np.uint32(0), 0

    def next(self) -> Any:
        if self.left == 0:
            self.word, self.left = self.bits.next_uint32(), 32 // self.width
        digit = self.word & 2**self.width - 1
        self.word, self.left = self.word >> self.width, self.left - 1
        return digit


def _whole(bound: Any) -> Any:
    if is_scalar(bound):
        return bound if isinstance(bound, np.uint64) else int(bound)
    array = np.asarray(bound)
    if array.dtype.kind not in "biu":
        refuse(
            "the bounds of random integers cannot be an array of floats", "convert them with `astype(int)`"
        )
    return array if array.dtype == np.uint64 else array.astype(np.int64)


def _wrapped(bound: Any) -> Any:
    return (
        np.uint64(bound % 2**64)
        if is_known(bound) and type(bound) is int
        else np.asarray(bound).astype(np.uint64)[()]
    )


def _check_bounds(low: Any, high: Any, dtype: np.dtype, closed: bool) -> None:
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if least > -(2**63) or is_known(low):
        reject(low < least, f"low is out of bounds for {dtype}")
    if most < 2**63 - 1 or is_known(high) or np.asarray(high).dtype == np.uint64:
        reject(high > most + (not closed), f"high is out of bounds for {dtype}")
    is_empty = low > high if closed else low >= high
    if is_empty.any() if is_array(is_empty) else is_empty:
        if low.any() if is_array(low) else low:
            raise ValueError("low > high" if closed else "low >= high")
        raise ValueError("high < 0" if closed else "high <= 0")


def integers(bits: Any, low: Any, high: Any, size: Any, dtype: Any, closed: bool, masks: bool) -> Any:
    """Those from `low` to `high`, which is one of them if the range is `closed`."""
    kind = np.dtype(dtype)
    if kind.kind not in "biu":
        raise TypeError(f"Unsupported dtype {kind!r} for {'randint' if masks else 'integers'}")
    first, last = (0, _whole(low)) if high is None else (_whole(low), _whole(high))
    shape = shape_for(size)
    if shape is not None and count_in(shape) == 0:
        return np.empty(shape, kind)
    _check_bounds(first, last, kind, closed)
    start = _wrapped(first)
    most = _wrapped(last) - start - np.uint64(not closed)
    digits = _Digits(bits, _width_of(kind))

    def offset(most: Any) -> Any:
        if kind.itemsize == 8:
            return up_to(bits, most, masks)
        return _of_digits(bits.next_uint32 if kind.itemsize == 4 else digits.next, digits.width, most, masks)

    if is_array(most):
        if shape is not None and joint_shape(shape, most.shape) != shape:
            raise NotImplementedError(
                "the bounds of random integers must broadcast to `size` in compiled code"
            )
        shape = most.shape if shape is None else shape
        offsets = repeated(offset, count_in(shape), np.uint64, *flattened((most,), shape))
        return np.ascontiguousarray((start + offsets.reshape(shape)).astype(kind))
    if shape is not None:
        count = count_in(shape)
        if is_known(count) and count <= _FEW:
            return repeated(lambda: kind.type(start + offset(most)), count, kind).reshape(shape)
        return _many(bits, count, kind, start, most, masks).reshape(shape)
    drawn = unforeseeable(kind.type(start + offset(most)))
    return drawn.item() if dtype is int or dtype is bool else drawn
