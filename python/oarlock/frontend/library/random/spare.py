"""The second of a pair of Gaussians, which `RandomState` and `Random` keep for the next draw.

It takes two uint64s: whether there is one, in the lower half of the first, and its bits.
"""

from __future__ import annotations

from typing import Any

import numpy as np


def has_spare(spare: Any) -> Any:
    return np.uint32(spare[0]) != 0


def spare_value(spare: Any) -> Any:
    return spare[1].view(np.float64)


def keep_spare(spare: Any, value: Any, is_there: Any = 1) -> None:
    spare[0], spare[1] = is_there, np.float64(value).view(np.uint64)


def drop_spare(spare: Any) -> None:
    spare[0] = spare[1] = 0
