"""One long Fourier transform as many short ones, down the columns of a matrix and then along its rows.

SciPy keeps the plan of a transform between calls, and NumPy's routines do not. Short transforms share a small plan,
and stay in the cache. Sample `i * columns + j` is at `[i, j]`, and frequency `i + rows * j` ends up there.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import along
from oarlock.frontend.library.primitives import fourier, iota
from oarlock.frontend.library.scipy.compile_time import precomputed

_LONG = 2**16
_MOST_ROWS = 128


def fitted(x: Any, axis: int, size: Any) -> Any:
    """`x`, cut off or padded with zeros."""
    if x.shape[axis] == size:
        return x
    result = np.zeros((*x.shape[:axis], size, *x.shape[axis + 1 :]), x.dtype)
    result[along(axis, slice(x.shape[axis]))] = x[along(axis, slice(size))]
    return result


def transform(name: str, x: Any, scale: Any, axis: int, points: Any) -> Any:
    """As the primitive `fourier`. Where an infinity turns into NaNs depends on the steps, so those are kept for it."""
    if x.ndim == 1 and points >= _LONG:
        rows = precomputed(_row_count, points)
        if rows > 2 and np.isfinite(x).all():
            return _split(name, x, scale, rows, points // rows)
    return fourier(name, x, scale, axis, points)


def _row_count(points: int) -> int:
    rows = _MOST_ROWS
    while points % rows:
        rows -= 1
    return rows


def _turned(matrix: Any, name: str, points: Any) -> Any:
    """Each element times its twiddle factor."""
    step = (2 if name.startswith("i") else -2) * np.pi / points
    angles = iota(len(matrix))[:, None] * step * iota(matrix.shape[1])
    return matrix * (np.cos(angles) + 1j * np.sin(angles)).astype(matrix.dtype)


def _split(name: str, x: Any, scale: Any, rows: Any, columns: Any) -> Any:
    """The spectrum of real samples needs only the first half of the rows. The rest are their conjugates."""
    points, kept, one = rows * columns, rows // 2 + 1, scale.dtype.type(1)
    if name == "irfft":
        half = fitted(x, 0, points // 2 + 1)
        frequencies = iota(kept)[:, None] + rows * iota(columns)
        known = half[np.minimum(frequencies, points - frequencies)]
        matrix = fourier("ifft", np.where(2 * frequencies > points, known.conj(), known), one, 1, columns)
        return fourier(name, _turned(matrix, name, points), scale, 0, rows).reshape(points)
    matrix = _turned(fourier(name, fitted(x, 0, points).reshape(rows, columns), scale, 0, rows), name, points)
    matrix = fourier(name.replace("r", ""), matrix, one, 1, columns)
    if name != "rfft":
        return matrix.T.flatten()
    table = np.empty((columns // 2 + 1, rows), matrix.dtype)
    table[:, :kept] = matrix[:, : len(table)].T
    table[:, kept:] = matrix[rows - kept : 0 : -1, ::-1][:, : len(table)].T.conj()
    spectrum = table.reshape(-1)[: points // 2 + 1]
    spectrum.imag[0] = 0
    if points % 2 == 0:
        spectrum.imag[-1] = 0
    return spectrum
