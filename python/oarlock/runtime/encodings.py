"""Arrays and scalars of the dtypes that a program holds as plain numbers: times as int64, and records as bytes."""

from __future__ import annotations

import functools
import itertools
import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

_KINDS = {np.ndarray: "array", np.recarray: "recarray"}
_SCALARS = (np.datetime64, np.timedelta64, np.void, np.record)
TYPES = frozenset([*_KINDS, *_SCALARS])
"""The types whose instances may have an encoding when they come from outside."""

_PLAIN = re.compile(r"[<>|][biufcSUVmM][0-9]+(\[[0-9]*[a-zA-Z]+\])?")
"""No dtype with such a name holds pointers."""
_INT64 = np.dtype(np.int64)


def describe(dtype: np.dtype) -> Any:
    """`dtype` as JSON. Raises `ValueError` unless it can be rebuilt from that, and its fields lie apart."""
    if dtype.metadata is not None or not dtype.itemsize:
        raise ValueError(f"the dtype {dtype} is empty, or has metadata")
    if dtype.subdtype is not None and dtype.base.subdtype is None:
        return {"base": describe(dtype.base), "shape": list(dtype.shape)}
    if dtype.names is None:
        if dtype.subdtype is not None or not _PLAIN.fullmatch(dtype.str):
            raise ValueError(f"the dtype {dtype} holds more than numbers, times and text")
        return dtype.str
    fields: Any = [dtype.fields[name] for name in dtype.names]  # type: ignore[index]
    spans = sorted((offset, offset + inner.itemsize) for inner, offset, *_ in fields)
    if any(len(field) > 2 for field in fields) or any(a[1] > b[0] for a, b in itertools.pairwise(spans)):
        raise ValueError(f"the fields of {dtype} overlap, or have titles")
    return {
        "names": list(dtype.names),
        "formats": [describe(inner) for inner, _ in fields],
        "offsets": [offset for _, offset in fields],
        "itemsize": dtype.itemsize,
        "aligned": dtype.isalignedstruct,
        "record": dtype.type is np.record,
    }


def dtype_from(description: Any) -> np.dtype:
    """The inverse of `describe`, for a description that may come from a file."""
    try:
        if describe(dtype := _built(description)) == description:
            return dtype
    except (TypeError, KeyError, OverflowError):
        pass
    raise ValueError("a dtype is not described as the format says")


def _built(description: Any) -> np.dtype:
    if isinstance(description, str):
        return np.dtype(_PLAIN.fullmatch(description)[0])  # type: ignore[index]
    if "base" in description:
        return np.dtype((_built(description["base"]), tuple(description["shape"])))
    parts = {key: description[key] for key in ("names", "offsets", "itemsize", "aligned")}
    dtype = np.dtype(parts | {"formats": [*map(_built, description["formats"])]})  # type: ignore[call-overload]
    return np.dtype((np.record, dtype)) if description["record"] else dtype


def is_time(dtype: np.dtype) -> bool:
    return dtype.kind in "mM" and dtype.isnative


@dataclass(frozen=True)
class Encoding:
    """The type and the dtype of an array or a scalar. Unless it holds times, its storage has a last axis of bytes."""

    kind: str
    """`array`, `recarray` or `scalar`."""
    text: str
    """The description of the dtype."""

    @staticmethod
    def of(value: Any, with_text: bool = False) -> Encoding | None:
        """Strings have an encoding only `with_text`, which is for the fields of records."""
        kind = type(value)
        if kind not in TYPES and not (with_text and kind in (np.str_, np.bytes_)):
            return None
        dtype = value.dtype
        is_plain = is_time(dtype) or (with_text and dtype.kind in "SU")
        if dtype.names is None and (kind is np.recarray or not is_plain):
            return None
        try:
            return Encoding.for_dtype(dtype, kind)
        except ValueError:
            return None

    @staticmethod
    def for_dtype(dtype: np.dtype, kind: type) -> Encoding:
        return _encoding(_KINDS.get(kind, "scalar"), json.dumps(describe(dtype)))

    @staticmethod
    def described(kind: Any, description: Any) -> Encoding:
        """Raises `ValueError` for what no program has."""
        encoding = _encoding(str(kind), json.dumps(description))
        dtype = encoding.dtype
        is_plain = kind != "recarray" and (is_time(dtype) or dtype.kind in "SU")
        if kind not in ("array", "recarray", "scalar") or not (is_plain or dtype.names):
            raise ValueError(f"there is no encoding of a {kind} of {dtype}")
        return encoding

    @property
    def description(self) -> Any:
        return json.loads(self.text)

    @property
    def dtype(self) -> np.dtype:
        """A copy, since whoever has a structured dtype can rename its fields."""
        return self._dtype if self._dtype.names is None else self._dtype.newbyteorder("|")

    @functools.cached_property
    def _dtype(self) -> np.dtype:
        return dtype_from(self.description)

    @functools.cached_property
    def _last_seen(self) -> list[Any]:
        """A dtype that has passed `_is_ours`, with the names that it had then."""
        return [(None, None)]

    def _is_ours(self, dtype: np.dtype) -> bool:
        """Unlike `==`, this tells `m8[1000ms]` from `m8[s]`, and an aligned dtype from a packed one."""
        if dtype.names is None:
            is_alike = dtype == self._dtype and dtype.metadata is None
            is_ours = is_alike and (bool(self.tail) or np.datetime_data(dtype) == self._unit)
        else:
            is_ours = dtype.__reduce__() == self._dtype.__reduce__()
        if is_ours and not self._is_nested:
            self._last_seen[0] = dtype, dtype.names
        return is_ours

    @functools.cached_property
    def _unit(self) -> tuple[str, int]:
        return np.datetime_data(self._dtype)

    @functools.cached_property
    def _is_one_time(self) -> bool:
        """With a unit, so that its type can make it from a count."""
        return self.kind == "scalar" and not self.tail and self._unit[0] != "generic"

    @functools.cached_property
    def _is_nested(self) -> bool:
        return any(self._dtype[name].base.names for name in self._dtype.names or ())

    @functools.cached_property
    def type(self) -> Any:
        return next((kind for kind, name in _KINDS.items() if name == self.kind), self._dtype.type)

    @functools.cached_property
    def tail(self) -> tuple[int, ...]:
        """The sizes that the storage has after the value's own."""
        return () if is_time(self._dtype) else (self._dtype.itemsize,)

    @functools.cached_property
    def _stored_as(self) -> np.dtype:
        return np.dtype((np.uint8, self.tail)) if self.tail else _INT64

    def __call__(self, value: Any) -> Any:
        """The storage of `value`, which shares its memory. `None` if it has another encoding."""
        if (kind := type(value)) is not self.type:
            return None
        dtype, (last, names) = value.dtype, self._last_seen[0]
        if (dtype is not last or dtype.names is not names) and not self._is_ours(dtype):
            return None
        if kind is np.ndarray:
            return value.view(self._stored_as)
        stored = np.asarray(value).view(self._stored_as)
        return stored[()] if self.kind == "scalar" and not self.tail else stored

    def restored(self, storage: Any) -> Any:
        """The value that has this storage."""
        if self._is_one_time and type(storage) is np.int64:
            return self.type(int(storage), self._unit)
        stored = np.asarray(storage)
        if stored.dtype != self._stored_as.base or stored.shape[stored.ndim - len(self.tail) :] != self.tail:
            raise TypeError(f"a {self} cannot be made of a {stored.dtype} array of shape {stored.shape}")
        whole = stored.view(self.dtype)[..., 0] if self.tail else stored.view(self._dtype)
        if self.kind == "scalar":
            return whole[()]
        return whole.view(np.recarray) if self.kind == "recarray" else whole

    def __str__(self) -> str:
        return f"{self._dtype} {self.kind}"


_encoding = functools.lru_cache(maxsize=1024)(Encoding)


def restored(encoding: Encoding, storage: Any, *known: Any) -> Any:
    """`known` are arguments, each after its storage. One whose storage has come back unchanged is the result."""
    for position in range(0, len(known), 2):
        if known[position] is storage:
            return known[position + 1]
    return encoding.restored(storage)
