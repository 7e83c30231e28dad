"""Scalars of any dtype as 64-bit words, the form in which they pass between the host and the device."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock_dialect.lanes import Lanes, from_parts
from oarlock_dialect.types import INT64, real_dtype


def count_words(dtype: np.dtype) -> int:
    return 2 if dtype.kind == "c" else 1


def _bits_dtype(dtype: np.dtype) -> np.dtype:
    return np.dtype(f"i{dtype.itemsize}")


def to_words(x: Lanes) -> list[Lanes]:
    if x.dtype.kind == "c":
        return [word for part in x.parts for word in to_words(part)]
    return [(x.bitcast(_bits_dtype(x.dtype)) if x.dtype.kind == "f" else x).astype(INT64)]


def from_words(words: Sequence[Lanes], dtype: np.dtype) -> Lanes:
    if dtype.kind == "c":
        return from_parts(*(from_words([word], real_dtype(dtype)) for word in words))
    (word,) = words
    return word.astype(_bits_dtype(dtype)).bitcast(dtype) if dtype.kind == "f" else word.astype(dtype)
