"""`np.random.RandomState`."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.random.bit_generators import MT19937, blank_twister
from oarlock.frontend.library.random.sampling import standard
from oarlock.frontend.library.random.state import state_in
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import stands_in
from oarlock.runtime import generators


@stands_in("numpy.random.RandomState")
class RandomState:
    """`spare` is two uint64s: whether a Gaussian is left from the last pair, and the bits of that Gaussian."""

    def __init__(self, seed: Any = None) -> None:
        self.spare = np.zeros(2, np.uint64)
        if isinstance(seed, np.random.BitGenerator):
            self.bits: Any = seed
        elif seed is None:
            self.bits = MT19937()
        else:
            self.bits = blank_twister()
            self.seed(seed)

    @staticmethod
    def __parts__(found: v.Unread) -> dict[str, Any]:
        return {"bits": found.result_of(generators.bits_of), "spare": state_in(found, generators.spare_of)}

    def seed(self, seed: Any) -> None:
        self.bits.seed_by_word(seed)
        self.spare[:] = 0

    def random_sample(self, size: Any = None) -> Any:
        return standard(self.bits.next_double, self.bits.doubles, size)
