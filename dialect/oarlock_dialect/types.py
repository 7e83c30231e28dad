"""The types of `oar` values, as Python objects, and their MLIR spellings."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from mlir import ir

Shape = tuple[int | None, ...]
"""Sizes by axis. `None` is an open dimension."""

BOOL, INT32, INT64, UINT8, UINT64, FLOAT32, FLOAT64 = map(np.dtype, ("?", "i4", "i8", "u1", "u8", "f4", "f8"))

FLOAT16, COMPLEX64, COMPLEX128 = map(np.dtype, ("f2", "c8", "c16"))

ELEMENT_NAMES: dict[np.dtype, str] = {
    BOOL: "i1",
    FLOAT16: "f16",
    FLOAT32: "f32",
    FLOAT64: "f64",
    COMPLEX64: "complex<f32>",
    COMPLEX128: "complex<f64>",
    **{np.dtype(f"int{bits}"): f"i{bits}" for bits in (8, 16, 32, 64)},
    **{np.dtype(f"uint{bits}"): f"ui{bits}" for bits in (8, 16, 32, 64)},
}
ELEMENT_DTYPES = {name: dtype for dtype, name in ELEMENT_NAMES.items()}
_MACHINE_DTYPES = {"vector<2xf32>": COMPLEX64, "vector<2xf64>": COMPLEX128}


def real_dtype(dtype: np.dtype) -> np.dtype:
    """The dtype of the parts of a complex dtype. Any other is its own."""
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def working_dtype(dtype: np.dtype) -> np.dtype:
    """float16 is only stored: arithmetic on it is done in float32."""
    return FLOAT32 if dtype == FLOAT16 else dtype


@dataclass(frozen=True)
class Number:
    """A bare scalar. In a program it is a Python `bool`, `int`, `float` or `complex`, which promotes weakly."""

    dtype: np.dtype
    shape: Shape = ()

    @property
    def python(self) -> type:
        return {"b": bool, "i": int, "f": float, "c": complex}[self.dtype.kind]

    def __str__(self) -> str:
        return ELEMENT_NAMES[self.dtype]


@dataclass(frozen=True)
class Array:
    """An immutable tensor or, with `ref`, a view of memory that others may share and write."""

    shape: Shape
    dtype: np.dtype
    ref: bool = False

    @property
    def rank(self) -> int:
        return len(self.shape)

    def with_shape(self, shape: Any) -> Array:
        return replace(self, shape=tuple(shape))

    def __str__(self) -> str:
        sizes = "".join("?x" if size is None else f"{size}x" for size in self.shape)
        tensor = f"tensor<{sizes}{ELEMENT_NAMES[self.dtype]}>"
        return f"!oar.ref<{tensor}>" if self.ref else tensor


@dataclass(frozen=True)
class List:
    """A mutable list whose length is known only at run time."""

    item: Number | Array | List

    def __str__(self) -> str:
        return f"!oar.list<{self.item}>"


@dataclass(frozen=True)
class Buffer:
    """Flat, reference-counted memory. It appears once kernels have been formed."""

    dtype: np.dtype

    def __str__(self) -> str:
        return f"!oar.buffer<{ELEMENT_NAMES[self.dtype]}>"


@dataclass(frozen=True)
class Handle:
    """Names an object on the heap, or is null. Once kernels are formed it is a plain word."""

    dtype: np.dtype = INT64
    shape: Shape = ()

    def __str__(self) -> str:
        return "!oar.handle"


HANDLE = Handle()
Type = Number | Array | List | Buffer | Handle
PY_BOOL, PY_INT, PY_FLOAT = Number(BOOL), Number(INT64), Number(FLOAT64)
PY_COMPLEX = Number(COMPLEX128)
PYTHON_NUMBERS: dict[type, Number] = {bool: PY_BOOL, int: PY_INT, float: PY_FLOAT, complex: PY_COMPLEX}


@functools.cache
def to_mlir(type_: Type) -> ir.Type:
    # The bindings can make IRDL types only by parsing.
    return ir.Type.parse(str(type_))


@functools.cache
def from_mlir(type_: ir.Type) -> Type:
    return parse(str(type_))


@functools.cache
def _is_buffer_type(type_: ir.Type) -> bool:
    return str(type_).startswith("!oar.buffer")


def is_buffer(value: ir.Value) -> bool:
    """Unlike `type_of`, this takes a value of any dialect's type."""
    return _is_buffer_type(value.type)


def type_of(value: ir.Value) -> Any:
    return from_mlir(value.type)


def parse(text: str) -> Type:
    """The type that MLIR spells `text`. Raises `ValueError` if it is none of ours."""
    if (dtype := ELEMENT_DTYPES.get(text, _MACHINE_DTYPES.get(text))) is not None:
        return Number(dtype)
    if text == str(HANDLE):
        return HANDLE
    if (tensor := re.fullmatch(r"tensor<((?:(?:\d+|\?)x)*)([\w<>]+)>", text)) and tensor[2] in ELEMENT_DTYPES:
        sizes = tensor[1].split("x")[:-1]
        return Array(tuple(None if size == "?" else int(size) for size in sizes), ELEMENT_DTYPES[tensor[2]])
    if wrapper := re.fullmatch(r"!oar\.(\w+)<(.*)>", text):
        match wrapper[1], parse(wrapper[2]):
            case "ref", Array(shape, dtype, False):
                return Array(shape, dtype, ref=True)
            case "list", (Number() | Array() | List()) as item:
                return List(item)
            case "buffer", Number(dtype):
                return Buffer(dtype)
    raise ValueError(f"{text} is not a type of the oar dialect")


def describe_shape(shape: Shape) -> str:
    """A shape as NumPy's error messages write it."""
    sizes = ["?" if size is None else str(size) for size in shape]
    return f"({sizes[0]},)" if len(sizes) == 1 else f"({','.join(sizes)})"
