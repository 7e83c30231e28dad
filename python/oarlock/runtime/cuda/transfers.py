"""The arrays of one call: those that go to the device, and those that come back."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.cuda.arrays import DeviceArray, to_device
from oarlock.cuda.device import Allocation, Device
from oarlock.cuda.views import View

ALIGNMENT = 16
Leaf = tuple[np.dtype, int, str]
"""An array that a program hands over: its dtype, its rank, and its recipe: `array`, `view` or `copy`."""


class _Span:
    """The device's copy of a range of host memory. Arrays that overlap share one, and so overlap there too."""

    def __init__(self, low: int, high: int) -> None:
        self.low, self.high = low, high
        self.members: list[int] = []

    def copy_in(self, device: Device) -> None:
        # Several dtypes in one span each need their alignment kept.
        padding = self.low % ALIGNMENT if len(self.members) > 1 else 0
        self.memory = Allocation(device, padding + self.high - self.low)
        self.distance = self.memory.address + padding - self.low
        device.copy_in(self.low + self.distance, self.low, self.high - self.low)


class Transfers:
    """`arrays` maps the numbers of inputs to their memory, and `given` to what a result that is one must be."""

    def __init__(
        self,
        device: Device,
        arrays: Mapping[int, np.ndarray | DeviceArray],
        given: Mapping[int, Any],
        written: Sequence[int],
        stays: bool,
    ) -> None:
        """With `stays`, new arrays stay on the device."""
        self.device, self.arrays, self.given, self.stays = device, arrays, given, stays
        self.views = {n: array.memory for n, array in arrays.items() if isinstance(array, DeviceArray)}
        self._spans: dict[int, _Span] = {}
        self._unsaved: list[int] = []
        if len(self.views) < len(arrays):
            self._copy_in({n: View.of(array) for n, array in arrays.items() if isinstance(array, np.ndarray)})
            self._unsaved = [n for n in written if n in self._spans and self.views[n].writable]
        self._adopted: dict[int, Any] = {}
        self._results: dict[Any, Any] = {}
        self.leaves: Sequence[Leaf] = ()
        self.words: Sequence[int] = ()
        """The arrays as the program takes them."""

    def _copy_in(self, views: dict[int, View]) -> None:
        spans: list[_Span] = []
        for (low, high), number in sorted((view.bounds, number) for number, view in views.items()):
            if not spans or low >= spans[-1].high:
                spans.append(_Span(low, high))
            spans[-1].high = max(spans[-1].high, high)
            spans[-1].members.append(number)
        for span in spans:
            span.copy_in(self.device)
            for number in span.members:
                self._spans[number], self.views[number] = span, views[number].moved(span.distance)

    def copy_back(self) -> None:
        """Update the host's arrays that the program may have written, and nothing between their elements."""
        while self._unsaved:
            number = self._unsaved.pop()
            view, span = self.views[number], self._spans[number]
            if view.is_packed:
                low, high = view.bounds
                self.device.copy_out(low - span.distance, low, high - low)
            else:
                self.arrays[number][...] = DeviceArray(view, span.memory).numpy()

    def release(self) -> None:
        """An exception's traceback may keep this object for long, and must not keep device memory."""
        for held in (self._spans, self._adopted, self._results):
            held.clear()

    def __call__(self, address: int, leaf: int, owned_bytes: int, mark: int) -> Any:
        """The host code calls this to make an object of an array. See `DriverCalls._box`."""
        dtype, rank, recipe = self.leaves[leaf]
        _, start, offset, writable, *rest = (ctypes.c_int64 * (4 + 2 * rank)).from_address(address)[:]
        if not start:
            return None
        strides = tuple([stride * dtype.itemsize for stride in rest[rank:]])
        view = View(start + offset * dtype.itemsize, dtype, tuple(rest[:rank]), strides, bool(writable))
        if recipe == "copy" or not (owned_bytes or mark):
            copy = DeviceArray(view, None).numpy()
            return to_device(copy) if self.stays else copy
        if mark:
            view = view._replace(writable=view.writable and self.views[mark - 1].writable)
        is_view, key = recipe == "view", (mark, view.essence)
        if not is_view and key in self._results:
            return self._results[key]
        made = self._of_input(view, mark - 1, is_view) if mark else self._new(view, start, owned_bytes)
        return made if is_view else self._results.setdefault(key, made)

    def _of_input(self, view: View, number: int, is_view: bool) -> Any:
        self.copy_back()  # A template may be about to format it.
        array = self.arrays[number]
        if not is_view and view.essence == self.views[number].essence:
            return self.given[number]
        if isinstance(array, DeviceArray):
            return DeviceArray(view, array.owner)
        return view.moved(-self._spans[number].distance).as_array(array)

    def _new(self, view: View, start: int, size: int) -> Any:
        if start not in self._adopted:
            self._adopted[start] = memory = Allocation(self.device, size, start)
            if not self.stays:
                is_whole = view.is_packed and view.writable and view.bounds == (start, start + size)
                self._adopted[start] = copy = (
                    np.empty(view.shape, view.dtype) if is_whole else np.empty(size, np.uint8)
                )
                self.device.copy_out(View.of(copy).address, memory.address, size)
                if is_whole:
                    return copy
        owner = self._adopted[start]
        if self.stays:
            return DeviceArray(view, owner)
        return view.moved(View.of(owner).address - start).as_array(owner)
