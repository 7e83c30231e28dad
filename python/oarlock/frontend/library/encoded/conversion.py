"""Conversions to and from times and records: `np.array`, `astype`, `view` and the scalar types."""

from __future__ import annotations

import copy
import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import as_element
from oarlock.frontend.library.core import assembly
from oarlock.frontend.library.encoded.storage import (
    as_words,
    by_numpy,
    bytes_as,
    common_dtype,
    encoding_for,
    holds_bytes,
    is_encoded,
    like,
    literal,
    outcome,
    sample_of,
    storage,
    tail,
    wrapped,
)
from oarlock.frontend.library.encoded.units import is_generic, rescaled, unless
from oarlock.frontend.library.primitives import known, refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.model.table import implements, intrinsic, primitive
from oarlock.frontend.objects.overrides import overrides
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported

ndarray: Any = np.ndarray


@intrinsic(np.dtype)
def _dtype(t: Tracer, *args: Any, **kwargs: Any) -> np.dtype:
    named = {name: literal(t, value, "a dtype") for name, value in kwargs.items()}
    return by_numpy(t, np.dtype, *literal(t, args, "a dtype"), **named)


@intrinsic(np.datetime_data)
def _unit(t: Tracer, dtype: Any, /) -> tuple[str, int]:
    return by_numpy(t, np.datetime_data, literal(t, dtype, "a dtype"))


@primitive
def _is_literal(t: Tracer, value: Any) -> bool:
    """Whether it is text, or nested lists and tuples of constants."""
    value = t.inputs.resolved(value)
    if v.python_type(value) is list and isinstance(held := t.read(value), v.Items):
        value = held.parts
    if type(value) is tuple:
        return all(t.call(_is_literal, item) for item in value)
    return isinstance(value, int | float | complex | np.generic) or v.python_type(value) in (str, bytes)


@primitive
def made_now(t: Tracer, function: Any, /, *args: Any) -> Any:
    given = literal(t, args, "text that becomes a time or a field")
    made = by_numpy(t, function, *given)
    if "M8" in str(made.dtype.descr) and any(f"'{word}'" in repr(given).lower() for word in ("now", "today")):
        raise Unsupported("compiled code cannot read the clock", "pass the time in as an argument")
    if isinstance(made, np.generic):
        return made
    encoding = encoding_for(made.dtype, np.ndarray)
    return v.Encoded.around(t.adopt(encoding(made.view(encoding.dtype))), encoding)


def counts_in(value: Any, dtype: np.dtype) -> Any:
    """Times or numbers as the int64 counts of `dtype`. They may be the storage of `value`."""
    if is_encoded(value):
        if value.dtype.kind != dtype.kind:
            refuse(f"{value.dtype} cannot be converted to {dtype} in compiled code", USE_OUTSIDE)
        return rescaled(storage(value), value.dtype, dtype)
    numbers = np.asarray(value)
    if is_encoded(numbers):
        return counts_in(numbers, dtype)
    if numbers.dtype.kind in "fc":
        return unless(np.isnan(numbers), numbers.astype(np.int64))
    return numbers.astype(np.int64, copy=False)


def _cast(x: Any, dtype: np.dtype, order: Any) -> Any:
    """A new `ndarray`, for an array or a scalar."""
    if dtype.shape:
        refuse("an array cannot be converted to the dtype of a subarray in compiled code", USE_OUTSIDE)
    dtype = outcome(np.asarray, x, dtype)  # A dtype without a unit takes that of `x`.
    if dtype.kind in "mM":
        return wrapped(np.array(counts_in(x, dtype), order=order), dtype)
    if is_encoded(x) and x.dtype == dtype:
        return wrapped(_copied_bytes(x, order), dtype)
    if dtype.names is not None:
        made = np.zeros(np.shape(x), dtype)
        made[...] = x
        return made
    if tail(x):
        refuse(f"{x.dtype} cannot be converted to {dtype} in compiled code", USE_OUTSIDE)
    return np.array(np.asarray(storage(x)), dtype, order=order)


def _copied_bytes(x: Any, order: Any) -> Any:
    if order == "F" and x.ndim > 1:
        refuse("records cannot be laid out in Fortran order in compiled code", USE_OUTSIDE)
    return as_words(storage(x)).copy("C" if x.ndim < 2 else order).view(np.uint8)


def _from_list(items: Any, dtype: np.dtype) -> Any:
    if is_generic(dtype):
        return np.asarray(items).astype(dtype)
    if dtype.names is None:
        return assembly.from_items(items, dtype)
    made = np.zeros(_shape_of_records(items), dtype)
    if isinstance(items, tuple):
        made[()] = items
    else:
        for position, item in enumerate(items):
            if _shape_of_records(item) != made.shape[1:]:
                raise ValueError("setting an array element with a sequence.")
            made[position] = item
    return made


def _shape_of_records(items: Any) -> tuple[int, ...]:
    """A tuple is one record."""
    if not isinstance(items, list):
        return () if isinstance(items, tuple) else np.shape(items)
    return (len(items), *_shape_of_records(items[0])) if len(items) else (0,)


@overrides(np.array, dtype_at=1)
def _array(object: Any, dtype: Any = None, *, copy: Any = True, order: Any = None, ndmin: Any = 0) -> Any:
    if known(ndmin, "`ndmin`"):
        return assembly.with_rank(np.array(object, dtype, copy=copy, order=order), ndmin)
    wanted, order = object.dtype if dtype is None else np.dtype(dtype), known(order or "K", "`order`")
    is_record = isinstance(object, np.void)
    if is_encoded(object) and (isinstance(object, ndarray) or is_record):
        is_same = _are_alike(outcome(np.asarray, object, wanted), object.dtype)
        if is_same and not known(copy, "`copy`") and order == "K":
            return object if type(object) is ndarray else wrapped(storage(object)[...], object.dtype)
        if is_same and (is_record or not copy):  # `np.array` of a record may be a view.
            refuse("whether NumPy copies this depends on how it is stored", "call its `copy` method")
    if known(copy, "`copy`") is False:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    if _is_literal(object) and order != "F" and (wanted.kind in "mM" or wanted.names):
        return made_now(np.array, object, wanted)
    return _cast(
        _from_list(object, wanted) if isinstance(object, list | tuple | range) else object, wanted, order
    )


@primitive
def _are_alike(t: Tracer, first: np.dtype, second: np.dtype) -> bool:
    """For dtypes that are equal but print differently, NumPy makes a view with the new one."""
    if first == second and repr(first) != repr(second):
        raise Unsupported(f"{second!r} cannot be taken as {first!r} in compiled code", "leave `dtype` out")
    return first == second


@overrides(np.asarray, dtype_at=1)
def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    return np.array(a, dtype, copy=copy, order=order)


@overrides(np.asanyarray, dtype_at=1)
def _as_any_array(a: Any, dtype: Any = None) -> Any:
    if isinstance(a, np.recarray):
        return a if dtype is None else a.astype(dtype, copy=False)
    return np.asarray(a, dtype)


@overrides(ndarray.astype, np.astype, dtype_at=1)
def _astype(a: Any, dtype: Any, order: Any = "K", casting: Any = "unsafe", *, copy: Any = True) -> Any:
    wanted = outcome(ndarray.astype, np.asarray(a), np.dtype(dtype), casting=casting)
    wanted = np.dtype(dtype) if np.dtype(dtype).shape else wanted
    if not known(copy, "`copy`") and _are_alike(wanted, a.dtype):
        return a if order == "K" else refuse("`order` cannot be given with `copy=False` for this dtype")
    made = _cast(a, wanted, known(order, "`order`"))
    if isinstance(a, np.recarray):
        return made.view(np.recarray)
    return made if isinstance(a, ndarray) else made[()]


@overrides(ndarray.copy)
def _copy(a: Any, order: Any = "C") -> Any:
    if not tail(a):
        return like(storage(a).copy(order), a)
    return wrapped(_copied_bytes(a, known(order, "`order`")), a.dtype, type(a))


@overrides(copy.copy)
def _shallow_copy(x: Any) -> Any:
    return x.copy("K")


@primitive
def _type_of_view(t: Tracer, a: Any, *args: Any) -> tuple[type, np.dtype, np.dtype]:
    """The class and dtype of the view, and the dtype that was asked for, which may be that of a subarray."""
    given = literal(t, args, "the dtype and type of a view")
    if any(
        isinstance(x, type) and issubclass(x, np.ndarray) and x not in (np.ndarray, np.recarray)
        for x in given
    ):
        raise Unsupported("`view` can give only an `ndarray` or a `recarray`", USE_OUTSIDE)
    sample = sample_of(t, a)
    asked = (
        sample.dtype
        if not given or given[0] in (np.ndarray, np.recarray)
        else by_numpy(t, np.dtype, given[0])
    )
    if asked.itemsize != sample.itemsize and sample.ndim:  # Only the run can tell whether the sizes divide.
        sample = np.repeat(sample, asked.itemsize, -1)
    view = by_numpy(t, sample.view, *given)
    return type(view), view.dtype, asked


@overrides(ndarray.view, dtype_at=1)
def _view(a: Any, dtype: Any = ..., type: Any = ...) -> Any:
    kind, dtype, asked = _type_of_view(a, *[x for x in (dtype, type) if x is not ...])
    stored, has_bytes = storage(a) if is_encoded(a) else a, holds_bytes(a)
    if kind not in (ndarray, np.recarray) and (has_bytes or dtype.names):
        refuse("a single record cannot be viewed in compiled code", "take the view of its array")
    if not (has_bytes or dtype.names or asked.shape):
        numbers = stored.view(np.int64 if dtype.kind in "mM" else dtype)
        return wrapped(numbers, dtype) if dtype.kind in "mM" else numbers
    rows = stored if has_bytes else stored[..., None].view(np.uint8)
    if asked.itemsize != a.itemsize:
        rows = _regrouped(rows, asked.itemsize)
    if dtype.names:
        return wrapped(bytes_as(rows, 0, np.uint8, (*asked.shape, dtype.itemsize)), dtype, kind)
    numbers = bytes_as(rows, 0, np.int64 if dtype.kind in "mM" else dtype, asked.shape)
    return wrapped(numbers, dtype, kind) if dtype.kind in "mM" else numbers


def _regrouped(rows: Any, size: int) -> Any:
    """The same bytes, in rows of another `size`."""
    *outer, count, old = rows.shape
    if count != 1 and rows.size and rows.strides[-2] != old:
        raise ValueError("To change to a dtype of a different size, the last axis must be contiguous")
    if count * old % size:
        raise ValueError(
            "When changing to a larger dtype, its size must be a divisor of the total size in bytes "
            "of the last axis of the array."
        )
    return rows.reshape(*outer, count * old // size, size)


def _scalar_type(kind: Any) -> None:
    @implements(kind)
    @overrides(kind)
    def function(value: Any, /, *unit: Any) -> Any:
        if _is_literal(value):
            return made_now(kind, value, *unit)
        if isinstance(value, ndarray | list | tuple):
            refuse("only a number or a single time can become a time scalar", "use `astype` for an array")
        dtype = outcome(kind, value, *unit)
        return wrapped(np.asarray(counts_in(value, dtype))[()], dtype)


_scalar_type(np.datetime64)
_scalar_type(np.timedelta64)


@overrides(bool, operator.truth)
def _truth(x: Any) -> bool:
    if tail(x):
        refuse(f"the truth of {x.dtype} cannot be tested in compiled code", USE_OUTSIDE)
    return bool(storage(x))


@overrides(ndarray.item)
def _item(x: Any) -> Any:
    if x.dtype.names is None or x.ndim:
        refuse(f"{x.dtype} cannot become a Python object in compiled code", USE_OUTSIDE)
    record = x[()]
    return tuple([record[name] if x.dtype[name].shape else record[name].item() for name in x.dtype.names])


@overrides(ndarray.tolist)
def _to_list(x: Any) -> Any:
    return x.item() if x.ndim == 0 else [part.tolist() for part in x]


@overrides(np.result_type)
def _result_type(*given: Any) -> np.dtype:
    return common_dtype(*given)


@overrides(as_element)
def _as_number(value: Any, dtype: np.dtype) -> Any:
    refuse(f"a single {value.dtype} cannot become an element of {dtype}", "convert it with `astype`")


def as_array(value: Any) -> Any:
    """An array for a sequence, and anything else as it is."""
    return np.asarray(value) if isinstance(value, list | tuple | range) else value
