"""Strided memory by its address, on either side."""

from __future__ import annotations

import types
from typing import Any, NamedTuple

import numpy as np


class View(NamedTuple):
    address: int
    dtype: np.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""
    writable: bool

    @staticmethod
    def of(array: np.ndarray) -> View:
        address, read_only = array.__array_interface__["data"]
        return View(address, array.dtype, array.shape, array.strides, not read_only)

    @property
    def bounds(self) -> tuple[int, int]:
        """The first byte, and the one after the last."""
        if 0 in self.shape:
            return self.address, self.address
        low, high = self.address, self.address + self.dtype.itemsize
        for size, stride in zip(self.shape, self.strides, strict=True):
            low, high = low + min((size - 1) * stride, 0), high + max((size - 1) * stride, 0)
        return low, high

    @property
    def is_packed(self) -> bool:
        wanted = self.dtype.itemsize
        for size, stride in zip(self.shape[::-1], self.strides[::-1], strict=True):
            if size != 1 and stride != wanted:
                return 0 in self.shape
            wanted *= size
        return True

    @property
    def essence(self) -> tuple[Any, ...]:
        """Equal for views that differ only in strides that are never used."""
        if min(self.shape, default=2) > 1:
            return self
        used = tuple(stride if size > 1 else 0 for size, stride in zip(self.shape, self.strides, strict=True))
        return self.address, self.dtype, self.shape, used, self.writable

    def moved(self, distance: int) -> View:
        return self._replace(address=self.address + distance)

    def as_array(self, owner: object) -> np.ndarray:
        """An array that keeps `owner` alive. Over device memory, its elements must never be touched."""
        interface = {
            "version": 3,
            "data": (self.address, not self.writable),
            "typestr": self.dtype.str,
            "shape": self.shape,
            "strides": self.strides,
        }
        return np.asarray(types.SimpleNamespace(__array_interface__=interface, owner=owner))
