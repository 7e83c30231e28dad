"""What every op declares, and the table of all ops."""

from __future__ import annotations

import enum
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from oarlock_dialect.locations import Place
from oarlock_dialect.types import ELEMENT_NAMES, Array, Shape, describe_shape

ROW_LENGTH = 64
"""How many operands of differing types one op can take. IRDL's variadics must share one type."""

MOST_BYTES = 2**63 - 1
TOO_BIG = "array is too big; `arr.size * arr.dtype.itemsize` is larger than the maximum possible size."

Errors = tuple[type[Exception], ...]


class Invalid(Exception):
    """The operation fails for every input of these types, with `error`, as it would in NumPy."""

    def __init__(self, error: Exception) -> None:
        super().__init__(str(error))
        self.error = error


class Unsupported(Exception):
    """Python and NumPy can do this, but Oarlock cannot compile it."""

    def __init__(self, cause: str, fix: str = "", where: Sequence[Place] = ()) -> None:
        super().__init__(cause)
        self.cause, self.fix, self.where = cause, fix, where


class Effect(enum.Enum):
    PURE = "depends on its operands alone"
    READS = "reads mutable memory"
    ALLOCATES = "has a result with an identity of its own"
    WRITES = "changes what others can see"


class Sizes(tuple):
    """The kind of an attribute that lists integers, any of which may come from an operand instead."""


class Op:
    """One op of the dialect.

    `operands` names the operands. A last name that starts with `*` takes any number of them, of any
    types. Operands that fill the open entries of `Sizes` attributes follow the named ones.
    """

    name: str
    operands: tuple[str, ...] = ()
    attributes: Mapping[str, type] = {}
    optional: Mapping[str, type] = {}
    """Attributes that may be left out. IRDL cannot declare those."""
    effect = Effect.PURE
    updates_first = False
    """Whether it reads and writes the reference that is its first operand."""
    has_result = True
    results: tuple[str, ...] = ("result",)
    """Their names, if it has any. The type rule of an op with several gives a tuple."""
    lowered = False
    """Lowered ops are made by the back end and never appear in a saved program."""
    first_format: int | None = 1
    """The first version of the saved format that has this op, or `None` if only a live function may have it."""

    def infer(self, *operands: Any, **attributes: Any) -> Any:
        """The type rule. It sees `None` for the open entries of `Sizes` attributes."""
        return None

    def raises(self, *operands: Any, **attributes: Any) -> Errors:
        """The exceptions that the op may raise at run time, given operands of these types."""
        return ()

    def __repr__(self) -> str:
        return f"oar.{self.name}"


OPS: dict[str, Op] = {}
SomeOp = TypeVar("SomeOp", bound=Op)


def register(op: SomeOp) -> SomeOp:
    OPS[op.name] = op
    return op


def supported(dtype: Any) -> np.dtype:
    dtype = np.dtype(dtype)
    if dtype not in ELEMENT_NAMES:
        raise Unsupported(
            f"the dtype {dtype} is not supported: only bool and numbers of up to 64 bits a part are",
        )
    return dtype


def require(condition: object, message: str) -> None:
    """Reject a malformed op: one that no Python source produces."""
    if not condition:
        raise Invalid(TypeError(message))


def broadcast_shapes(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    result: list[int | None] = []
    for sizes in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        fixed = {size for size in sizes if size is not None and size != 1}
        if len(fixed) > 1:
            listed = " ".join(map(describe_shape, shapes))
            raise Invalid(ValueError(f"operands could not be broadcast together with shapes {listed} "))
        result.append(fixed.pop() if fixed else None if None in sizes else 1)
    return tuple(result)


def may_not_broadcast(*shapes: Shape) -> bool:
    """Whether open dimensions leave it to the run to find out if the shapes agree."""
    for axis in range(1, max(map(len, shapes)) + 1):
        sizes = [shape[-axis] for shape in shapes if len(shape) >= axis and shape[-axis] != 1]
        if len(sizes) > 1 and None in sizes:
            return True
    return False


def sized(shape: Shape, dtype: np.dtype) -> Array:
    """An array's type, if NumPy can count its bytes. A size of 0 does not excuse the others."""
    if math.prod(size or 1 for size in shape) * dtype.itemsize > MOST_BYTES:
        raise Invalid(ValueError(TOO_BIG))
    return Array(shape, dtype)


def errors_if(condition: object, *errors: type[Exception]) -> Errors:
    return errors if condition else ()
