"""The standard library's `random.Random`, whose methods are also the functions of `random`.

Most of them are Python on top of `random()` and `_randbelow()`. Those are compiled from the interpreter's own
source, and so follow its releases.
"""

from __future__ import annotations

import operator
import random
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.frontend.evaluation.calls import evaluate_now
from oarlock.frontend.intrinsics.wide_integers import as_word
from oarlock.frontend.library.primitives import is_known, known, refuse
from oarlock.frontend.library.random.choosing import add_member
from oarlock.frontend.library.random.permuting import prepare_for_swaps
from oarlock.frontend.library.random.seeding import append_words
from oarlock.frontend.library.random.spare import drop_spare, has_spare, keep_spare, spare_value
from oarlock.frontend.library.random.state import entropy, state_in, unforeseeable
from oarlock.frontend.library.random.twister import Twister
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import primitive, stands_in
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime import generators
from oarlock_dialect.ops.random import TWISTER_WORDS

_NEGATIVE_BITS = (
    "number of bits must be non-negative" if sys.version_info < (3, 14) else "Cannot convert negative int"
)
_NAMESPACE = {**vars(random), "__name__": __name__}


def _borrowed(names: str) -> Iterator[Any]:
    """Methods of the real class as library code, whose reads need no guards, or `None` for one that it lacks."""
    for name in names.split():
        if (method := vars(random.Random).get(name)) is None:
            yield None
            continue
        copy = types.FunctionType(method.__code__, _NAMESPACE, name, method.__defaults__)
        copy.__kwdefaults__ = method.__kwdefaults__
        yield copy


_randrange, _randint, _sample, _shuffle = _borrowed("randrange randint sample shuffle")
_gamma, _pareto, _weibull, _binomial = _borrowed("gammavariate paretovariate weibullvariate binomialvariate")


@primitive
def _seeded_words(t: Tracer, a: Any, version: Any) -> Any:
    """The state that a constant seed gives."""

    def seeded() -> np.ndarray:
        (generator := random.Random(0)).seed(a, version)
        *key, position = generator.getstate()[1]
        return np.array([position, *key], np.uint32)

    return evaluate_now(t, seeded)


@stands_in("random.Random")
class Random(Twister):
    KEY, POSITION = 1, 0

    def __init__(self, x: Any = None) -> None:
        self.words, self.spare = np.zeros(TWISTER_WORDS + 1, np.uint32), np.zeros(2, np.uint64)
        self.seed(x)

    @staticmethod
    def __parts__(found: v.Unread) -> dict[str, Any]:
        words, spare = generators.standard_words_of, generators.standard_spare_of
        return {"words": state_in(found, words), "spare": state_in(found, spare)}

    def seed(self, a: Any = None, version: Any = 2) -> None:
        if isinstance(a, str | bytes) or (isinstance(a, int | float) and is_known(a) and a == a):
            self.words[:] = _seeded_words(known(a, "a seed of text"), known(version, "`version`"))
        elif a is None:
            self.seed_by_words(entropy())
        elif isinstance(a, int):
            words: list[int] = []
            append_words(words, abs(a))
            self.seed_by_words(words)
        elif isinstance(a, float | bytearray):
            refuse(
                "a bytearray, a NaN or a float that is not a constant cannot be a seed", "seed with an `int`"
            )
        else:
            raise TypeError("The only supported seed types are: None, int, float, str, bytes, and bytearray.")
        drop_spare(self.spare)

    @property
    def gauss_next(self) -> float | None:
        return float(spare_value(self.spare)) if has_spare(self.spare) else None

    @gauss_next.setter
    def gauss_next(self, value: float | None) -> None:
        if value is None:
            drop_spare(self.spare)
        else:
            keep_spare(self.spare, value)

    def random(self) -> float:
        return self.next_double()

    def getrandbits(self, k: Any, /) -> int:
        count = known(operator.index(k), "a number of random bits")
        if count < 0:
            raise ValueError(_NEGATIVE_BITS)
        if count < 64:
            return self._bits(count) if count else 0
        if count > 128:
            refuse("compiled code can draw at most 128 random bits at once")
        drawn = 0
        for place in tuple(range(0, count, 32)):
            drawn |= as_word(self._bits(min(count - place, 32))) << place & 2**count - 1
        return drawn

    def _bits(self, count: int) -> int:
        """At least one. The lower word is drawn first, and the last gives its top bits."""
        if is_known(count) and count > 63:
            refuse(
                f"a Python int in compiled code has 64 bits, and cannot hold {count} random ones and a sign"
            )
        word = np.int64(self.next_uint32())
        if count <= 32:
            return int(word >> 32 - count)
        return int(np.int64(self.next_uint32()) >> 64 - count << 32 | word)

    def _randbelow(self, n: int) -> int:
        count = n.bit_length()
        while True:
            if (drawn := self._bits(count)) < n:
                break
        return unforeseeable(drawn)

    def randrange(self, *args: Any, **kwargs: Any) -> int:
        return unforeseeable(_randrange(self, *args, **kwargs))

    def randint(self, a: Any, b: Any) -> int:
        return unforeseeable(_randint(self, a, b))

    def shuffle(self, x: Any) -> None:
        prepare_for_swaps(x)
        _shuffle(self, x)

    choice, choices = _borrowed("choice choices")
    uniform, triangular, expovariate = _borrowed("uniform triangular expovariate")
    gauss, normalvariate, lognormvariate = _borrowed("gauss normalvariate lognormvariate")
    vonmisesvariate, betavariate = _borrowed("vonmisesvariate betavariate")

    def _at_run_time(self, exponent: Any) -> Any:
        """Constants such as 2 and 0.5 make a power compile to a product or a root, which round differently."""
        return exponent * bool(self.words[self.POSITION] <= TWISTER_WORDS)

    def gammavariate(self, alpha: Any, beta: Any) -> Any:
        return _gamma(self, alpha if is_known(alpha) and alpha >= 1 else self._at_run_time(alpha), beta)

    def paretovariate(self, alpha: Any) -> Any:
        return _pareto(self, self._at_run_time(alpha))

    def weibullvariate(self, alpha: Any, beta: Any) -> Any:
        return _weibull(self, alpha, self._at_run_time(beta))

    if _binomial:

        def binomialvariate(self, n: Any = 1, p: Any = 0.5) -> Any:
            """The real method calls itself to count failures where those are rarer, which could not be inlined."""
            counts_failures = 0.5 < p < 1.0 and n != 1
            count = _binomial(_WithoutRecursion(self), n, 1.0 - p if counts_failures else p)
            return n - count if counts_failures else count

    def sample(self, population: Any, k: Any, *, counts: Any = None) -> list[Any]:
        """The real method fills a list of `None`s, which would give each item two types."""
        if counts is not None:
            return _sample(self, population, k, counts=counts)
        if not isinstance(population, Sequence):
            raise TypeError("Population must be a sequence.  For dicts or sets, use sorted(d).")
        if not 0 <= k <= len(population):
            raise ValueError("Sample larger than population or is negative")
        positions = self._distinct(len(population), operator.index(k))
        return [population[unforeseeable(int(x))] for x in positions]

    def _distinct(self, population: int, count: int) -> Any:
        """Positions. Python draws from a pool if that is smaller than a set of them, and otherwise rejects repeats."""
        slots = 4
        while slots < 3 * count:
            slots *= 4
        is_pooled = population <= 21 + slots * (count > 5)
        table = np.arange(population) if is_pooled else np.full(slots, -1)
        chosen, found = np.empty(count, np.int64), 0
        while found < count:
            position = self._randbelow(population - found * is_pooled)
            if is_pooled:
                chosen[found], table[position] = table[position], table[population - found - 1]
                found += 1
            else:
                chosen[found] = position
                found += add_member(table, position)
        return chosen


class _WithoutRecursion:
    def __init__(self, generator: Random) -> None:
        self.random = generator.random

    def binomialvariate(self, n: Any, p: Any) -> Any:
        raise AssertionError("the caller has made `p` at most a half")
