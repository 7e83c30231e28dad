"""The fields of records, as views."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.encoded.storage import by_numpy, bytes_as, encoding_for, literal
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import primitive
from oarlock.frontend.objects import operands
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.encodings import is_time
from oarlock_dialect.ops import views
from oarlock_dialect.schema import supported


def _view(t: Tracer, x: v.Encoded, name: str, kind: type) -> Any:
    dtype, offset = x.dtype.fields[name]  # type: ignore[index, misc]
    base = dtype.base
    if not (is_time(base) or base.names or base.kind in "SU"):
        return t.call(bytes_as, x.storage, offset, supported(base), dtype.shape)
    encoding = encoding_for(base, kind)
    stored = t.call(bytes_as, x.storage, offset, "u1" if encoding.tail else "i8", dtype.shape + encoding.tail)
    return v.Encoded.around(stored, encoding)


@primitive
def field_array(t: Tracer, x: v.Encoded, name: str) -> Any:
    """One field as an `ndarray`, even that of a single record."""
    by_numpy(t, operator.getitem, x.sample(), name)
    return _view(t, x, name, np.ndarray)


def field_like(t: Tracer, x: v.Encoded, name: str, sample: Any) -> Any:
    """One field, with the type that NumPy has given it in `sample`."""
    if isinstance(sample, np.ndarray | np.void):
        view = _view(t, x, name, type(sample))
        if sample.dtype.names is None:
            return view
        return v.Encoded.around(view.storage, encoding_for(sample.dtype, type(sample)))
    view = _view(t, x, name, np.ndarray)
    if isinstance(view, v.Encoded):
        return t.call(operator.getitem, view, ())
    return operands.result(t, operands.tensor(t, view), [view])


@primitive
def names_fields(t: Tracer, x: v.Encoded, index: Any) -> bool:
    """Whether an index is a name, a list of names, or for a single record a position."""
    if x.dtype.names is None:
        return False
    if v.python_type(index) is list and isinstance(held := t.read(index), v.Items):
        return any(v.python_type(t.inputs.resolved(item)) is str for item in held.parts[:1])
    kind = v.python_type(index)
    is_position = x.key.kind == "scalar" and issubclass(kind, int | np.integer) and kind is not bool
    return is_position or issubclass(kind, str)


@primitive
def field_key(t: Tracer, x: v.Encoded, index: Any) -> Any:
    """The name that such an index stands for, or a tuple of names."""
    by_numpy(t, operator.getitem, x.sample(), key := literal(t, index, "the name or position of a field"))
    names: Any = x.dtype.names
    return tuple(key) if type(key) is list else key if isinstance(key, str) else names[key]


@primitive
def selected(t: Tracer, x: v.Encoded, key: Any) -> Any:
    """`x[key]`, for what `field_key` gives."""
    if isinstance(key, str):
        return field_like(t, x, key, x.sample()[key])
    sample = x.sample()[list(key)]
    stored = operands.view(t, views.slice_, x.storage, axes=(), starts=(), ends=(), steps=())
    return v.Encoded.around(stored, encoding_for(sample.dtype, type(sample)))


@primitive
def runs_of(t: Tracer, dtype: np.dtype) -> tuple[tuple[int, int], ...]:
    """The start and stop of each run of bytes that the fields fill. The gaps may be fields of another view."""
    runs: list[tuple[int, int]] = []
    for start, stop in sorted(_spans(dtype, 0)):
        runs.append((runs.pop()[0] if runs and runs[-1][1] == start else start, stop))
    return tuple(runs)


@primitive
def words_of(t: Tracer, runs: tuple[tuple[int, int], ...]) -> tuple[tuple[int, str], ...]:
    """The offsets and dtypes of the fewest integers that cover some runs of bytes."""
    words = []
    for start, stop in runs:
        while start < stop:
            width = min(8, 1 << (stop - start).bit_length() - 1)
            words.append((start, f"u{width}"))
            start += width
    return tuple(words)


def _spans(dtype: np.dtype, start: int) -> list[tuple[int, int]]:
    if dtype.base.names is None:
        return [(start, start + dtype.itemsize)]
    fields: Any = dtype.base.fields
    firsts = range(start, start + dtype.itemsize, dtype.base.itemsize)
    return [span for first in firsts for inner, at in fields.values() for span in _spans(inner, first + at)]
