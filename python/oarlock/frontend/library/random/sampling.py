"""Turns a way to draw one value into a method with NumPy's rules for `size` and for array parameters."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import as_tuple, is_array, is_scalar, joint_shape, require_safe_cast
from oarlock.frontend.library.random.state import draw, drawing, unforeseeable
from oarlock.frontend.model.table import primitive
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops.random import DISTRIBUTIONS


def parameter(given: Any, dtype: Any = np.float64) -> Any:
    """A Python `float` or `int`, or else an array of `dtype`."""
    require_safe_cast(given, dtype)
    if not is_scalar(given):
        return np.asarray(given, dtype)
    return float(given) if np.dtype(dtype).kind == "f" else int(given)


def shape_for(size: Any, *parameters: Any) -> Any:
    """The shape of a draw, or `None` for one Python number."""
    shape, has_arrays = (), False
    for given in parameters:
        if is_array(given):
            shape, has_arrays = joint_shape(shape, given.shape), True  # type: ignore[assignment]
    if size is None:
        return shape if has_arrays else None
    wanted = tuple([operator.index(n) for n in as_tuple(size)])
    for n in wanted:
        if n < 0:
            raise ValueError("negative dimensions are not allowed")
    if has_arrays and (joint := joint_shape(wanted, shape)) != wanted:
        raise ValueError(
            f"Output size {wanted} is not compatible with broadcast dimensions of inputs {joint}."
        )
    return wanted


def count_in(shape: tuple[int, ...]) -> int:
    return math.prod(shape)


def flattened(parameters: tuple[Any, ...], shape: tuple[int, ...]) -> tuple[Any, ...]:
    """Each array among them as a vector, with a value for each element of `shape`."""
    return tuple([np.broadcast_to(x, shape).reshape(-1) if is_array(x) else x for x in parameters])


def repeated(draw_one: Any, count: int, dtype: Any, *parameters: Any) -> Any:
    """A vector of draws. A parameter is a vector with a value for each, or anything else to pass as it is."""
    drawn = np.empty(count, dtype)
    drawing(True)
    for k in range(count):
        drawn[k] = draw_one(*[_element(x, k) for x in parameters])
    drawing(False)
    return drawn


def _element(given: Any, k: int) -> Any:
    if not is_array(given):
        return given
    return given[k] if given.dtype.kind == "u" else given[k].item()


def sampled(draw_one: Any, size: Any, dtype: Any, *parameters: Any) -> Any:
    """`draw_one(*parameters)`, for each element. Numbers and arrays among those have been through `parameter`."""
    if (shape := shape_for(size, *parameters)) is None:
        return unforeseeable(draw_one(*parameters))
    return repeated(draw_one, count_in(shape), dtype, *flattened(parameters, shape)).reshape(shape)


def standard(draw_one: Any, draw_many: Any, size: Any, *parameters: Any) -> Any:
    """Draws that need no parameters, in the shape that those give. `draw_many` takes a count."""
    if (shape := shape_for(size, *parameters)) is None:
        return draw_one()
    return draw_many(count_in(shape)).reshape(shape)


@primitive
def _dtypes_of(t: Tracer, distribution: str) -> tuple[np.dtype, ...]:
    return tuple(map(np.dtype, DISTRIBUTIONS[distribution].parameters))


def called(bits: Any, distribution: str, size: Any, *parameters: Any) -> Any:
    """As `sampled`, with NumPy's C function `random_<distribution>`."""
    shape = shape_for(size, *parameters)
    given = parameters if shape is None else flattened(parameters, shape)
    typed = [dtype.type(x) for x, dtype in zip(given, _dtypes_of(distribution), strict=True)]
    drawn = draw(bits.words, bits.NAME, distribution, 1 if shape is None else count_in(shape), *typed)
    return drawn[0].item() if shape is None else drawn.reshape(shape)


def stored_in(out: Any, size: Any, dtype: Any, draw_sized: Any) -> Any:
    """`draw_sized(size)`, or `out` once it is filled."""
    if out is None:
        return draw_sized(size)
    if not (out.flags.writeable and (out.flags.c_contiguous or out.flags.f_contiguous)):
        raise ValueError(
            "Supplied output array must be contiguous, writable, aligned, and in machine byte-order."
        )
    if out.dtype != dtype:
        raise TypeError(
            f"Supplied output array has the wrong type. Expected {np.dtype(dtype)}, got {out.dtype}"
        )
    if size is not None and as_tuple(size) != out.shape:
        raise ValueError("size must match out.shape when used together")
    drawn = draw_sized(out.shape)
    if out.flags.c_contiguous:
        out[...] = drawn
    else:
        out.T[...] = drawn.reshape(out.T.shape)
    return out


def shifted(loc: Any, scale: Any, drawn: Any) -> Any:
    """`loc + scale * drawn`, in C order like every draw."""
    if not is_array(drawn):
        return loc + scale * drawn
    drawn[...] = loc + scale * drawn
    return drawn
