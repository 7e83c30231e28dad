"""`np.random.SeedSequence`, which hashes a seed into a generator's first state."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import is_array
from oarlock.frontend.library.primitives import is_known, known, refuse
from oarlock.frontend.library.random.state import entropy as system_entropy
from oarlock.frontend.library.random.state import low_words, state_in
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import FixInput
from oarlock.frontend.model.table import primitive, stands_in
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime import generators

_HASH_START, _HASH_FACTOR = np.uint32(generators.HASH_START), np.uint32(generators.HASH_FACTOR)
_OUTPUT_START, _OUTPUT_FACTOR = np.uint32(0x8B51F9DD), np.uint32(0x58F38DED)
_LEFT_FACTOR, _RIGHT_FACTOR = np.uint32(0xCA01F9DD), np.uint32(0x4973F715)


@primitive
def fixed_if_long(t: Tracer, seed: Any) -> Any:
    """NumPy advises seeds of 128 bits, which only a constant can hold. Such an argument is specialised for."""
    if isinstance(seed, v.Opaque) and v.is_long_integer(seed.target):
        t.hints.apply(FixInput(seed.source))
    return seed


def append_words(words: list[int], seed: Any) -> None:
    """The 32-bit words of an integer from the lowest, or those of each integer in a sequence."""
    if is_array(seed) or isinstance(seed, tuple | list | range):
        for part in seed:
            append_words(words, part)
    elif isinstance(seed, str):
        refuse("text is not supported in a seed")
    elif not isinstance(seed, int | np.integer):
        raise TypeError("seed must be integer")
    elif seed < 0:
        raise ValueError("expected non-negative integer")
    elif is_known(seed):
        words.extend(low_words(seed))
    else:
        whole = np.uint64(seed)
        for half in range(1 + int(whole > 0xFFFFFFFF)):
            words.append(int(whole >> np.uint64(32 * half) & 0xFFFFFFFF))


def _hashed(mixer: Any, word: Any) -> Any:
    """`mixer` is the pool, and then the hash."""
    word ^= mixer[-1]
    mixer[-1] *= _HASH_FACTOR
    word *= mixer[-1]
    return word ^ word >> 16


def _mix_in(mixer: Any, word: Any, source: int) -> None:
    """Into each word of the pool except the one that it comes from."""
    for k in range(len(mixer) - 1):
        if k != source:
            mixed = _LEFT_FACTOR * mixer[k] - _RIGHT_FACTOR * _hashed(mixer, word)
            mixer[k] = mixed ^ mixed >> 16


def _mixer(words: list[int], size: int) -> Any:
    mixer = np.full(size + 1, _HASH_START)
    for k in range(size):
        mixer[k] = _hashed(mixer, np.uint32(words[k]))
    for k in range(len(words)):
        _mix_in(mixer, mixer[k] if k < size else np.uint32(words[k]), k)
    return mixer


@stands_in("numpy.random.SeedSequence")
class SeedSequence:
    """Its `origin` is its ancestor from outside, whose spawn key comes before `keys`, or `True` if it is one itself."""

    def __init__(
        self, entropy: Any = None, *, spawn_key: Any = (), pool_size: Any = 4, n_children_spawned: Any = 0
    ) -> None:
        size = known(pool_size, "`pool_size`")
        if size < 4:
            raise ValueError("The size of the entropy pool should be at least 4")
        if not (entropy is None or isinstance(entropy, int | np.integer | list | tuple | range | np.ndarray)):
            raise TypeError(f"SeedSequence expects int or sequence of ints for entropy not {entropy}")
        self.origin, self.keys, self.is_drawn = None, tuple(spawn_key), entropy is None
        self.given = system_entropy() if entropy is None else fixed_if_long(entropy)
        words: list[int] = []
        append_words(words, self.given)
        while len(words) < size:
            words.append(0)
        append_words(words, self.keys)
        self.mixer, self.spawned = _mixer(words, size), np.full(1, n_children_spawned, np.uint32)

    @staticmethod
    def __parts__(found: v.Unread) -> dict[str, Any]:
        mixer, spawned = state_in(found, generators.mixer_of), state_in(found, generators.spawned_of)
        return {
            "origin": True,
            "keys": (),
            "is_drawn": False,
            "given": None,
            "mixer": mixer,
            "spawned": spawned,
        }

    @property
    def n_children_spawned(self) -> int:
        return int(self.spawned[0])

    @property
    def pool_size(self) -> int:
        return len(self.mixer) - 1

    def generate_state(self, n_words: Any, dtype: Any = np.uint32) -> Any:
        if np.dtype(dtype) == np.uint64:
            halves = self.generate_state(2 * n_words).astype(np.uint64)
            return halves[::2] | halves[1::2] << 32
        if np.dtype(dtype) != np.uint32:
            raise ValueError("only support uint32 or uint64")
        words, factor = np.empty(n_words, np.uint32), _OUTPUT_START
        for k in range(n_words):
            word = self.mixer[k % self.pool_size] ^ factor
            factor *= _OUTPUT_FACTOR
            word *= factor
            words[k] = word ^ word >> 16
        return words

    def spawn(self, n_children: Any) -> list[SeedSequence]:
        first, count = self.n_children_spawned, operator.index(n_children)
        children = [self._child(first + k) for k in range(count)]
        self.spawned[0] = first + count
        return children

    def _child(self, key: int) -> SeedSequence:
        if self.origin is None and not (self.is_drawn or isinstance(self.given, int | np.integer)):
            # A child is mixed from the entropy as it is now, and a list or an array may have changed.
            return SeedSequence(self.given, spawn_key=(*self.keys, key), pool_size=self.pool_size)
        child = object.__new__(SeedSequence)
        child.origin = self if self.origin is True else self.origin
        child.keys, child.is_drawn, child.given = (*self.keys, key), self.is_drawn, self.given
        child.mixer, child.spawned = self.mixer.copy(), np.zeros(1, np.uint32)
        _mix_in(child.mixer, np.uint32(key), -1)
        return child
