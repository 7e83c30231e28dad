"""The standard library's `random.Random`."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.random.state import state_in
from oarlock.frontend.library.random.twister import Twister
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import stands_in
from oarlock.runtime import generators
from oarlock_dialect.ops.random import TWISTER_WORDS


@stands_in("random.Random")
class Random(Twister):
    """`spare` is `gauss_next`, in the form that a `RandomState` has."""

    KEY, POSITION = 1, 0

    def __init__(self, x: Any = None) -> None:
        self.words, self.spare = np.zeros(TWISTER_WORDS + 1, np.uint32), np.zeros(2, np.uint64)
        self.seed(x)

    @staticmethod
    def __parts__(found: v.Unread) -> dict[str, Any]:
        words, spare = generators.standard_words_of, generators.standard_spare_of
        return {"words": state_in(found, words), "spare": state_in(found, spare)}

    def seed(self, a: Any) -> None:
        self.seed_by_words([a])
        self.spare[:] = 0

    def random(self) -> float:
        return self.next_double()
