"""Between an encoded value and its storage, and what NumPy says of the types of a result."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.model.table import primitive
from oarlock.frontend.objects import operands
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.encodings import Encoding
from oarlock.runtime.templates import UFUNC_ERRORS, constant_template
from oarlock_dialect.ops import fields
from oarlock_dialect.schema import Unsupported


@primitive
def is_encoded(t: Tracer, value: Any) -> bool:
    return type(value) in v.ENCODED_TYPES


def required(x: Any) -> v.Encoded:
    """An override is chosen for any encoded argument, which may not be the one that it expects."""
    if type(x) not in v.ENCODED_TYPES:
        raise Unsupported("times and records cannot be mixed with other arrays in this way", USE_OUTSIDE)
    return v.encoded(x)


@primitive
def storage(t: Tracer, x: Any) -> Any:
    """The int64 of times, or the bytes of records along a last axis."""
    return required(x).storage


@primitive
def tail(t: Tracer, x: Any) -> tuple[int, ...]:
    """The sizes that the storage has after those of `x`."""
    return required(x).key.tail


def holds_bytes(x: Any) -> bool:
    """Whether it is records or text."""
    return is_encoded(x) and bool(tail(x))


def encoding_for(dtype: np.dtype, kind: type) -> Encoding:
    try:
        encoding = Encoding.for_dtype(dtype, kind)
        return Encoding.described(encoding.kind, encoding.description)
    except ValueError as error:
        raise Unsupported(f"this dtype is not supported: {error}", USE_OUTSIDE) from None


@primitive
def wrapped(t: Tracer, stored: Any, dtype: np.dtype, kind: type | None = None) -> Any:
    """Without a `kind`, it is a scalar if the storage is one, and otherwise an `ndarray`."""
    is_array = isinstance(stored, v.Array) and stored.type.ref
    return v.Encoded.around(stored, encoding_for(dtype, kind or (np.ndarray if is_array else dtype.type)))


@primitive
def like(t: Tracer, stored: Any, x: Any) -> Any:
    """An array of the class and dtype of `x`, which is `x` itself if it has the same storage."""
    whole = required(x)
    if stored is whole.storage and whole.key.kind != "scalar":
        return x
    return t.call(wrapped, stored, whole.dtype, np.recarray if whole.key.type is np.recarray else None)


@primitive
def bytes_as(t: Tracer, stored: Any, offset: int, dtype: Any, shape: tuple[int, ...]) -> v.Array:
    """A view of part of each record."""
    return operands.view(t, fields.field, stored, offset=offset, dtype=np.dtype(dtype), shape=shape)


def as_words(stored: Any) -> Any:
    """The bytes of records as the fewest whole numbers, which are quicker to move."""
    size = stored.shape[-1]
    width = min(size & -size, 8)
    return stored if width == 1 else bytes_as(stored, 0, f"u{width}", (size // width,))


def sample_of(t: Tracer, value: Any) -> Any:
    """A real object with the type, dtype and rank of `value`."""
    match value:
        case v.Encoded():
            return value.sample()
        case v.Array():
            return np.ones((1,) * value.rank, value.dtype)[... if value.type.ref else ()]
        case v.Number():
            return value.type.python(1)
        case tuple():
            return tuple(sample_of(t, part) for part in value)
    return literal(t, value, "this argument")


def literal(t: Tracer, value: Any, what: str) -> Any:
    """The real object for constants in lists, tuples and dicts. Unlike `t.constant`, it keeps lists as lists."""
    value = t.inputs.resolved(value)
    if v.python_type(value) is dict:
        return {key: literal(t, item, what) for key, item in t.items(t.call(dict.items, value))}
    if v.public_type(value) in (list, tuple):
        return v.public_type(value)(literal(t, item, what) for item in t.items(value))
    return t.constant(value, what)


def by_numpy(t: Tracer, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call NumPy now. The program raises what it raises for these types, and what it warns of is refused."""
    try:
        with warnings.catch_warnings(action="error"):
            return function(*args, **kwargs)
    except (TypeError, ValueError, LookupError) as error:
        if function not in (np.equal, np.not_equal, np.result_type):  # Their callers have fallbacks.
            t.throw(_with_its_class(t, error))
        cause = f"NumPy has no common dtype for these values ({error})"
    except (Warning, OverflowError) as error:
        cause = f"NumPy objects to these values ({error})"
    raise Unsupported(cause, USE_OUTSIDE)


def _with_its_class(t: Tracer, error: Exception) -> Exception | v.Raised:
    """A ufunc's error is made from the ufunc and the dtypes, and not from a message."""
    if type(error) not in UFUNC_ERRORS.values() or constant_template(error.args) is NotImplemented:
        return error
    return v.Raised((type(error), tuple(t.emitter.call_stack()), None), (error.args, False, None))


@primitive
def common_dtype(t: Tracer, *given: Any) -> np.dtype:
    samples = sample_of(t, given)
    dtypes = [getattr(x, "dtype", x) for x in samples]
    if len(given) > 1 and all(isinstance(x, np.dtype) and x.type is np.record for x in dtypes):
        raise Unsupported(
            "NumPy keeps the `np.record` type here only if these arrays share one dtype object",
            "use arrays of a plain structured dtype, and view the result as a `recarray`",
        )
    return by_numpy(t, np.result_type, *samples)


@primitive
def outcome(t: Tracer, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The dtype that NumPy's `function` gives for arguments of these types, if it gives one."""
    named = {name: sample_of(t, value) for name, value in kwargs.items()}
    result = by_numpy(t, function, *sample_of(t, args), **named)
    return result if isinstance(result, np.dtype) else getattr(result, "dtype", None)
