"""`Generator`'s normal and exponential draws, by Marsaglia and Tsang's ziggurats.

Nearly every draw falls in the core of its layer, and is then a product. Any other is taken back, and left to NumPy.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from oarlock.frontend.library.random.sampling import called
from oarlock.frontend.library.random.state import looked_up
from oarlock.runtime.generators import words_of

_LAYERS = 256


class Ziggurat(NamedTuple):
    """A word has unused bits up to `first`, then the layer, then a sign if it `is_signed`, and then `step_bits`."""

    method: str
    dtype: Any
    first: int
    is_signed: bool
    step_bits: int


NORMAL = Ziggurat("standard_normal", np.float64, 0, True, 52)
SINGLE_NORMAL = Ziggurat("standard_normal", np.float32, 0, True, 23)
EXPONENTIAL = Ziggurat("standard_exponential", np.float64, 3, False, 53)
SINGLE_EXPONENTIAL = Ziggurat("standard_exponential", np.float32, 1, False, 23)


@functools.cache
def _widths(kind: Ziggurat) -> np.ndarray:
    """For each layer and sign. NumPy does not export its tables, but the least step in a layer gives its width."""
    generator, layers = np.random.Generator(bits := np.random.SFC64(0)), _LAYERS << kind.is_signed

    def drawn_from(word: int) -> float:
        words_of.__wrapped__(bits)[:] = word, 0, 0, 0, 0  # It gives the sum of three of these.
        return getattr(generator, kind.method)(dtype=kind.dtype)

    return np.array([drawn_from((layers | layer) << kind.first) for layer in range(layers)], kind.dtype)


def _cores(kind: Ziggurat) -> np.ndarray:
    """A layer's core is as wide as the layer above. A little less is safe, since NumPy decides the rest."""
    widths = _widths(kind)[:_LAYERS].astype(np.float64)
    cores = np.roll(widths, 1) / widths * 2.0**kind.step_bits * (1 - 1e-6)
    cores[1] = 0
    return cores.astype(np.int64)


def draw(bits: Any, kind: Ziggurat) -> float:
    is_single, layers = kind.dtype is np.float32, _LAYERS << kind.is_signed
    if is_single or bits.can_take_back():
        mark = bits.mark_half() if is_single else bits.mark()
        word = np.uint64(bits.next_uint32() if is_single else bits.next_uint64()) >> kind.first
        layer, steps = np.int64(word % layers), np.int64(word // layers % 2**kind.step_bits)
        if steps < looked_up(layer & _LAYERS - 1, _cores, kind):
            return float(kind.dtype(steps) * looked_up(layer, _widths, kind))
        if is_single:
            bits.take_back_half(mark)
        else:
            bits.take_back(mark)
    return called(bits, kind.method + "_f" * is_single, None)
