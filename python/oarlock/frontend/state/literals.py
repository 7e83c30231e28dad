"""The constant text that a program needs at run time. Each kind lies in one vector, which is made as the call begins."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.model import values as v
from oarlock_dialect import types
from oarlock_dialect.builder import build
from oarlock_dialect.ops import arrays, heap


def codes_of(text: str | bytes) -> np.ndarray:
    if isinstance(text, bytes):
        return np.frombuffer(text, np.uint8)
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4").astype(np.uint32)


def _constant(text: str | bytes) -> ir.Value:
    codes = codes_of(text)
    return build(arrays.constant, value=codes, type=types.Array(codes.shape, codes.dtype))


@dataclass
class _Pool:
    handle: v.Runtime
    starts: dict[Any, int] = field(default_factory=dict)
    length: int = 0


class Literals:
    def __init__(self, entry: ir.Block) -> None:
        self._entry, self._pools = entry, dict[type, _Pool]()

    def view(self, text: str | bytes) -> v.String:
        if (kind := type(text)) not in self._pools:
            with ir.InsertionPoint.at_block_begin(self._entry), ir.Location.unknown():
                self._pools[kind] = _Pool(v.Runtime(build(heap.vector_of, _constant(kind())), born=0))
        if text not in (pool := self._pools[kind]).starts:
            pool.starts[text], pool.length = pool.length, pool.length + len(text)
        return v.String(kind, (pool.handle, pool.starts[text], len(text)))

    @functools.cached_property
    def unfinished_objects(self) -> ir.Value:
        """A vector for the identities of the objects whose text is being made."""
        with ir.InsertionPoint.at_block_begin(self._entry), ir.Location.unknown():
            return build(heap.vector_new, handles=0, size=types.INT64.itemsize)

    def finish(self) -> None:
        """Until now the vectors have been empty."""
        for kind, pool in self._pools.items():
            with ir.InsertionPoint(making := pool.handle.value.owner), ir.Location.unknown():
                making.operands[0] = _constant(kind().join(pool.starts))
