"""New tensors. The default dtype is float32."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.tensor.core import Name, Tensor, tensor_over


def dtype_or_default(dtype: Any) -> np.dtype:
    return np.dtype(np.float32 if dtype is None else dtype)


def full(shape: Any, fill_value: Any, dtype: Any = None, name: Name = None) -> Tensor:
    return tensor_over(np.full(shape, fill_value, dtype_or_default(dtype)))


def zeros(shape: Any, dtype: Any = None, name: Name = None) -> Tensor:
    return full(shape, 0, dtype)


def ones(shape: Any, dtype: Any = None, name: Name = None) -> Tensor:
    return full(shape, 1, dtype)


def empty(shape: Any, dtype: Any = None, name: Name = None) -> Tensor:
    return tensor_over(np.empty(shape, dtype_or_default(dtype)))


def full_like(x: Any, fill_value: Any, dtype: Any = None, name: Name = None) -> Any:
    return np.full_like(x, fill_value, dtype)


def zeros_like(x: Any, dtype: Any = None, name: Name = None) -> Any:
    return np.zeros_like(x, dtype)


def ones_like(x: Any, dtype: Any = None, name: Name = None) -> Any:
    return np.ones_like(x, dtype)


def empty_like(x: Any, dtype: Any = None, name: Name = None) -> Any:
    return np.empty_like(x, dtype)


def arange(start: Any = 0, end: Any = None, step: Any = 1, dtype: Any = None, name: Name = None) -> Tensor:
    """Without `dtype`, int64 if all the arguments are integers."""
    values = np.arange(0, start, step) if end is None else np.arange(start, end, step)
    is_whole = dtype is None and values.dtype.kind != "f"
    return tensor_over(values if is_whole else values.astype(dtype_or_default(dtype)))


def linspace(start: Any, stop: Any, num: int, dtype: Any = None, name: Name = None) -> Tensor:
    return tensor_over(np.linspace(start, stop, num).astype(dtype_or_default(dtype)))


def eye(num_rows: int, num_columns: int | None = None, dtype: Any = None, name: Name = None) -> Tensor:
    return tensor_over(np.eye(num_rows, num_columns, dtype=dtype_or_default(dtype)))


def clone(x: Any, name: Name = None) -> Any:
    return x.copy()
