"""Finds a call's `Layout`: which of its arrays are strided, read-only or overlapping."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from oarlock.runtime.signatures import (
    Layout,
    Signature,
)


class Misaligned(ValueError):
    """Code for the GPU and exported code count strides in whole elements."""


def overlap_pairs(signature: Signature) -> list[tuple[int, int]]:
    """The inputs whose overlap a write could show. Each written one is paired with itself too."""
    arrays = [number for number, given in enumerate(signature.inputs) if given.kind == "array"]
    pairs = itertools.combinations_with_replacement(arrays, 2)
    return [pair for pair in pairs if not {*pair}.isdisjoint(signature.written)]


def overlaps_itself(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether two indices may name one element: a step along some axis is within reach of the smaller ones."""
    axes = [(abs(stride), size - 1) for size, stride in zip(shape, strides, strict=True) if size > 1]
    return 0 not in shape and any(
        step <= sum(other * count for other, count in axes if other <= step) - step * steps
        for step, steps in axes
    )


def _is_aligned(array: np.ndarray) -> bool:
    """NumPy calls a complex array aligned when its parts are, though its strides may split elements."""
    steps = (stride for stride, size in zip(array.strides, array.shape, strict=True) if size > 1)
    return array.flags.aligned and not any(step % array.itemsize for step in steps)


def layout_of(signature: Signature, arrays: Mapping[int, np.ndarray]) -> Layout:
    unaligned = tuple(n for n, array in arrays.items() if not _is_aligned(array))
    return Layout(
        strided=tuple(n for n, array in arrays.items() if n in unaligned or not array.flags.c_contiguous),
        unaligned=unaligned,
        read_only=tuple(n for n in signature.written if not arrays[n].flags.writeable),
        overlapping=any(
            overlaps_itself(arrays[a].shape, arrays[a].strides)
            if a == b
            else np.may_share_memory(arrays[a], arrays[b])
            for a, b in overlap_pairs(signature)
        ),
    )
