"""`RandomState.choice`."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import is_scalar
from oarlock.frontend.library.random.choosing import numpy_strings, positions
from oarlock.frontend.library.random.constraints import reject
from oarlock.frontend.library.random.permuting import shuffled_range


class _Rules:
    MASKS = True
    NOT_POSITIVE = "a must be greater than 0 unless no samples are taken"
    EMPTY = "'a' cannot be empty unless no samples are taken"
    TOO_MANY = "Cannot take a larger sample than population when 'replace=False'"
    P_RANK, P_SIZE = "'p' must be 1-dimensional", "'a' and 'p' must have same size"
    P_NAN, P_NEGATIVE = "probabilities contain NaN", "probabilities are not non-negative"
    P_SUM = "probabilities do not sum to 1"


def _distinct(bits: Any, population: int, count: int) -> Any:
    return shuffled_range(bits, population)[:count]


def choice(bits: Any, a: Any, size: Any, replace: Any, p: Any) -> Any:
    if is_scalar(a):
        reject(np.asarray(a).dtype.kind not in "biu", "a must be 1-dimensional or an integer")
        return positions(bits, int(a), size, replace, p, _distinct, _Rules, _Rules.NOT_POSITIVE)
    if size is not None or (items := numpy_strings(a)) is None:
        items = np.asarray(a)
        reject(items.ndim != 1, "a must be 1-dimensional")
    taken = items[positions(bits, len(items), size, replace, p, _distinct, _Rules, _Rules.EMPTY)]
    return taken if size is None else np.asarray(taken)
