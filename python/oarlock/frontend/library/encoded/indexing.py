"""Reading and writing the elements and the fields of times and records."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import is_array
from oarlock.frontend.library.encoded.conversion import as_array, counts_in, made_now
from oarlock.frontend.library.encoded.fields import (
    field_array,
    field_key,
    field_like,
    names_fields,
    runs_of,
    selected,
    words_of,
)
from oarlock.frontend.library.encoded.storage import (
    as_words,
    bytes_as,
    is_encoded,
    like,
    outcome,
    storage,
    tail,
    wrapped,
)
from oarlock.frontend.library.primitives import iota, refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.model.table import TABLE, primitive
from oarlock.frontend.objects.overrides import overrides, unsupported_for
from oarlock.frontend.state.tracer import Tracer

ndarray: Any = np.ndarray

_FEW_WORDS = 12
"""Scalar code copies a record of up to this many words sooner than a kernel does."""


@primitive
def _is_basic(t: Tracer, index: Any) -> bool:
    """Whether an index has only integers, slices, `None` and `...`, and so gives a view."""
    kinds = map(v.python_type, index if isinstance(index, tuple) else (index,))
    return all(
        issubclass(kind, int | np.integer | slice | type(None) | type(...)) and kind is not bool
        for kind in kinds
    )


@primitive
def _with_bytes(t: Tracer, x: v.Encoded, index: Any) -> tuple[Any, ...]:
    """The index into the storage, which takes all the bytes of what it selects."""
    parts = tuple(t.items(index)) if issubclass(v.public_type(index), tuple) else (index,)
    used = sum(
        part.rank
        if isinstance(part, v.Array) and part.dtype == bool
        else v.python_type(part) not in _NEW_AXES
        for part in parts
    )
    if used > x.rank:
        t.throw(
            IndexError(f"too many indices for array: array is {x.rank}-dimensional, but {used} were indexed")
        )
    return *parts, slice(None)


_NEW_AXES = (type(None), type(...), bool, np.bool_)


def _is_element(index: Any, picked: Any) -> bool:
    return picked.ndim == 1 and not any(
        part is ... for part in (index if isinstance(index, tuple) else (index,))
    )


@overrides(ndarray.__getitem__, np.recarray.__getitem__)
def _get(x: Any, index: Any) -> Any:
    stored = storage(x)
    if not tail(x):
        return wrapped(stored[index], x.dtype)
    if names_fields(x, index):
        return selected(x, field_key(x, index))
    is_vector = is_array(index) and index.ndim == 1 and index.dtype.kind in "biu"
    if is_vector and x.ndim == 1 and x.itemsize <= 8 * _FEW_WORDS:
        positions = iota(len(x))[index] if index.dtype == bool else index.astype(np.int64, copy=False)
        return like(_one_by_one(stored, positions), x)
    if not _is_basic(index):
        gathered = as_words(stored)[_with_bytes(x, index)]
        if gathered.ndim == 1:
            refuse("an array of rank 0 cannot be the index of a record", "convert it with `int`")
        return like(np.ascontiguousarray(gathered).view(np.uint8), x)
    picked = stored[_with_bytes(x, index)]
    if not _is_element(index, picked):
        return like(picked, x)
    return wrapped(picked if x.dtype.names else picked.copy(), x.dtype, x.dtype.type)


def _one_by_one(rows: Any, positions: Any) -> Any:
    """A scalar loop keeps more cache misses in flight than a kernel that gathers each word."""
    made, words = np.empty((len(positions), rows.shape[1]), np.uint8), words_of(((0, rows.shape[1]),))
    for k in range(len(positions)):
        _copy_words(made[k], rows[positions[k]], words)
    return made


def _copy_words(target: Any, source: Any, words: tuple[tuple[int, str], ...]) -> None:
    held = [bytes_as(source, start, dtype, ())[()] for start, dtype in words]
    for k, (start, dtype) in enumerate(words):
        bytes_as(target, start, dtype, ())[()] = held[k]


@overrides(ndarray.__setitem__)
def _set(x: Any, index: Any, value: Any) -> None:
    stored = storage(x)
    if not isinstance(x, ndarray | np.void):
        raise TypeError(f"'numpy.{type(x).__name__}' object does not support item assignment")
    if not tail(x):
        _set_times(x, index, value)
    elif names_fields(x, index):
        _set_field(x, field_key(x, index), value)
    elif _is_basic(index):
        picked = stored[_with_bytes(x, index)]
        _assign(wrapped(picked, x.dtype), value, _is_element(index, picked))
    else:
        _store_bytes(x, _with_bytes(x, index), _as_records(value, x.dtype))


def _set_times(x: Any, index: Any, value: Any) -> None:
    if isinstance(value, str | list | tuple):
        value = np.asarray(value, x.dtype)
    outcome(operator.setitem, np.empty((1,) * np.ndim(value), x.dtype), ..., value)  # NumPy may not cast it.
    storage(x)[index] = counts_in(value, x.dtype)


def _set_field(x: Any, key: Any, value: Any) -> None:
    target = field_array(x, key) if isinstance(key, str) else np.asarray(selected(x, key))
    target[() if isinstance(x, np.void) else ...] = value


def _as_records(value: Any, dtype: np.dtype) -> Any:
    if is_encoded(value) and value.dtype == dtype:
        return value
    if dtype.names:
        return np.asarray(value, dtype)
    if not isinstance(value, str | bytes | list) or is_encoded(value):
        refuse("a text field can be given only constant text, or a field of the same dtype", USE_OUTSIDE)
    return made_now(np.array, value, dtype)


def _is_sequence(value: Any) -> bool:
    """A tuple is one record."""
    return isinstance(value, list | range) or (isinstance(value, ndarray) and value.ndim > 0)


def _assign(target: Any, value: Any, is_element: bool) -> None:
    """`target[...] = value`, for an array of records or of text."""
    names = target.dtype.names
    if is_element and _is_sequence(value):
        refuse("a sequence cannot be assigned to one record in compiled code", "write it as a tuple")
    if names is None:
        _store_bytes(target, ..., _as_records(value, target.dtype))
    elif is_element and isinstance(value, tuple):
        if len(value) != len(names):
            raise ValueError(
                f"could not assign tuple of length {len(value)} to structure with {len(names)} fields."
            )
        for position, name in enumerate(names):
            field_array(target, name)[()] = value[position]
    elif isinstance(value, tuple | list) or (is_encoded(value) and value.dtype == target.dtype):
        _store_bytes(target, ..., _as_records(value, target.dtype))
    elif is_encoded(value) and value.dtype.names:
        _assign_by_position(target, np.asarray(value.copy()))  # It may be another view of the same records.
    else:
        for name in names:
            axes = (None,) * target.dtype[name].ndim
            field_array(target, name)[...] = value[(..., *axes)] if isinstance(value, ndarray) else value


def _assign_by_position(target: Any, source: Any) -> None:
    outcome(operator.setitem, np.empty((1,) * source.ndim, target.dtype), ..., source)
    for name, other in zip(target.dtype.names, source.dtype.names, strict=True):
        if target.dtype[name].shape != source.dtype[other].shape:
            refuse(f"the field `{other}` cannot be assigned to one of another shape in compiled code")
        field_array(target, name)[...] = field_array(source, other)


def _store_bytes(x: Any, index: Any, value: Any) -> None:
    target, source, runs = storage(x), storage(value), runs_of(x.dtype)
    if x.ndim == value.ndim == 0 and index is ... and len(words := words_of(runs)) <= _FEW_WORDS:
        _copy_words(target, source, words)
        return
    for start, stop in runs:
        run = start, np.uint8, (stop - start,)
        as_words(bytes_as(target, *run))[index] = as_words(bytes_as(source, *run))


@overrides(ndarray.fill)
def _fill(a: Any, value: Any) -> None:
    if not isinstance(a, ndarray):
        refuse("a single time or record cannot be filled in compiled code", USE_OUTSIDE)
    if _is_sequence(value):
        raise ValueError("setting an array element with a sequence.")
    a[...] = value


@overrides(np.copyto)
def _copy_to(dst: Any, src: Any) -> None:
    outcome(np.copyto, np.empty((1,) * np.ndim(src), dst.dtype), as_array(src))
    dst[...] = src


@overrides(ndarray.__contains__)
def _contains(a: Any, value: Any) -> bool:
    if not isinstance(a, ndarray):
        refuse("`in` cannot search a single time or record in compiled code", USE_OUTSIDE)
    return bool((a == value).any())


def _is_field_attribute(t: Tracer, owner: Any, name: str) -> bool:
    """The members of a class come before its fields. In Numba all records have such attributes, and those first."""
    if not isinstance(owner, v.Encoded) or name not in (owner.dtype.names or ()):
        return False
    if t.frame.rules and t.frame.is_users:
        return owner.key.kind == "scalar" or not hasattr(ndarray, name)
    return owner.key.type in (np.recarray, np.record) and not hasattr(owner.key.type, name)


@overrides(getattr)
@primitive
def _getattr(t: Tracer, owner: Any, name: Any, *default: Any) -> Any:
    if _is_field_attribute(t, owner, name := t.constant(name, "the name of an attribute")):
        sample = owner.sample()
        return field_like(t, owner, name, sample[name] if t.frame.rules else getattr(sample, name))
    return TABLE[getattr].function(t, owner, name, *default)


@primitive
def _setattr(t: Tracer, owner: Any, name: Any, value: Any) -> None:
    if type(owner) not in v.ENCODED_TYPES:
        return TABLE[setattr].function(t, owner, name, value)
    if not _is_field_attribute(t, owner, name := t.constant(name, "the name of an attribute")):
        raise unsupported_for(f"assignment to `{name}`", owner)
    return t.call(_set_field, owner, name, value)


overrides(setattr)(_setattr)
