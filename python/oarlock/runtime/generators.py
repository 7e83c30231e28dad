"""Random generators as compiled code sees them: arrays that view the objects' own state.

Nothing is copied in or out, so compiled and interpreted draws mix freely. `docs/format.md` says what each word is.
"""

# ruff: noqa: SLF001  (NumPy and Python give these parts of their generators no public names.)

from __future__ import annotations

import ctypes
import functools
import operator
import random
import struct
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.tensor import sampling

_VIEWS = {
    "MT19937": (625, "u4"),
    "PCG64": (6, "u8"),
    "PCG64DXSM": (6, "u8"),
    "Philox": (12, "u8"),
    "SFC64": (5, "u8"),
}
"""The words of each bit generator's state. They leave out the pointers that its C structure begins with."""

HASH_START, HASH_FACTOR = 0x43B0D7E5, 0x931E8875
"""A `SeedSequence` multiplies its hash by the factor for each word that it mixes into a word of its pool."""

_recent = functools.lru_cache(maxsize=256)
"""Making a view takes several times as long as the rest of a small call."""


class UnknownLayout(TypeError):
    """A generator, or this release of its library, does not keep its state as compiled code expects."""


def _view(owner: Any, kind: type, offset: int, count: int, dtype: str) -> np.ndarray:
    size = count * np.dtype(dtype).itemsize
    if type(owner) is not kind or not 0 < offset <= kind.__basicsize__ - size:
        raise UnknownLayout(f"the state of this {type(owner).__name__} cannot be found")
    memory: Any = (ctypes.c_char * size).from_address(id(owner) + offset)
    memory.owner = owner
    return np.frombuffer(memory, dtype)


def _one_for_each(kind: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A call asks for a state and for its lock apart, and must get one object even if the cache has dropped it."""
    alive = weakref.WeakValueDictionary[int, Any]()
    return _recent(lambda owner: alive.setdefault(id(owner), kind(owner)))


def _offset_of(pattern: bytes, example: object) -> int:
    """Where an object holds the bytes that it is known to hold, or -1."""
    return ctypes.string_at(id(example), type(example).__basicsize__).find(pattern)


@functools.cache
def _words_offset(name: str) -> int:
    example = getattr(np.random, name)(1)
    np.random.Generator(example).random(dtype=np.float32)
    state = example.state
    core, half = state["state"], state.get("has_uint32", 0) | state.get("uinteger", 0) << 32
    if name == "MT19937":
        words = [*core["key"], core["pos"]]
    elif name == "Philox":
        words = [state["buffer_pos"], *state["buffer"], half, *core["key"], *core["counter"]]
    elif name == "SFC64":
        words = [*core["state"], half]
    else:
        words = [
            half,
            0,
            *(core[part] >> shift & 2**64 - 1 for part in ("state", "inc") for shift in (0, 64)),
        ]
    return _offset_of(np.array([*map(int, words)], _VIEWS[name][1]).tobytes(), example)


@_recent
def words_of(bits: Any) -> np.ndarray:
    """The state of one of NumPy's bit generators."""
    if (name := type(bits).__name__) not in _VIEWS:
        raise UnknownLayout(f"a {name} is not one of NumPy's bit generators")
    return _view(bits, getattr(np.random, name), _words_offset(name), *_VIEWS[name])


@functools.cache
def _spare_offset() -> int:
    (example := np.random.RandomState(1)).standard_normal()
    return _offset_of(struct.pack("qd", 1, example.get_state(legacy=False)["gauss"]), example)


@_recent
def spare_of(legacy: Any) -> np.ndarray:
    """Whether a `RandomState` has a Gaussian left from its last pair, and the bits of that Gaussian."""
    return _view(legacy, np.random.RandomState, _spare_offset(), 2, "u8")


@functools.cache
def _spawned_offset() -> int:
    count = 0x12345678
    return _offset_of(struct.pack("I", count), np.random.SeedSequence(1, n_children_spawned=count))


@_recent
def spawned_of(sequence: Any) -> np.ndarray:
    """A `SeedSequence`'s count of its children."""
    return _view(sequence, np.random.SeedSequence, _spawned_offset(), 1, "u4")


def mixer_of(sequence: Any) -> np.ndarray:
    """A `SeedSequence`'s pool, and then the hash with which it would mix in one more word."""
    words, size = vars(np.random.bit_generator)["_coerce_to_uint32_array"], sequence.pool_size
    if not isinstance(sequence.entropy, int):
        # Children are mixed from the entropy as it is now, and a list or an array may have changed.
        now = np.random.SeedSequence(sequence.entropy, spawn_key=sequence.spawn_key, pool_size=size)
        if now.pool.tobytes() != sequence.pool.tobytes():
            raise UnknownLayout("the entropy of this SeedSequence has changed since it was made")
    count = max(len(words(sequence.entropy)), size) + len(words(sequence.spawn_key))
    return np.append(sequence.pool, np.uint32(HASH_START * pow(HASH_FACTOR, size * count, 2**32) % 2**32))


@functools.cache
def _standard_offset() -> int:
    *key, position = (example := random.Random(1)).getstate()[1]
    return _offset_of(np.array([position, *key], "u4").tobytes(), example)


@_recent
def _standard_words(generator: Any) -> np.ndarray:
    return _view(generator, random.Random, _standard_offset(), 625, "u4")


def standard_words_of(generator: Any) -> np.ndarray:
    """The state of a `random.Random`: the position, and then the key."""
    words = _standard_words(generator)
    if len(own := generator.__dict__) > 1 and any(hasattr(random.Random, name) for name in own):
        raise UnknownLayout("a method of this Random has been replaced")
    return words


class StandardSpare(bytearray):
    """A `random.Random`'s `gauss_next` in the words of `spare_of`. They are current while this is held, as a lock."""

    def __init__(self, generator: Any) -> None:
        if type(generator) is not random.Random:
            raise UnknownLayout(f"a {type(generator).__name__} is not a Random")
        super().__init__(struct.calcsize("qd"))
        self._generator: Any = generator

    def acquire(self, blocking: bool = True) -> bool:
        spare = self._generator.gauss_next
        struct.pack_into("qd", self, 0, spare is not None, 0.0 if spare is None else spare)
        return True

    def release(self) -> None:
        is_there, spare = struct.unpack("qd", self)
        self._generator.gauss_next = spare if is_there else None


_standard_spare = _one_for_each(StandardSpare)


@_recent
def standard_spare_of(generator: Any) -> np.ndarray:
    return np.frombuffer(_standard_spare(generator), "u8")


class Reseeding(bytearray):
    """A flag that a call sets when it seeds an `MT19937` in `RandomState`'s way, which drops the `SeedSequence`."""

    def __init__(self, bits: Any) -> None:
        super().__init__(1)
        self._bits = bits

    def acquire(self, blocking: bool = True) -> bool:
        return True

    def release(self) -> None:
        if self[0]:
            self[0] = False
            _drop_sequence(self._bits)


def _drop_sequence(bits: Any) -> None:
    if bits._seed_seq is not None:
        state = bits.state
        bits._legacy_seeding(0)
        bits.state = state


_reseeding = _one_for_each(Reseeding)


@_recent
def reseeded_of(bits: Any) -> np.ndarray:
    return np.frombuffer(_reseeding(bits), bool)


bits_of, sequence_of = operator.attrgetter("_bit_generator"), operator.attrgetter("_seed_seq")

LOCKS: dict[Any, Callable[[Any], Any] | None] = {
    words_of: operator.attrgetter("lock"),
    spare_of: operator.attrgetter("_bit_generator.lock"),
    reseeded_of: _reseeding,
    standard_words_of: None,
    standard_spare_of: _standard_spare,
}
"""For each function that gives state: what gives the lock for it, or `None` if that is the GIL."""


@functools.cache
def global_legacy(_: None) -> Any:
    return np.random.mtrand._rand


@functools.cache
def global_standard(_: None) -> Any:
    return random._inst


def global_for_tensors(_: None) -> Any:
    return sampling.generator()


GLOBALS = (global_legacy, global_standard, global_for_tensors)
"""These belong to the process that runs a program, and are never saved with it."""


def _sequence(origin: Any, given: Any, is_drawn: bool, keys: Any, mixer: Any, spawned: Any) -> Any:
    if type(origin) is np.random.SeedSequence:
        given, keys = origin.entropy, (*origin.spawn_key, *keys)
    elif is_drawn:
        given = int.from_bytes(given.astype("<u4").tobytes(), "little")
    made = np.random.SeedSequence(
        given, spawn_key=keys, pool_size=len(mixer) - 1, n_children_spawned=spawned[0]
    )
    made.pool[:] = mixer[:-1]  # What was given may have changed since it was mixed.
    return made


def _bit_generator(name: str, words: Any, sequence: Any, reseeded: Any = (False,)) -> Any:
    made = getattr(np.random, name)(0 if sequence is None else sequence)
    if sequence is None or reseeded[0]:
        _drop_sequence(made)
    words_of.__wrapped__(made)[:] = words
    return made


def _legacy(bits: Any, spare: Any) -> Any:
    spare_of.__wrapped__(made := np.random.RandomState(bits))[:] = spare
    return made


def _standard(words: Any, spare: Any) -> Any:
    position, *key = words.tolist()
    (made := random.Random(0)).setstate((3, (*key, position), spare.view("f8").item(1) if spare[0] else None))
    return made


PARTS: dict[str, Callable[[Any], Any]] = {
    "bit_generator": bits_of,
    "seed_sequence": sequence_of,
    **{
        function.__name__.removesuffix("_of"): function
        for function in (*LOCKS, spawned_of, mixer_of, *GLOBALS)
    },
}

BUILDERS: dict[str, Callable[..., Any]] = {
    "numpy.random.Generator": lambda bits: np.random.Generator(bits),
    "numpy.random.RandomState": _legacy,
    "numpy.random.SeedSequence": _sequence,
    "random.Random": _standard,
    **{f"numpy.random.{name}": functools.partial(_bit_generator, name) for name in _VIEWS},
}
