"""Tests an op's result for the errors of IEEE 754, in plain NumPy that is compiled like a user's code."""

from __future__ import annotations

from typing import Any

import numpy as np

_MESSAGES = {"divide": "divide by zero", "over": "overflow", "under": "underflow", "invalid": "invalid value"}
_WITH_POLES = ("log", "log2", "log10", "log1p", "arctanh")
_DIVISIONS = ("divide", "floor_divide", "remainder", "fmod")
_SHRINKING = ("multiply", "divide", "square", "reciprocal", "power", "float_power", "exp", "exp2", "cast")
_QUIET = ("where", "reduce_max", "reduce_min", "reduce_any", "reduce_all")
_REDUCTIONS = ("reduce_sum", "reduce_prod", "matmul")


def check(name: str, result: Any, operands: tuple[Any, ...], kinds: tuple[str, ...]) -> None:
    """Raise as NumPy does for the first of `kinds` that the op has met."""
    for kind in () if name in _QUIET else kinds:
        if np.any(_met(kind, name, result, operands)):
            raise FloatingPointError(
                f"{_MESSAGES[kind]} encountered in {'reduce' if 'reduce' in name else name}"
            )


def _met(kind: str, name: str, result: Any, operands: tuple[Any, ...]) -> Any:
    if result.dtype.kind not in "fc":
        return _met_by_integers(kind, name, result, operands)
    is_finite = is_number = is_nonzero = True
    for x in operands:
        is_finite = is_finite & (np.isfinite(x).all() if name in _REDUCTIONS else np.isfinite(x))
        is_number = is_number & ~(np.isnan(x).any() if name in _REDUCTIONS else np.isnan(x))
        is_nonzero = is_nonzero & (name in _SHRINKING and x != 0)
    if kind == "invalid":
        return np.isnan(result) & is_number
    if kind == "under":
        return (np.abs(result) < np.finfo(result.dtype).tiny) & is_finite & is_nonzero
    return np.isinf(result) & is_finite & (_is_at_pole(name, operands) == (kind == "divide"))


def _is_at_pole(name: str, operands: tuple[Any, ...]) -> Any:
    if name in _DIVISIONS:
        return operands[1] == 0
    return operands[0] == 0 if name in ("reciprocal", "power", "float_power") else name in _WITH_POLES


def _met_by_integers(kind: str, name: str, result: Any, operands: tuple[Any, ...]) -> Any:
    if result.dtype.kind == "b":
        return False
    if kind == "invalid" and name == "cast":
        return np.asarray(operands[0]).dtype.kind == "f" and ~(np.abs(operands[0]) < 2.0**64)
    if (
        kind == "over" and name in ("add", "subtract", "multiply") and result.ndim == 0
    ):  # Only scalars are checked.
        exact = getattr(np, name)(np.float64(operands[0]), np.float64(operands[1]))
        return abs(exact - np.float64(result)) > 2.0 ** (8 * result.dtype.itemsize - 1)
    return kind == "divide" and name in _DIVISIONS and operands[1] == 0
