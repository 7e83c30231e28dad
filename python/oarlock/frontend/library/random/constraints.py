"""NumPy's checks of a distribution's parameters. Each converts one as `parameter` does, and returns it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.library.common import is_array
from oarlock.frontend.library.random.sampling import parameter

MOST_POISSON = 2.0**63 - 10 * math.sqrt(2.0**63)


def reject(is_wrong: Any, message: str) -> None:
    if is_wrong.any() if is_array(is_wrong) else is_wrong:
        raise ValueError(message)


def _require(is_right: Any, name: str, wrong: str) -> None:
    """For a test that a NaN fails."""
    if is_array(is_right):
        reject(~is_right, f"{wrong} or {name} contains NaNs")
    elif not is_right:
        raise ValueError(f"{wrong} or {name} is NaN")


def non_negative(given: Any, name: str, dtype: Any = np.float64) -> Any:
    """A NaN passes, and `-0.0` does not."""
    x = parameter(given, dtype)
    reject(np.signbit(x) & (x == x) if np.dtype(dtype).kind == "f" else x < 0, f"{name} < 0")
    return x


def positive(given: Any, name: str) -> Any:
    x = parameter(given)
    reject(x <= 0, f"{name} <= 0")
    return x


def positive_number(given: Any, name: str) -> Any:
    x = parameter(given)
    reject(x != x, f"{name} must not be NaN")
    return positive(x, name)


def probability(given: Any, name: str) -> Any:
    x = parameter(given)
    _require((x >= 0) & (x <= 1), name, f"{name} < 0, {name} > 1")
    return x


def positive_probability(given: Any, name: str) -> Any:
    x = parameter(given)
    reject(np.logical_not((x > 0) & (x <= 1)), f"{name} <= 0, {name} > 1 or {name} contains NaNs")
    return x


def probability_below_one(given: Any, name: str) -> Any:
    x = parameter(given)
    _require((x >= 0) & (x < 1), name, f"{name} < 0, {name} >= 1")
    return x


def above_one(given: Any, name: str) -> Any:
    x = parameter(given)
    _require(x > 1, name, f"{name} <= 1")
    return x


def at_least_one(given: Any, name: str, dtype: Any = np.float64) -> Any:
    x = parameter(given, dtype)
    _require(x >= 1, name, f"{name} < 1")
    return x


def poisson_mean(given: Any, name: str) -> Any:
    x = parameter(given)
    if not is_array(x):
        _require(x >= 0, name, f"{name} < 0")
    reject(np.logical_not(x <= MOST_POISSON), f"{name} value too large")
    _require(x >= 0, name, f"{name} < 0")
    return x


def compensated_sum(terms: Any) -> float:
    """Kahan's, with which NumPy tests that probabilities add up."""
    total, lost = float(terms[0]) if len(terms) else 0.0, 0.0
    for term in terms[1:]:
        added = float(term) - lost
        total, lost = total + added, total + added - total - added
    return total


def triangle(left: Any, mode: Any, right: Any) -> tuple[Any, Any, Any]:
    first, peak, last = parameter(left), parameter(mode), parameter(right)
    reject(first > peak, "left > mode")
    reject(peak > last, "mode > right")
    reject(first == last, "left == right")
    return first, peak, last
