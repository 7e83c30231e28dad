"""The convolutions and correlations of `scipy.signal`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.library.common import along, as_tuple, conjugated, inexact, is_weak, widened
from oarlock.frontend.library.numerics.calculus import window_sums
from oarlock.frontend.library.primitives import known, refuse, warn
from oarlock.frontend.library.scipy.compile_time import unsupported_if
from oarlock.frontend.library.scipy.fft import axes_and_sizes, next_fast_len, transformed
from oarlock.frontend.model.table import implements

_PADDINGS: dict[str, Any] = {
    **dict.fromkeys(("fill", "pad"), "constant"),
    **dict.fromkeys(("wrap", "circular"), "wrap"),
    **dict.fromkeys(("symm", "symmetric"), "symmetric"),
}
"""What `np.pad` calls each boundary."""

_COSTS = {
    ("valid", 1): (1.89095737e-09, 2.1364985e-10, -1e-3),
    ("full", 1): (1.7649070e-09, 2.1414831e-10, -1e-3),
    ("same", 1): (3.2646654e-09, 2.8478277e-10, -1e-3),
    ("longer kernel", 1): (3.21635404e-09, 1.1773253e-08, -1e-5),
    ("valid", 2): (1.85927e-09, 2.11242e-08, -1e-4),
    ("full", 2): (1.99817e-09, 1.66174e-08, -1e-4),
    ("same", 2): (2.04735e-09, 1.55367e-08, -1e-4),
}
"""By mode and rank, the seconds that SciPy reckons for a step of an FFT, for a direct product, and for the rest."""

_PRODUCTS_PER_STEP = 8
"""How many direct products compiled code makes in the time of one step of an FFT."""


def _require_mode(mode: Any) -> None:
    if known(mode, "`mode`") not in ("full", "same", "valid"):
        raise ValueError("Acceptable mode flags are 'valid', 'same', or 'full'.")


def _operands(in1: Any, in2: Any) -> tuple[Any, Any]:
    x, y = np.asarray(in1), np.asarray(in2)
    if x.ndim != y.ndim:
        raise ValueError("in1 and in2 should have the same dimensionality")
    return x, y


def _require_nested(sizes: Any) -> None:
    """In mode `valid`, one operand slides within the other. `sizes` has both of theirs along each axis."""
    covers = is_covered = True
    for mine, theirs in sizes:
        covers, is_covered = covers & (mine >= theirs), is_covered & (mine <= theirs)
    if not covers | is_covered:
        raise ValueError("For 'valid' mode, one must be at least as large as the other in every dimension")


def _require_elements(x: Any, y: Any) -> None:
    unsupported_if((x.size == 0) | (y.size == 0), "a convolution with an empty operand")


def _kept_size(mine: Any, theirs: Any, mode: str) -> Any:
    return mine if mode == "same" else mine + theirs - 1 if mode == "full" else abs(mine - theirs) + 1


def _margins(kernel: Any, mode: str) -> Any:
    """How far a convolution reads before each axis, and after it."""
    return [(n - 1, n - 1) if mode == "full" else (n // 2, (n - 1) // 2) for n in kernel.shape]


def _direct(x: Any, y: Any, mode: Any) -> Any:
    if x.ndim == 1 and (mode != "same" or len(x) >= len(y)):
        return np.convolve(x, y, mode)
    larger, kernel = (y, x) if mode != "same" and y.size > x.size else (x, y)
    return window_sums(larger if mode == "valid" else np.pad(larger, _margins(kernel, mode)), np.flip(kernel))


def _is_broadcast(x: Any, y: Any, axis: int) -> Any:
    return (x.shape[axis] == 1) | (y.shape[axis] == 1)


def _full_by_fft(x: Any, y: Any, axes: tuple[int, ...]) -> Any:
    if not axes:
        return x * y
    k, is_real = axes[-1], x.dtype.kind == "f" and y.dtype.kind == "f"
    if _is_broadcast(x, y, k):
        return _full_by_fft(x, y, axes[:-1])
    full, name = x.shape[k] + y.shape[k] - 1, "rfft" if is_real else "fft"
    where = (k,), (next_fast_len(full, is_real),)
    spectrum = _full_by_fft(transformed(name, x, *where), transformed(name, y, *where), axes[:-1])
    return transformed(f"i{name}", spectrum, *where)[along(k, slice(full))]


def _middle(whole: Any, x: Any, y: Any, mode: str, axes: tuple[int, ...]) -> Any:
    """The part of the full convolution of `x` and `y` that `mode` keeps."""
    index = []
    for k, full in enumerate(whole.shape):
        kept = _kept_size(x.shape[k], y.shape[k], mode) if k in axes or mode == "same" else full
        index.append(slice((full - kept) // 2, (full + kept) // 2))
    return whole[tuple(index)].copy()


@implements("scipy.signal.fftconvolve")
def _fftconvolve(in1: Any, in2: Any, mode: Any = "full", axes: Any = None) -> Any:
    x, y = _operands(in1, in2)
    if x.ndim == 0:
        return x * y
    given, x, y = np.result_type(x, y), widened(inexact(x)), widened(inexact(y))
    if x.ndim == 1 and np.result_type(x, y) == np.float64 and (x.size == 0 or y.size == 0):
        return np.zeros(0)
    _require_elements(x, y)
    _require_mode(mode)
    if axes is not None and not as_tuple(axes):
        raise ValueError("when provided, axes cannot be empty")
    chosen, _ = axes_and_sizes(x, None, axes)
    if mode == "valid":
        _require_nested([(1, 1) if _is_broadcast(x, y, k) else (x.shape[k], y.shape[k]) for k in chosen])
    if given != np.result_type(x, y):  # Where SciPy takes no transform at all, it keeps that dtype.
        is_product = all(_is_broadcast(x, y, k) for k in chosen)
        unsupported_if(is_product, f"`fftconvolve` of {given} with a single element")
    return _middle(_full_by_fft(x, y, chosen), x, y, mode, chosen)


def _work(x_shape: Any, y_shape: Any, mode: str) -> tuple[float, float]:
    """The steps of the FFTs, and the products of the direct method, as SciPy counts them."""
    full = kept = mine = theirs = 1.0
    for m, n in zip(x_shape, y_shape, strict=True):
        full, kept, mine, theirs = full * (m + n - 1), kept * _kept_size(m, n, mode), mine * m, theirs * n
    products = mine * theirs
    if mode == "valid" or (mode == "full" and len(x_shape) > 1):
        products = min(mine, theirs) * kept
    elif mode == "same" and len(x_shape) == 1 and mine >= theirs:
        products -= (theirs // 2) * ((theirs + 1) // 2)
    return 3 * full * math.log(full), products


def _takes_fft(x: Any, y: Any, mode: str) -> Any:
    """SciPy's choice shows only where an FFT spreads a NaN or an infinity. Otherwise the faster method serves."""
    steps, products = _work(x.shape, y.shape, mode)
    is_longer = mode == "same" and x.ndim == 1 and y.size > x.size
    costs = _COSTS["longer kernel", 1] if is_longer else _COSTS[mode, min(x.ndim, 2)]
    if costs[0] * steps >= costs[1] * products + costs[2]:
        return False
    if products < _PRODUCTS_PER_STEP * steps:
        return not (np.isfinite(x).all() and np.isfinite(y).all())
    if x.dtype.kind in "fc":
        return True
    peaks = [abs(z.astype(np.float64)).max() for z in (x, y)]
    return bool(peaks[0] * peaks[1] * min(x.size, y.size) < 2.0**52)  # The sums must survive rounding.


@implements("scipy.signal.convolve")
def _convolve(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    x, y = _operands(in1, in2)
    if x.ndim == 0:
        return x * y
    _require_mode(mode)
    if known(method, "`method`") not in ("auto", "direct", "fft"):
        raise ValueError("Acceptable method flags are 'auto', 'direct', or 'fft'.")
    if mode == "valid":
        _require_nested(zip(x.shape, y.shape, strict=True))
    dtype = np.result_type(x, y)
    if dtype.char in "?e":  # Whether SciPy raises depends on the method that it chooses.
        refuse(f"a convolution of two arrays of {dtype} is not supported", "convert one of them first")
    x, y = x.astype(dtype, copy=False), y.astype(dtype, copy=False)
    if x.ndim == 1 and mode != "same" and method != "fft" and (x.size == 0 or y.size == 0):
        raise ValueError("an argument cannot be empty")
    _require_elements(x, y)
    if method == "direct" or (method == "auto" and not _takes_fft(x, y, mode)):
        return _direct(x, y, mode)
    axes = tuple(range(x.ndim))
    result = _middle(_full_by_fft(inexact(x), inexact(y), axes), x, y, mode, axes)
    if not np.isfinite(result[(0,) * x.ndim]):
        warn(
            "builtins.RuntimeWarning",
            "Use of fft convolution on input with NAN or inf results in NAN or inf output. "
            "Consider using method='direct' instead.",
        )
    return result if dtype.kind in "fc" else np.rint(result).astype(np.int64).astype(dtype)


@implements("scipy.signal.correlate")
def _correlate(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    return _convolve(in1, np.flip(conjugated(in2)), mode, method)


def _filled(value: Any, dtype: Any) -> Any:
    if np.ndim(value):
        refuse("`fillvalue` must be a single number")
    if np.iscomplexobj(value) and dtype.kind != "c":
        refuse("a complex `fillvalue` is not supported for real arrays")
    if (
        dtype.kind in "iu"
        and is_weak(value)
        and not np.iinfo(dtype).min - 1 < value < np.iinfo(dtype).max + 1.0
    ):
        raise ValueError("could not cast `fillvalue` directly to the output type")
    return np.asarray(value).astype(dtype)[()]


def _define(name: str) -> None:
    @implements(f"scipy.signal.{name}2d")
    def on_images(in1: Any, in2: Any, mode: Any = "full", boundary: Any = "fill", fillvalue: Any = 0) -> Any:
        x, y = np.asarray(in1), np.asarray(in2)
        if not x.ndim == y.ndim == 2:
            raise ValueError(f"{name}2d inputs must both be 2-D arrays")
        _require_mode(mode)
        if known(boundary, "`boundary`") not in _PADDINGS:
            raise ValueError(
                "Acceptable boundary flags are 'fill', 'circular' (or 'wrap'), and 'symmetric' (or 'symm')."
            )
        dtype = np.result_type(x, y)
        if dtype.char in "?e":
            raise ValueError("convolve2d not available for this type.")
        x, y = x.astype(dtype, copy=False), y.astype(dtype, copy=False)
        fill = _filled(fillvalue, dtype) if _PADDINGS[boundary] == "constant" else None
        if mode == "valid":
            _require_nested(zip(x.shape, y.shape, strict=True))
        if y.size == 0 or (mode == "valid" and x.size == 0):
            return np.zeros([_kept_size(x.shape[k], y.shape[k], mode) for k in (0, 1)], dtype)
        oriented = np.flip if name == "convolve" else conjugated
        if mode != "valid":
            margins = [pair if name == "convolve" else pair[::-1] for pair in _margins(y, mode)]
            return window_sums(np.pad(x, margins, _PADDINGS[boundary], constant_values=fill), oriented(y))
        is_swapped = y.size > x.size
        larger, kernel = (y, x) if is_swapped else (x, y)
        sums = window_sums(larger, oriented(kernel))
        return np.flip(sums) if is_swapped and name == "correlate" else sums


for _name in ("convolve", "correlate"):
    _define(_name)
