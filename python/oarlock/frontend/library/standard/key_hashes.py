"""The hashes by which compiled dicts find their keys. No program can see them, so they are not CPython's.

Equal keys have equal hashes, whatever their types. A hash is any `int` of 64 bits.
"""

from __future__ import annotations

import dataclasses
import enum
import zlib
from typing import Any

import numpy as np

from oarlock.frontend.intrinsics.identity_tests import is_surely
from oarlock.frontend.intrinsics.wide_integers import fits_word, is_wide, rounded
from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import primitive
from oarlock.frontend.objects import classes, operands
from oarlock.frontend.provenance import is_stand_in
from oarlock.frontend.state.literals import codes_of
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.strings import views
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops import heap, text
from oarlock_dialect.ops.python_numbers import item
from oarlock_dialect.schema import OPS
from oarlock_dialect.types import INT64, UINT64

_MULTIPLIER, _HALF_WORD = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_MASK = 2**64 - 1
_NUMBERS = (int, float, complex, np.generic)


def key_hash(key: Any) -> int:
    """An int is its own hash, so that neighbouring keys lie together in a table."""
    if type(key) is int:
        return _hash_of_wide(key) if is_wide(key) else key
    if (method := own_hash_method(key)) is not None:
        return key_hash(checked_hash(method()))
    if isinstance(key, tuple):
        return _hash_of_items(key)
    if isinstance(key, frozenset):
        return hash(key)
    if isinstance(key, str | bytes):
        return _hash_of_text(key)
    if isinstance(key, int):
        return int(key)
    if isinstance(key, np.integer | np.bool_):
        return _low_bits(key)
    if isinstance(key, float | np.floating):
        return _hash_of_float(float(key))
    if isinstance(key, complex | np.complexfloating):
        return _hash_of_float(float(key.real))
    if (fields := hashed_fields(key)) is not None:
        return _hash_of_items(tuple([getattr(key, name) for name in fields]))
    return _hash_by_identity(key)


@primitive
def are_one_key(t: Tracer, stored: Any, wanted: Any) -> Any:
    """For two keys with one hash."""
    is_number = [issubclass(v.python_type(x), _NUMBERS) for x in (stored, wanted)]
    if any(map(operands.is_numpy, (stored, wanted))) and not all(is_number):
        return False  # NumPy would make an array of the other.
    return t.call(_are_identical_or_equal, stored, wanted)


def _are_identical_or_equal(a: Any, b: Any) -> bool:
    return is_surely(a, b) or bool(a == b)


@primitive
def _hash_of_text(t: Tracer, key: Any) -> Any:
    """A program without the heap has only constants for keys."""
    if not v.is_constant(key):
        t.hints.turn_heap_on()
    if t.hints.heap.is_on:
        is_one = v.identical((key := views.as_string(t, key)).length, 1)
        return views.code_at(t, key, 0) if is_one else views.apply(t, text.hash_, key)
    return zlib.crc32(codes_of(t.constant(key, "a key that is text")).tobytes())


def _hash_of_items(items: Any) -> int:
    mixed = 1
    for part in items:
        mixed = mixed_with(mixed, key_hash(part))
    return mixed


def _hash_of_wide(number: int) -> int:
    low = _low_bits(np.uint64(number & _MASK))
    if fits_word(number) or -(2**63) <= number <= _MASK:
        return low
    nearest, excess = rounded(number)
    if not excess:
        return _hash_of_bits(nearest)
    return mixed_with(_low_bits(np.uint64(number >> 64 & _MASK)), low)


def _hash_of_float(number: float) -> int:
    if -(2.0**63) <= number < 2.0**64:
        whole = _low_bits(np.float64(number if number < 2.0**63 else number - 2.0**64))
        if number >= 2.0**63 or float(whole) == number:
            return whole
    return _hash_of_bits(number)


def _hash_of_bits(number: float) -> int:
    return mixed_with(0, _low_bits(np.float64(number).view(np.int64)))


def checked_hash(number: Any) -> int:
    if not isinstance(number, int):
        raise TypeError("__hash__ method should return an integer")
    return int(number)


@primitive
def mixed_with(t: Tracer, earlier: Any, latest: Any) -> Any:
    """The hash of a sequence of hashes, given that of all but the `latest`."""

    def apply(name: str, *given: Any) -> Any:
        return t.emit(OPS[name], *given)

    words = [t.emit(ew.cast, t.emit(ew.cast, t.ssa(x), dtype=INT64), dtype=UINT64) for x in (earlier, latest)]
    product = apply("multiply", apply("add", *words), t.ssa(_MULTIPLIER))
    mixed = apply("bitwise_xor", product, apply("right_shift", product, t.ssa(_HALF_WORD)))
    return v.Number(t.emit(item, t.emit(ew.cast, mixed, dtype=INT64)))


@primitive
def _low_bits(t: Tracer, scalar: Any) -> Any:
    return v.Number(t.emit(item, t.emit(ew.cast, operands.tensor(t, scalar), dtype=INT64)))


def _generated_owner(t: Tracer, kind: type) -> type | None:
    """The dataclass whose generated `__hash__` the class has."""
    owner = next(base for base in kind.__mro__ if "__hash__" in vars(base))
    return owner if dataclasses.is_dataclass(owner) and classes.is_generated(t, owner, "__hash__") else None


@primitive
def own_hash_method(t: Tracer, key: Any) -> Any:
    """The `__hash__` that the user has written for it, or `None`. A key that has no hash raises."""
    kind = v.public_type(key)
    if isinstance(key, v.Opaque):
        raise classes.refusal_of(key)
    is_own = not _generated_owner(t, kind) and classes.defines(t, kind, "__hash__")
    if kind.__hash__ is None:
        t.throw(TypeError(f"unhashable type: '{kind.__name__}'"))
    return classes.special(t, key, "__hash__") if is_own else None


@primitive
def hashed_fields(t: Tracer, key: Any) -> tuple[str, ...] | None:
    if (owner := _generated_owner(t, v.public_type(key))) is None:
        return None
    return tuple(x.name for x in dataclasses.fields(owner) if (x.compare if x.hash is None else x.hash))


@primitive
def _hash_by_identity(t: Tracer, key: Any) -> Any:
    if key is None or isinstance(key, enum.Enum | type):
        return zlib.crc32(str(getattr(key, "_name_", None) or getattr(key, "__name__", None)).encode())
    if not isinstance(key, v.Object) or is_stand_in(key.kind):
        cause = f"this {v.public_type(key).__name__} cannot be a run-time key"
        return t.call(refuse, cause, "give each such key a number, and use that")
    if not key.is_on_heap:
        t.move_to_heap(key)
    return t.call(mixed_with, 0, v.Number(t.emit(heap.identity, key.handle.value)))
