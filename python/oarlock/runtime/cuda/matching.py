"""Whether a signature serves a call on the GPU. What does not depend on addresses is worked out only once."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from oarlock.cuda.arrays import DeviceArray, to_device
from oarlock.cuda.views import View
from oarlock.runtime.cuda.plans import DevicePlan
from oarlock.runtime.layouts import overlap_pairs, overlaps_itself
from oarlock.runtime.linking import linker
from oarlock.runtime.plans.plan import CallForm, Plan
from oarlock.runtime.plans.table import Places
from oarlock.runtime.signatures import Input, Layout, Signature
from oarlock.tensor.core import Tensor, storage_of

Storage = np.ndarray | DeviceArray

PERMANENT = 2**62
MOST_ARRANGEMENTS = 256
"""Open sizes allow any number of them, so a signature forgets them all when it has so many."""


class Weights:
    """Arrays that never change, so each is copied to the device only once."""

    def __init__(self, arrays: Iterable[np.ndarray]) -> None:
        self._held: dict[int, Storage] = {id(array): array for array in arrays}

    def nearest(self, array: np.ndarray) -> Storage:
        """The device's copy if `array` is a weight, and otherwise itself."""
        if (held := self._held.get(id(array))) is array:
            copy = to_device(array)
            held = self._held[id(array)] = DeviceArray(copy.memory._replace(writable=False), copy.owner)
        return array if held is None else held


class Arrangement:
    """All that follows from the dtypes, shapes and strides of a call's arrays, which `views` put at address 0."""

    def __init__(self, candidate: Candidate, tensors: frozenset[int], views: Mapping[int, View]) -> None:
        self.candidate, self.tensors, signature = candidate, tensors, candidate.signature
        self.plans: dict[bool, DevicePlan] = {}
        """By whether arrays overlap."""
        self.layout = Layout(
            strided=tuple(number for number, view in views.items() if not view.is_packed),
            read_only=tuple(number for number in signature.written if not views[number].writable),
        )
        self._words: list[int] = []
        self._slots: list[tuple[int, int, int]] = []
        for number, view in views.items():
            size = view.dtype.itemsize
            if any(n > 1 and stride % size for n, stride in zip(view.shape, view.strides, strict=True)):
                raise self._misaligned(number)
            self._slots.append((number, len(self._words) + 2, view.dtype.alignment))
            # A block's count and owner, then the data, sizes and strides. The owner tells a result its input.
            self._words += [PERMANENT, number + 1, 0, *view.shape, *(x // size for x in view.strides)]
        self._overlaps = [
            (a, b, _overlapping_distances(views[a], views[b]))
            for a, b in overlap_pairs(signature)
            if a != b or overlaps_itself(views[a].shape, views[a].strides)
        ]

    def _misaligned(self, number: int) -> ValueError:
        source = self.candidate.signature.inputs[number].source
        return ValueError(f"`{source}` is not aligned in memory; pass a copy of it")

    def words(self, views: Mapping[int, View]) -> list[int]:
        """What the program takes for arrays that are at `views`."""
        words = self._words.copy()
        for number, slot, alignment in self._slots:
            words[slot] = address = views[number].address
            if address % alignment:
                raise self._misaligned(number)
        return words

    def overlaps(self, views: Mapping[int, View]) -> bool:
        for a, b, distances in self._overlaps:
            if views[a].address - views[b].address in distances:
                return True
        return False


def _overlapping_distances(first: View, second: View) -> range:
    """By how many bytes `first` may lie after `second`, for their bounds to overlap."""
    (low, high), (other_low, other_high) = first.bounds, second.bounds
    return (
        range(other_low - high + 1, other_high - low) if low < high and other_low < other_high else range(0)
    )


class Match(NamedTuple):
    """A call that a signature serves. Its arrays are listed by the numbers of their inputs."""

    arrangement: Arrangement
    arrays: dict[int, Storage]
    given: dict[int, Any]
    """What a result must be, if it is that input."""
    stays: bool
    """Whether any array was on the device."""


class Candidate:
    """A signature, for the calls of one form."""

    def __init__(
        self, signature: Signature, form: CallForm, places: Places, core: linker.Core, weights: Weights
    ) -> None:
        self.signature, self.form, self.places, self._weights = signature, form, places, weights
        self._arrays = {n: given for n, given in enumerate(signature.inputs) if given.kind == "array"}
        self._arrangements: dict[tuple[Any, ...], Arrangement | Literal[False]] = {}
        numbers = [given for given in signature.inputs if given.kind != "array"]
        self._tester = Plan(dataclasses.replace(signature, inputs=numbers), form, places, frozenset(), core)
        self._tester.fall_back_to(lambda *args, **kwargs: False)

    def match(
        self, arguments: Mapping[str, Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Match | None:
        if not self._tester.entry(*args, **kwargs):
            return None
        arrays, given, stays, kinds = {}, {}, False, []
        for number, wanted in self._arrays.items():
            try:
                thing = wanted.source.fetch(arguments)
            except (LookupError, TypeError, AttributeError):
                return None
            if (array := storage_of(thing)) is None:
                return None
            is_tensor = type(thing) is Tensor
            given[number] = array if is_tensor else thing
            if isinstance(array, DeviceArray):
                stays = True
            else:
                array = self._weights.nearest(array)
            arrays[number] = array
            if isinstance(array, DeviceArray):
                kinds.append((is_tensor, array.memory[1:]))
            else:
                kinds.append((is_tensor, (array.dtype, array.shape, array.strides, array.flags.writeable)))
        if (arrangement := self._arrangements.get(key := tuple(kinds))) is None:
            if len(self._arrangements) >= MOST_ARRANGEMENTS:
                self._arrangements.clear()
            arrangement = self._arrangements[key] = self._arrange(dict(zip(arrays, kinds, strict=True)))
        return Match(arrangement, arrays, given, stays) if arrangement else None

    def _arrange(self, kinds: Mapping[int, tuple[bool, tuple[Any, ...]]]) -> Arrangement | Literal[False]:
        """`False` if the arrays do not fit."""
        tensors = frozenset(number for number, (is_tensor, _) in kinds.items() if is_tensor)
        views = {number: View(0, *geometry) for number, (_, geometry) in kinds.items()}
        if self.signature.tensors not in (None, tensors):
            return False
        fits = all(_fits(self._arrays[number], view) for number, view in views.items())
        return fits and Arrangement(self, tensors, views)


def _fits(given: Input, view: View) -> bool:
    if view.dtype != given.dtype or len(view.shape) != len(given.shape):
        return False
    return all(size in (None, found) for size, found in zip(given.shape, view.shape, strict=True))
