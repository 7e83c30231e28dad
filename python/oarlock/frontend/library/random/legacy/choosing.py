"""`RandomState.choice`."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import is_scalar
from oarlock.frontend.library.random.choosing import positions
from oarlock.frontend.library.random.constraints import reject
from oarlock.frontend.library.random.permuting import shuffled_range
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import primitive
from oarlock.frontend.state.tracer import Tracer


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


@primitive
def _numpy_strings(t: Tracer, a: Any) -> tuple[Any, ...] | None:
    """The elements of `np.array(a)`, if `a` is a list or a tuple of strings."""
    held = t.read(a) if isinstance(a, v.Object) and a.kind is list else a
    items = [*map(t.inputs.resolved, v.parts_of(held))] if isinstance(held, tuple | v.Items) else []
    return tuple(np.array(items)) if items and all(type(x) is str for x in items) else None


def choice(bits: Any, a: Any, size: Any, replace: Any, p: Any) -> Any:
    if is_scalar(a):
        reject(np.asarray(a).dtype.kind not in "biu", "a must be 1-dimensional or an integer")
        return positions(bits, int(a), size, replace, p, _distinct, _Rules, _Rules.NOT_POSITIVE)
    # Compiled code has no arrays of strings, but one draw needs none.
    if size is not None or (items := _numpy_strings(a)) is None:
        items = np.asarray(a)
        reject(items.ndim != 1, "a must be 1-dimensional")
    taken = items[positions(bits, len(items), size, replace, p, _distinct, _Rules, _Rules.EMPTY)]
    return taken if size is None else np.asarray(taken)
