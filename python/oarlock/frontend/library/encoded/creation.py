"""New arrays of times and records, from sizes."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import as_tuple, ordered_like
from oarlock.frontend.library.encoded.conversion import counts_in
from oarlock.frontend.library.encoded.storage import (
    by_numpy,
    is_encoded,
    literal,
    sample_of,
    storage,
    wrapped,
)
from oarlock.frontend.library.encoded.units import NAT
from oarlock.frontend.library.primitives import known, refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import implements, primitive
from oarlock.frontend.objects.overrides import overrides
from oarlock.frontend.state.tracer import Tracer


def _blank(make: Any, shape: Any, dtype: Any, order: Any) -> Any:
    dtype = np.dtype(dtype)
    shape = (*as_tuple(shape), *dtype.shape)
    if dtype.base.names is None:
        is_time = dtype.base.kind in "mM"
        made = make(shape, np.int64 if is_time else dtype.base, order)
        return wrapped(made, dtype.base) if is_time else made
    if known(order, "`order`") != "C" and len(shape) > 1:
        refuse("records can be laid out only in C order in compiled code")
    return wrapped(make((*shape, dtype.base.itemsize), np.uint8), dtype.base)


@overrides(np.empty, dtype_at=1)
def _empty(shape: Any, dtype: Any = None, order: Any = "C") -> Any:
    return _blank(np.empty, shape, dtype, order)


@overrides(np.recarray, dtype_at=1)
def _recarray(shape: Any, dtype: Any) -> Any:
    return np.empty(shape, dtype).view(np.recarray)


@primitive
def _dtype_of_columns(t: Tracer, columns: tuple[Any, ...], dtype: Any, names: Any) -> np.dtype:
    given = {"dtype": literal(t, dtype, "a dtype"), "names": literal(t, names, "`names`")}
    if dtype is not None:  # Its subarrays would not suit the samples.
        return by_numpy(t, np.recarray, 1, given["dtype"]).dtype
    return by_numpy(t, np.rec.fromarrays, sample_of(t, columns), **given).dtype


@implements(np.rec.fromarrays)
@overrides(np.rec.fromarrays)
def _from_columns(arrayList: Any, dtype: Any = None, *, names: Any = None) -> Any:
    columns = tuple([np.asarray(column) for column in arrayList])
    dtype = _dtype_of_columns(columns, dtype, names)
    if len(columns) != len(dtype.names):
        raise ValueError("mismatch between the number of fields and the number of arrays")
    shape = columns[0].shape[: columns[0].ndim - dtype[0].ndim]
    made = np.recarray(shape, dtype)
    for k, name in enumerate(dtype.names):
        if columns[k].shape[: columns[k].ndim - dtype[k].ndim] != shape:
            raise ValueError(f'array-shape mismatch in array {k} ("{name}")')
        made[name] = columns[k]
    return made


@overrides(np.zeros, dtype_at=1)
def _zeros(shape: Any, dtype: Any = None, order: Any = "C") -> Any:
    return _blank(np.zeros, shape, dtype, order)


def _filled(made: Any, value: Any) -> Any:
    made[...] = np.asarray(value) if isinstance(value, tuple | list) else value
    return made


@overrides(np.full, dtype_at=2)
def _full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Any:
    return _filled(np.empty(shape, fill_value.dtype if dtype is None else dtype, order), fill_value)


@overrides(np.ones, dtype_at=1)
def _ones(shape: Any, dtype: Any = None, order: Any = "C") -> Any:
    return _filled(np.empty(shape, dtype, order), np.int64(1))


def _like(make: Any, a: Any, dtype: Any, order: Any, shape: Any) -> Any:
    x, follows = np.asarray(a), known(order, "`order`") == "K"
    made = make(
        x.shape if shape is None else shape, x.dtype if dtype is None else dtype, "C" if follows else order
    )
    if follows and made.ndim == x.ndim > 1:
        model = storage(x) if is_encoded(x) else x
        laid_out = ordered_like(storage(made) if is_encoded(made) else made, model)
        made = wrapped(laid_out, made.dtype) if is_encoded(made) else laid_out
    return made.view(np.recarray) if isinstance(a, np.recarray) else made


@overrides(np.empty_like, dtype_at=1)
def _empty_like(prototype: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Any:
    return _like(np.empty, prototype, dtype, order, shape)


@overrides(np.zeros_like, dtype_at=1)
def _zeros_like(a: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Any:
    return _like(np.zeros, a, dtype, order, shape)


@overrides(np.ones_like, dtype_at=1)
def _ones_like(a: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Any:
    return _like(np.ones, a, dtype, order, shape)


@overrides(np.full_like, dtype_at=2)
def _full_like(a: Any, fill_value: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Any:
    return _filled(_like(np.empty, a, dtype, order, shape), fill_value)


@primitive
def _range_dtypes(t: Tracer, start: Any, stop: Any, step: Any, dtype: Any) -> tuple[np.dtype, np.dtype]:
    """Those of the result and of its steps. NumPy finds them from an empty range."""

    def sample(value: Any, count: int) -> Any:
        given = sample_of(t, value)
        if type(given) in v.ENCODED_TYPES:
            return np.int64(count).view(given.dtype)
        return count if isinstance(given, int | np.integer) else given

    bounds = sample(start, 0), sample(stop, 0), sample(step, 1)
    result = by_numpy(t, np.arange, *bounds, literal(t, dtype, "a dtype")).dtype
    return result, np.dtype(result.str.replace("M8", "m8"))


def _parsed(bound: Any) -> Any:
    return np.datetime64(bound) if isinstance(bound, str) else bound


@overrides(np.arange, dtype_at=3)
def _arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    if isinstance(start, str) or isinstance(stop, str):
        return np.arange(_parsed(start), _parsed(stop), step, dtype=dtype)
    dtype, of_steps = _range_dtypes(start, stop, step, dtype)
    first = np.int64(0) if stop is None else counts_in(start, dtype)[()]
    is_length = stop is not None and dtype.kind == "M" and not isinstance(stop, np.datetime64)
    last = counts_in(start if stop is None else stop, of_steps if is_length else dtype)[()]
    by = np.int64(1) if step is None else counts_in(step, of_steps)[()]
    if (first == NAT) | (last == NAT) | (by == NAT):
        raise ValueError("arange: cannot use NaT (not-a-time) datetime values")
    if by == 0:
        raise ValueError("arange: step cannot be zero")
    return wrapped(np.arange(first, first + last if is_length else last, by), dtype)
