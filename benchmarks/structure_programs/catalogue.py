"""What a program is registered with, and what a call of it is compared by."""

import dataclasses
import random
from collections.abc import Callable

PROGRAMS = {}


@dataclasses.dataclass(frozen=True)
class Program:
    function: Callable
    make: Callable
    """The arguments, from a generator and a size."""
    sizes: tuple[int, int]

    def arguments(self, size):
        return self.make(random.Random(size), size)

    def outcome(self, function, size):
        """The result and the arguments after a call, as text, which shows types, order and every bit of a float."""
        arguments = self.arguments(size)
        return repr((function(*arguments), arguments))


def program(make, small, large=None):
    """The large size is ten times the small one, unless that is not ten times the data."""

    def register(function):
        PROGRAMS[function.__name__] = Program(function, make, (small, large or 10 * small))
        return function

    return register


def floats(rng, count):
    return [rng.random() for _ in range(count)]


def integers(rng, count, below):
    return rng.choices(range(below), k=count)


def words(rng, count):
    """From a vocabulary a fifth as large, some of whose words are far commoner than others."""
    vocabulary = ["".join(rng.choices("etaoinshrdlucmé", k=rng.randint(2, 9))) for _ in range(count // 5 + 1)]
    return rng.choices(vocabulary, [1 / (rank + 10) for rank in range(len(vocabulary))], k=count)
