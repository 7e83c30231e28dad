"""Bits packed into bytes."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import flat_or_along, ordered_like
from oarlock.frontend.library.primitives import known
from oarlock.frontend.model.table import implements


def _shifts(bitorder: Any) -> Any:
    if known(bitorder, "`bitorder`") not in ("big", "little"):
        raise ValueError("'order' must be either 'little' or 'big'")
    return (7 - np.arange(8) if bitorder == "big" else np.arange(8)).astype(np.uint8)


def _fitted(bits: Any, count: int) -> Any:
    """The last axis, cut or filled with zeros."""
    fitted = np.zeros((*bits.shape[:-1], count), np.uint8)
    fitted[..., : bits.shape[-1]] = bits[..., :count]
    return fitted


def _put_back(lines: Any, axis: int, source: Any) -> Any:
    return ordered_like(np.moveaxis(lines, -1, axis).copy(), source)


@implements(np.packbits)
def _pack(a: Any, /, axis: Any = None, bitorder: Any = "big") -> Any:
    x, axis = flat_or_along(a, axis)
    if x.dtype.kind not in "biu":
        raise TypeError("Expected an input array of integer or boolean data type")
    count = (x.shape[axis] + 7) // 8
    bits = _fitted(np.moveaxis(x, axis, -1) != 0, 8 * count)
    octets = bits.reshape(*bits.shape[:-1], count, 8)
    return _put_back((octets << _shifts(bitorder)).sum(-1, np.uint8), axis, x)


@implements(np.unpackbits)
def _unpack(a: Any, /, axis: Any = None, count: Any = None, bitorder: Any = "big") -> Any:
    x, axis = flat_or_along(a, axis)
    if x.dtype != np.uint8:
        raise TypeError("Expected an input array of unsigned byte data type")
    octets, length = (np.moveaxis(x, axis, -1)[..., None] >> _shifts(bitorder)) & 1, 8 * x.shape[axis]
    bits = octets.reshape(*octets.shape[:-2], length)
    if count is not None:
        if count < -length:
            raise ValueError("-count larger than number of elements")
        bits = _fitted(bits, int(count) + length * bool(count < 0))
    return _put_back(bits, axis, x)
