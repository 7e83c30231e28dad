"""`numpy.fft`."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import as_tuple, axis_of, inexact, into, ordered_like
from oarlock.frontend.library.primitives import fourier, iota, known
from oarlock.frontend.model.table import implements


def _is_scaled(name: str, norm: Any) -> bool:
    if known(norm, "`norm`") not in (None, "backward", "ortho", "forward"):
        raise ValueError(f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".')
    return norm == "ortho" or (norm == "forward") != name.startswith("i")


def scale_of(name: str, points: Any, norm: Any, dtype: np.dtype) -> Any:
    """What `norm` multiplies the plain sums of a transform by. The name of an inverse begins with `i`."""
    count = np.asarray(points if _is_scaled(name, norm) else 1).astype(dtype)
    return 1 / (np.sqrt(count) if norm == "ortho" else count)


def _transform(name: str, a: Any, n: Any, axis: Any, norm: Any) -> Any:
    x = np.asarray(a)
    along, real, is_scaled = axis_of(axis, x.ndim), inexact(x).real.dtype, _is_scaled(name, norm)
    if name == "rfft" and x.dtype.kind == "c":
        raise TypeError("`rfft` takes real numbers")
    points = n if n is not None else 2 * (x.shape[along] - 1) if name == "irfft" else x.shape[along]
    scale = scale_of(name, points, norm, real)
    # NumPy works in single precision only where both the array and the scale fit such a loop exactly.
    single, double = (np.float32, np.float64) if name == "rfft" else (np.complex64, np.complex128)
    working = x.astype(single if is_scaled and x.dtype == single else double, copy=False)
    sums = fourier(name, working, scale.astype(working.real.dtype), along, points)
    result = sums.astype(real if name == "irfft" else np.result_type(real, np.complex64), copy=False)
    return ordered_like(result, x)


def _over_axes(name: str, a: Any, s: Any, axes: Any, norm: Any) -> Any:
    """A real transform takes the last of the axes, and complex ones take the others."""
    x = np.asarray(a)
    chosen = tuple(range(-(x.ndim if s is None else len(s)), 0) if axes is None else axes)
    if s is not None and len(s) != len(chosen):
        raise ValueError("Shape and axes have different lengths.")
    wanted = (None,) * len(chosen) if s is None else s
    sizes = [x.shape[axis] if size == -1 else size for size, axis in zip(wanted, chosen, strict=True)]
    if name.endswith("rfft") and not chosen:
        raise IndexError("a real transform needs an axis")
    for k in tuple(range(len(chosen)))[:: 1 if name == "irfft" else -1]:
        x = _transform(name if k == len(chosen) - 1 else name.replace("r", ""), x, sizes[k], chosen[k], norm)
    return x


def _define(name: str) -> None:
    @implements(getattr(np.fft, name))
    def along_one(a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None) -> Any:
        return into(out, _transform(name, a, n, axis, norm))

    @implements(getattr(np.fft, f"{name}2"))
    def along_two(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
        return _over_axes(name, a, s, axes, norm)

    @implements(getattr(np.fft, f"{name}n"))
    def along_all(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
        return _over_axes(name, a, s, axes, norm)


for _name in ("fft", "ifft", "rfft", "irfft"):
    _define(_name)


def _frequency_step(n: Any, d: Any) -> Any:
    if not isinstance(n, int | np.integer):
        raise ValueError("n should be an integer")
    return 1.0 / (n * d)


@implements(np.fft.fftfreq)
def _frequencies(n: Any, d: Any = 1.0) -> Any:
    step = _frequency_step(n, d)
    if n < 0:
        raise ValueError("negative dimensions are not allowed")
    return np.where(iota(n) <= (n - 1) // 2, iota(n), iota(n) - int(n)) * step


@implements(np.fft.rfftfreq)
def _real_frequencies(n: Any, d: Any = 1.0) -> Any:
    return _frequency_step(n, d) * iota(n // 2 + 1)


def _shifted(a: Any, axes: Any, sign: int) -> Any:
    x = np.asarray(a)
    chosen = as_tuple(range(x.ndim) if axes is None else axes)
    return np.roll(x, [sign * (x.shape[axis] // 2) for axis in chosen], chosen)


@implements(np.fft.fftshift)
def _shift(x: Any, axes: Any = None) -> Any:
    return _shifted(x, axes, 1)


@implements(np.fft.ifftshift)
def _shift_back(x: Any, axes: Any = None) -> Any:
    return _shifted(x, axes, -1)
