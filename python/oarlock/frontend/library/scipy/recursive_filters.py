"""The filters of `scipy.signal` that keep a state from sample to sample, in transposed direct form II."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.library.common import axis_of, unordered
from oarlock.frontend.library.primitives import is_known, known
from oarlock.frontend.model.table import implements

_FEW_DELAYS = 12
"""Up to this many, in a number that is known at compile time, stay in registers."""


def _working_dtype(*given: Any) -> Any:
    dtype = np.result_type(*[np.asarray(x) for x in given if x is not None])
    if dtype.char not in "fdFD":
        raise NotImplementedError(f"input type '{dtype}' not supported")
    return dtype


def lines_along(x: Any, axis: int) -> Any:
    """A view of a packed array, whose lines along `axis` are those along the middle one of three axes."""
    return x.reshape(math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :]))


def _convolve_in_place(b: Any, line: Any, delays: Any) -> None:
    """Without feedback, no sum waits for another."""
    sums = np.convolve(b, line)
    sums[: len(delays)] += delays
    line[:], delays[:] = sums[: len(line)], sums[len(line) :]


def _filter_in_place(b: Any, a: Any, line: Any, delays: Any) -> None:
    """There is at least one delay, and `b` and `a` have one element more. `a[0]` is taken for 1."""
    count = len(delays)
    if is_known(count) and count <= _FEW_DELAYS:
        places = tuple(range(count))
        gain, held = b[0], tuple(delays[k] for k in places)
        forward, back = tuple(b[k + 1] for k in places), tuple(a[k + 1] for k in places)
        for i, x in enumerate(line):
            line[i] = y = held[0] + gain * x
            fed = (*(held[k + 1] + x * forward[k] for k in places[:-1]), x * forward[-1])
            held = tuple(fed[k] - y * back[k] for k in places)
        for k in places:
            delays[k] = held[k]
        return
    first = delays[0]
    for i, x in enumerate(line):
        line[i] = y = first + b[0] * x
        first = (delays[1] + x * b[1] if count > 1 else x * b[1]) - y * a[1]
        for k in range(1, count - 1):
            delays[k] = delays[k + 1] + x * b[k + 1] - y * a[k + 1]
        delays[count - 1] = x * b[count] - y * a[count]
    delays[0] = first


def _initial_delays(zi: Any, x: Any, axis: int, count: Any, dtype: Any) -> Any:
    shape = (*x.shape[:axis], count, *x.shape[axis + 1 :])
    if zi is not None and (np.ndim(zi) != x.ndim or np.shape(zi)[axis] != count):
        raise ValueError(f"Unexpected shape for zi: expected {shape}, found {np.shape(zi)}.")
    return np.array(np.broadcast_to(0 if zi is None else zi, shape), dtype, order="C")


@implements("scipy.signal.lfilter")
def _lfilter(b: Any, a: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    numerator, denominator, signal = np.atleast_1d(b), np.atleast_1d(a), np.asarray(x)
    for name, given in (("b", numerator), ("a", denominator)):
        if given.ndim != 1 or len(given) == 0:
            raise ValueError(f"Parameter {name} is not a non-empty 1d array")
    if not -signal.ndim <= known(axis, "`axis`") < signal.ndim:
        if len(denominator) == 1 and signal.ndim:
            raise (
                IndexError("axis out of range")
                if zi is not None
                else np.exceptions.AxisError("axis out of range")
            )
        raise ValueError("selected axis is out of range")
    k, dtype = axis_of(axis, signal.ndim), _working_dtype(numerator, denominator, signal, zi)
    count = max(len(numerator), len(denominator)) - 1
    y, state = np.array(signal, dtype, order="C"), _initial_delays(zi, signal, k, count, dtype)
    if len(denominator) == 1 and signal.size == 0:
        raise ValueError("the signal cannot be empty")
    if len(denominator) > 1 and denominator[0] == 0:
        raise ValueError("filter coefficient a[0] == 0 is not supported")
    scaled = np.zeros((2, count + 1), dtype)
    scaled[0, : len(numerator)], scaled[1, : len(denominator)] = numerator, denominator
    scaled = scaled / scaled[1, 0]
    lines, delays = lines_along(y, k), lines_along(state, k)
    for i in range(lines.shape[0]):
        for j in range(lines.shape[2]):
            if len(denominator) == 1:
                _convolve_in_place(scaled[0], lines[i, :, j], delays[i, :, j])
            else:
                _filter_in_place(scaled[0], scaled[1], lines[i, :, j], delays[i, :, j])
    if len(denominator) == 1:  # SciPy then lays each line out as a part of a longer row.
        y, state = unordered(y), unordered(state)
    return y if zi is None else (y, state)
