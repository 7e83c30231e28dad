"""`hash`, with CPython's own results. They decide the order of a set.

What differs between processes or releases, such as the hash of a string or of `None`, is an input of the program.
"""

from __future__ import annotations

import enum
import math
import sys
import types
from typing import Any

import numpy as np

from oarlock.frontend.evaluation.library_callees import traced_once
from oarlock.frontend.heap import records
from oarlock.frontend.intrinsics.wide_integers import fits_word, is_wide
from oarlock.frontend.library.standard.key_hashes import checked_hash, hashed_fields, own_hash_method
from oarlock.frontend.model import admission
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.model.table import TABLE, intrinsic, primitive
from oarlock.frontend.objects import classes
from oarlock.frontend.provenance import is_stand_in
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.strings import views
from oarlock.runtime.hashing import has_portable_hash
from oarlock.runtime.signatures import Source
from oarlock_dialect.ops import effects, text
from oarlock_dialect.schema import Unsupported

_BITS = 61
_MODULUS = 2**_BITS - 1
_OF_INFINITY, _IMAGINARY_FACTOR = 314159, np.uint64(1000003)
_FIRST_PRIME, _SECOND_PRIME = np.uint64(11400714785074694791), np.uint64(14029467366897019727)
_OF_NO_ITEMS = np.uint64(2870177450012600261)
_LENGTH_SALT = _OF_NO_ITEMS ^ np.uint64(3527539)


def unsigned(number: Any) -> Any:
    return np.int64(number).astype(np.uint64)


def signed(word: Any, instead_of_minus_one: int = -2) -> int:
    """CPython keeps the hash -1 for errors."""
    number = int(word.astype(np.int64))
    return instead_of_minus_one if number == -1 else number


def turned_left(word: Any, places: int) -> Any:
    return word << places | word >> 64 - places


@intrinsic(hash, keeps_choices=lambda key=None, *_: views.kind_of(key) is not None)
def _hash(t: Tracer, key: Any, /) -> Any:
    if views.kind_of(key) and (t.hints.heap.is_on or not v.is_constant(key)):
        t.hints.turn_heap_on()
        if not t.hints.heap.is_on or sys.hash_info.cutoff:
            raise Unsupported("compiled code cannot take the hash of this text", USE_OUTSIDE)
        return views.apply(t, text.python_hash, key)
    kind = v.public_type(key)
    if kind is frozenset:
        if type(key) is frozenset and has_portable_hash(key) and id(key) not in t.inputs.frozensets:
            return hash(key)
        return t.call(classes.special(t, t.call(TABLE["constant_sets.as_table"].function, key), "__hash__"))
    if (method := t.call(own_hash_method, key)) is not None:
        return t.call(_hash_from_method, method)
    if has_portable_hash(key):
        return hash(key)
    if issubclass(kind, tuple):
        return t.call(_hash_of_items, key)
    if isinstance(key, enum.Enum):
        return t.call(hash, key._name_ if kind.__hash__ is enum.Enum.__hash__ else key._value_)
    if issubclass(kind, int | float | complex | np.number | np.bool_) and kind is not np.timedelta64:
        return t.call(_hash_of_any_int if type(key) is v.Wide else _hash_of_number, key)
    if v.is_constant(key) and admission.is_constant_key(key):
        return t.inputs.measured(Source.constant(key).result_of(hash), hash(key))
    if (fields := t.call(hashed_fields, key)) is not None:
        return t.call(hash, tuple(t.call(getattr, key, name) for name in fields))
    if isinstance(key, v.Function) and (origin := t.inputs.origins.get(key)):
        return t.inputs.measured(origin.source.result_of(hash), hash(origin.target))
    if not isinstance(key, v.Object) or is_stand_in(key.kind) or not t.hints.heap.is_available:
        raise Unsupported(f"compiled code cannot take the hash of this {kind.__name__}", USE_OUTSIDE)
    if not key.is_on_heap:
        t.move_to_heap(key)
    return t.call(_hash_of_address, records.address_of(t, key))


def _hash_from_method(method: types.MethodType) -> int:
    number = checked_hash(method())
    if is_wide(number) and not fits_word(number):
        return hash(number)
    return signed(np.int64(number))


def _hash_of_address(address: int) -> int:
    return signed(turned_left(unsigned(address), 60))


@traced_once
def _hash_of_items(items: Any) -> int:
    mixed = _OF_NO_ITEMS
    for item in items:
        mixed = turned_left(mixed + unsigned(hash(item)) * _SECOND_PRIME, 31) * _FIRST_PRIME
    return signed(mixed + (unsigned(len(items)) ^ _LENGTH_SALT), 1546275796)


@traced_once
def _hash_of_number(number: Any) -> int:
    """Equal numbers of all types have one hash: their size modulo a prime, with their sign."""
    if isinstance(number, bool | np.bool_):
        return int(number)
    if isinstance(number, np.uint64):
        return int(number % _MODULUS)
    if isinstance(number, int | np.integer):
        # The test is predictable, and keeps a division off the way to a slot.
        if unsigned(number) + 2**60 < 2**61:
            return signed(np.int64(number))
        return signed(np.fmod(np.int64(number), _MODULUS))
    if isinstance(number, float | np.floating):
        return _hash_of_float(float(number))
    return signed(unsigned(hash(number.real)) + _IMAGINARY_FACTOR * unsigned(hash(number.imag)))


def _hash_of_any_int(number: int) -> int:
    size = abs(number) % _MODULUS
    return signed(np.int64(-size if number < 0 else size))


def _hash_of_float(number: float) -> int:
    if number != number:
        return _fresh_number()  # A NaN is hashed by its address, so that many do not collide.
    bits = int(np.float64(abs(number)).view(np.int64))
    exponent = bits >> 52
    digits = bits & 2**52 - 1 | (exponent > 0) << 52
    # Modulo the prime, to multiply by a power of two is to turn 61 bits round.
    places = (max(exponent, 1) - 1075) % _BITS
    size = (digits & _MODULUS >> places) << places | digits >> _BITS - places
    size = _OF_INFINITY if math.isinf(number) else size
    return signed(np.int64(-size if number < 0 else size))


@primitive
def _fresh_number(t: Tracer) -> v.Number:
    return v.Number(t.emit(effects.serial))


def scrambled(member_hash: int) -> Any:
    """A member's share in the hash of a frozenset, which is the exclusive or of them all."""
    word = unsigned(member_hash)
    return (word ^ 89869747 ^ word << 16) * 3644798167


def hash_of_members(shares: Any, count: int) -> int:
    mixed = shares ^ (unsigned(count) + 1) * 1927868237
    mixed ^= mixed >> 11 ^ mixed >> 25
    return signed(mixed * 69069 + 907133923, 590923713)
