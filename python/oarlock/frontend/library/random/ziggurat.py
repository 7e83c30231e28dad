"""`Generator`'s normal and exponential draws, by Marsaglia and Tsang's ziggurats.

Nearly every draw falls in the core of its layer, and is then a product. Any other is taken back, and left to NumPy.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from oarlock.frontend.library.random.sampling import called
from oarlock.frontend.library.random.state import looked_up
from oarlock.runtime.generators import words_of

_LAYERS = 256


def _widths(method: str, words: Any) -> np.ndarray:
    """NumPy does not export its tables. Each of `words` picks a layer and the least step in it, which is its width."""
    generator = np.random.Generator(bits := np.random.SFC64(0))

    def drawn_from(word: int) -> float:
        words_of.__wrapped__(bits)[:] = word, 0, 0, 0, 0  # It gives the sum of three of these.
        return getattr(generator, method)()

    return np.array([*map(drawn_from, words)])


def _cores(widths: np.ndarray, steps: float) -> np.ndarray:
    """A layer's core is as wide as the layer above. A little less is safe, since NumPy decides the rest."""
    cores = np.roll(widths, 1) / widths * steps * (1 - 1e-9)
    cores[1] = 0
    return cores.astype(np.int64)


@functools.cache
def _normal_widths() -> np.ndarray:
    """The bit above those of the layer is the sign."""
    widths = _widths("standard_normal", (1 << 9 | layer for layer in range(_LAYERS)))
    return np.concatenate([widths, -widths])


@functools.cache
def _exponential_widths() -> np.ndarray:
    return _widths("standard_exponential", (1 << 11 | layer << 3 for layer in range(_LAYERS)))


def _normal_cores() -> np.ndarray:
    return _cores(_normal_widths()[:_LAYERS], 2.0**52)


def _exponential_cores() -> np.ndarray:
    return _cores(_exponential_widths(), 2.0**53)


def normal(bits: Any) -> float:
    if bits.can_take_back():
        mark, word = bits.mark(), np.int64(bits.next_uint64())
        steps = word >> 9 & 2**52 - 1
        if steps < looked_up(_normal_cores, word & _LAYERS - 1):
            return float(steps * looked_up(_normal_widths, word & 2 * _LAYERS - 1))
        bits.take_back(mark)
    return called(bits, "standard_normal", None)


def exponential(bits: Any) -> float:
    if bits.can_take_back():
        mark, word = bits.mark(), bits.next_uint64()
        steps, layer = np.int64(word >> 11), np.int64(word >> 3) & _LAYERS - 1
        if steps < looked_up(_exponential_cores, layer):
            return float(steps * looked_up(_exponential_widths, layer))
        bits.take_back(mark)
    return called(bits, "standard_exponential", None)
