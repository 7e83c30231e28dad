"""Seeding a `RandomState`'s Mersenne Twister, and reading and setting its state."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import is_array, require_cast
from oarlock.frontend.library.primitives import known, refuse
from oarlock.frontend.library.random.constraints import reject
from oarlock.frontend.library.random.seeding import SeedSequence
from oarlock.frontend.library.random.spare import keep_spare, spare_value
from oarlock_dialect.ops.random import TWISTER_WORDS

_OUT_OF_RANGE = "Seed must be between 0 and 2**32 - 1"


def _twister_of(state: Any, method: str) -> Any:
    if not isinstance(state.bits, np.random.MT19937):
        refuse(f"`{method}` is supported only for a `RandomState` whose bit generator is `MT19937`")
    return state.bits


def seed(state: Any, given: Any) -> None:
    bits = _twister_of(state, "seed")
    if given is None:  # The position stays where it is.
        bits.words[:TWISTER_WORDS] = SeedSequence().generate_state(TWISTER_WORDS)
        bits.words[0] = 0x80000000
    elif isinstance(given, int | np.integer):
        _seed_by_integer(bits, given)
    elif is_array(given) and given.dtype.kind in "iu" and given.size == 1:
        _seed_by_integer(bits, given.reshape(-1)[0])
    else:
        _seed_by_array(bits, np.asarray(given), is_array(given))
    bits.reseeded[0] = True


def _seed_by_integer(bits: Any, number: Any) -> None:
    reject((number < 0) | (number > 0xFFFFFFFF), _OUT_OF_RANGE)
    bits.seed_by_word(number)


def _seed_by_array(bits: Any, words: Any, is_squeezed: bool) -> None:
    reject(words.size == 0, "Seed must be non-empty")
    require_cast(words.dtype, np.int64, "safe")
    is_vector = 1 < words.size and words.size in words.shape if is_squeezed else words.ndim == 1
    reject(not is_vector, "Seed array must be 1-d")
    wide = words.reshape(-1).astype(np.int64)
    reject((wide < 0) | (wide > 0xFFFFFFFF), _OUT_OF_RANGE)
    bits.seed_by_words(wide)


def get_state(state: Any, legacy: Any) -> Any:
    words = _twister_of(state, "get_state").words
    key, position = words[:TWISTER_WORDS].copy(), int(np.int32(words[TWISTER_WORDS]))
    has_gauss, gauss = int(np.int32(state.spare[0])), float(spare_value(state.spare))
    if known(legacy, "`legacy`"):
        return "MT19937", key, position, has_gauss, gauss
    core = {"key": key, "pos": position}
    return {"bit_generator": "MT19937", "state": core, "has_gauss": has_gauss, "gauss": gauss}


def set_state(state: Any, given: Any) -> None:
    words = _twister_of(state, "set_state").words
    if isinstance(given, dict):
        reject("bit_generator" not in given or "state" not in given, "state dictionary is not valid.")
        keep_spare(state.spare, given.get("gauss", 0.0), given.get("has_gauss", 0))
        reject(given["bit_generator"] != "MT19937", "state must be for a MT19937 PRNG")
        key, position = given["state"]["key"], given["state"]["pos"]
    elif isinstance(given, tuple | list):
        reject(given[0] != "MT19937", "set_state can only be used with legacy MT19937 state instances.")
        key, position = given[1], given[2]
        has_gauss, gauss = (given[3], given[4]) if len(given) > 3 else (0, 0.0)
        keep_spare(state.spare, gauss, has_gauss)
    else:
        raise TypeError("state must be a dict or a tuple.")
    for k in range(TWISTER_WORDS):
        words[k] = operator.index(key[k])
    words[TWISTER_WORDS] = operator.index(position)
