"""`scipy.fft`. It has NumPy's transforms, but keeps single precision and takes real input at half the cost."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import (
    along,
    as_tuple,
    inexact,
    into,
    is_array,
    lined_up,
    require_real,
    widened,
)
from oarlock.frontend.library.numerics.fourier import scale_of
from oarlock.frontend.library.primitives import iota, known, refuse
from oarlock.frontend.library.scipy.compile_time import precomputed
from oarlock.frontend.library.scipy.long_transforms import fitted, transform
from oarlock.frontend.model.table import TABLE, implements

_LONGEST = (2**64 - 1) // 11 + 1
"""The largest target that SciPy's search for a fast length takes."""


def _operand(x: Any, workers: Any, plan: Any = None) -> Any:
    if plan is not None:
        raise NotImplementedError("Passing a precomputed plan is not yet supported by scipy.fft functions")
    if workers is not None and workers == 0:
        raise ValueError("workers must not be zero")
    return widened(inexact(x))


def _axis(x: Any, axis: Any) -> int:
    if not -x.ndim <= known(axis, "`axis`") < x.ndim:
        raise IndexError("tuple index out of range")
    return int(axis) % x.ndim


def axes_and_sizes(x: Any, s: Any, axes: Any) -> tuple[Any, Any]:
    wanted = None if s is None else as_tuple(s)
    given = tuple(range(-(x.ndim if wanted is None else len(wanted)), 0)) if axes is None else as_tuple(axes)
    if not all(-x.ndim <= axis < x.ndim for axis in known(given, "`axes`")):
        raise ValueError("axes exceeds dimensionality of input")
    chosen = tuple(_axis(x, axis) for axis in given)
    if any(chosen.count(axis) > 1 for axis in chosen):
        raise ValueError("all axes must be unique")
    if not chosen:
        refuse("a transform over no axes is not supported")
    if wanted is not None and len(wanted) != len(chosen):
        raise ValueError("when given, axes and shape arguments have to be of the same length")
    sizes = [x.shape[axis] for axis in chosen]
    if wanted is not None:
        sizes = [size if n == -1 else operator.index(n) for size, n in zip(sizes, wanted, strict=True)]
    for size in sizes:
        _require_points(size)
    return chosen, tuple(sizes)


def _require_points(count: Any) -> None:
    if count < 1:
        raise ValueError(f"invalid number of data points ({count}) specified")


def _overwriting(x: Any, result: Any, overwrite_x: Any) -> Any:
    """With `overwrite_x`, SciPy works in an array that has the result's dtype and needs no padding."""
    if not (overwrite_x and is_array(x) and x.dtype == result.dtype):
        return result
    if any(have < need for have, need in zip(x.shape, result.shape, strict=True)):
        return result
    return into(x if x.shape == result.shape else x[tuple(slice(size) for size in result.shape)], result)


def transformed(name: str, x: Any, axes: tuple[int, ...], sizes: Any, norm: Any = None) -> Any:
    """A real transform takes the last of the axes, and complex ones take the others."""
    is_real = x.dtype.kind == "f"
    if name == "rfft" and not is_real:
        raise TypeError("x must be a real sequence")
    if name in ("fft", "ifft") and is_real:
        return _of_real_input(name, x, axes, sizes, norm)
    if len(axes) > 1:  # What a later step would cut off need not be transformed.
        for axis, size in zip(axes, sizes, strict=True):
            x = x[along(axis, slice(size // 2 + 1 if name == "irfft" and axis == axes[-1] else size))]
    x = x.astype(np.result_type(x, np.complex64), copy=False) if name == "irfft" else x
    for k in tuple(range(len(axes)))[:: 1 if name == "irfft" else -1]:
        step = name if k == len(axes) - 1 else name.replace("r", "")
        x = transform(step, x, scale_of(step, sizes[k], norm, x.real.dtype), axes[k], sizes[k])
    return x


def _of_real_input(name: str, x: Any, axes: tuple[int, ...], sizes: Any, norm: Any) -> Any:
    """Half of the spectrum is computed. The other half is its conjugate, with every frequency negated."""
    last, points = axes[-1], sizes[-1]
    opposite = "forward" if norm in (None, "backward") else "backward" if norm == "forward" else norm
    half = transformed("rfft", x, axes, sizes, norm if name == "fft" else opposite)
    rest = half[along(last, slice((points - 1) // 2, 0, -1))]
    for axis in axes[:-1]:
        rest = np.roll(np.flip(rest, axis), 1, axis)
    return np.concatenate((half, rest.conj()) if name == "fft" else (half.conj(), rest), last)


def _define(name: str) -> None:
    @implements(f"scipy.fft.{name}")
    def along_one(
        x: Any,
        n: Any = None,
        axis: Any = -1,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
        *,
        plan: Any = None,
    ) -> Any:
        values = _operand(x, workers, plan)
        k = _axis(values, axis)
        default = 2 * (values.shape[k] - 1) if name == "irfft" else values.shape[k]
        points = default if n is None else operator.index(n)
        if name == "irfft" and n is not None and points == 0:
            points = 1
        _require_points(points)
        result = transformed(name, values, (k,), (points,), known(norm, "`norm`"))
        return _overwriting(x, result, "r" not in name and overwrite_x)

    for suffix, default_axes in (("2", (-2, -1)), ("n", None)):

        @implements(f"scipy.fft.{name}{suffix}")
        def along_several(
            x: Any,
            s: Any = None,
            axes: Any = default_axes,
            norm: Any = None,
            overwrite_x: Any = False,
            workers: Any = None,
            *,
            plan: Any = None,
        ) -> Any:
            values = _operand(x, workers, plan)
            chosen, sizes = axes_and_sizes(values, s, axes)
            if name == "irfft" and s is None:
                sizes = (*sizes[:-1], max(2 * (sizes[-1] - 1), 1))
            result = transformed(name, values, chosen, sizes, known(norm, "`norm`"))
            return _overwriting(x, result, "r" not in name and overwrite_x)


for _name in ("fft", "ifft", "rfft", "irfft"):
    _define(_name)

for _name in ("fftfreq", "rfftfreq", "fftshift", "ifftshift"):
    implements(f"scipy.fft.{_name}")(TABLE[getattr(np.fft, _name)].function)


@implements("scipy.fft.next_fast_len")
def next_fast_len(target: Any, real: Any = False) -> Any:
    least = operator.index(target)
    if least < 0:
        raise ValueError("Target length must be positive")
    if least > _LONGEST:
        raise ValueError(f"Target length is too large to perform an FFT: {least}")
    return precomputed(_smooth_number, least, (5, 3) if known(real, "`real`") else (11, 7, 5, 3), 1)


def _smooth_number(least: int, primes: tuple[int, ...], factor: int) -> int:
    """The first number from `least` on that is `factor` times powers of 2 and of `primes`."""
    if not primes:
        while factor < least:
            factor *= 2
        return factor if least else 0
    best = 2 * least + factor
    while True:
        best = min(best, _smooth_number(least, primes[1:], factor))
        if factor > best // primes[0]:
            return best
        factor *= primes[0]


def _cosine_transform(x: Any, kind: int, axis: int, points: Any, scale: Any, orthogonalize: Any) -> Any:
    """Makhoul's method: a real FFT of the even samples followed by the odd ones in reverse."""
    _require_points(points)
    x = fitted(x, axis, points)
    result, kept, evens = np.empty(x.shape, x.dtype), points // 2 + 1, (points + 1) // 2
    angles = iota(kept) * (np.pi / (2 * points))
    cosines, sines = (lined_up(f(angles).astype(x.dtype), axis, x.ndim) for f in (np.cos, np.sin))
    first, low, high = (along(axis, part) for part in (slice(1), slice(kept), slice(-1, -evens, -1)))
    even, odd = along(axis, slice(0, None, 2)), along(axis, slice(1, None, 2))
    if kind == 2:
        spectrum = transform(
            "rfft", np.concatenate((x[even], np.flip(x[odd], axis)), axis), 2 * scale, axis, points
        )
        result[low] = spectrum.real * cosines + spectrum.imag * sines
        result[high] = (spectrum.real * sines - spectrum.imag * cosines)[along(axis, slice(1, evens))]
        if orthogonalize:
            result[first] *= 0.5**0.5
        return result
    spectrum = np.empty(x[low].shape, np.result_type(x, np.complex64))
    later = along(axis, slice(1, kept))
    direct, mirrored = x[later], x[along(axis, slice(-1, -kept, -1))]
    spectrum[first] = x[first] * (2**0.5 if orthogonalize else 1)
    spectrum.real[later] = direct * cosines[1:] + mirrored * sines[1:]
    spectrum.imag[later] = direct * sines[1:] - mirrored * cosines[1:]
    samples = transform("irfft", spectrum, scale, axis, points)
    result[even] = samples[along(axis, slice(evens))]
    result[odd] = np.flip(samples[along(axis, slice(evens, None))], axis)
    return result


def _cosine_transforms(
    name: str, x: Any, kind: Any, axes: Any, sizes: Any, norm: Any, orthogonalize: Any
) -> Any:
    require_real(x, name)
    if known(kind, "`type`") in (1, 4):
        refuse(f"`{name}` supports only types 2 and 3")
    if kind not in (2, 3):
        raise ValueError("invalid DCT type")
    is_orthogonal = known(norm, "`norm`") == "ortho" if orthogonalize is None else orthogonalize
    for axis, points in zip(axes, sizes, strict=True):
        scale = scale_of(name, 2 * points, norm, x.dtype)
        x = _cosine_transform(x, kind if name == "dct" else 5 - kind, axis, points, scale, is_orthogonal)
    return x


def _define_cosine(name: str) -> None:
    @implements(f"scipy.fft.{name}")
    def along_one(
        x: Any,
        type: Any = 2,
        n: Any = None,
        axis: Any = -1,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
        orthogonalize: Any = None,
    ) -> Any:
        values = _operand(x, workers)
        k = _axis(values, axis)
        points = values.shape[k] if n is None else operator.index(n)
        result = _cosine_transforms(name, values, type, (k,), (points,), norm, orthogonalize)
        return _overwriting(x, result, overwrite_x)

    @implements(f"scipy.fft.{name}n")
    def along_several(
        x: Any,
        type: Any = 2,
        s: Any = None,
        axes: Any = None,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
        *,
        orthogonalize: Any = None,
    ) -> Any:
        values = _operand(x, workers)
        result = _cosine_transforms(name, values, type, *axes_and_sizes(values, s, axes), norm, orthogonalize)
        return _overwriting(x, result, overwrite_x)


for _name in ("dct", "idct"):
    _define_cosine(_name)
