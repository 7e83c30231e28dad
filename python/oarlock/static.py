"""Describing a function's arguments, and printing tensors with options."""

from __future__ import annotations

import collections
import operator
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.tensor.core import describe_tensor


@dataclass(frozen=True, init=False)
class InputSpec:
    """The type of an array argument. `None` or -1 in `shape` is an open dimension."""

    shape: tuple[int | None, ...]
    dtype: np.dtype
    name: str | None

    def __init__(self, shape: Sequence[int | None], dtype: Any = "float32", name: str | None = None) -> None:
        sizes = tuple(None if size is None or size == -1 else operator.index(size) for size in shape)
        if any(size is not None and size < 0 for size in sizes):
            raise ValueError(f"a size must be None, -1 or at least 0, but the shape is {list(shape)}")
        for field, value in (("shape", sizes), ("dtype", np.dtype(dtype)), ("name", name)):
            object.__setattr__(self, field, value)


times_printed: collections.Counter[tuple[str, int]] = collections.Counter()
"""For `first_n`: how often the `Print` on each line has run."""


def Print(
    input: Any,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_layout: bool = True,
    print_tensor_lod: bool = True,
) -> Any:
    """Print a tensor and return it.

    Each line that calls this prints only `first_n` times, and shows `summarize` elements; -1 means all.
    """
    shown = (print_tensor_name, print_tensor_type, print_tensor_shape, print_tensor_layout, print_tensor_lod)
    hidden = [field for field, show in zip(("name", "dtype", "shape", "layout", "lod"), shown) if not show]  # noqa: B905
    print_tensor(input, first_n, {"message": message, "summarize": summarize, "hidden": hidden})
    return input


def print_tensor(
    tensor: Any, first_n: int, options: dict[str, Any], line: tuple[str, int] | None = None
) -> None:
    """`line` is where `Print` was called. Compiled code passes it, and otherwise it is on the stack."""
    if line is None:
        caller = sys._getframe(2)
        line = caller.f_code.co_filename, caller.f_lineno
    times_printed[line] += 1
    if first_n < 0 or times_printed[line] <= first_n:
        print(describe_tensor(tensor, **options))
