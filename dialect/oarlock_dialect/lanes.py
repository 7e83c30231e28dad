"""Typed machine values with Python operators, so that scalar and vector code are written once."""

from __future__ import annotations

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from mlir import ir
from mlir.dialects import arith, llvm, scf, vector

from oarlock_dialect.types import (
    BOOL,
    ELEMENT_NAMES,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    UINT64,
    real_dtype,
)

_PREDICATES = {
    "f": {"eq": 1, "gt": 2, "ge": 3, "lt": 4, "le": 5, "ne": 13},  # Ordered, but NaN is unequal to all.
    "i": {"eq": 0, "ne": 1, "lt": 2, "le": 3, "gt": 4, "ge": 5},
    "u": {"eq": 0, "ne": 1, "lt": 6, "le": 7, "gt": 8, "ge": 9},
}


_casts_saturate = contextvars.ContextVar("casts_saturate", default=False)


@contextlib.contextmanager
def saturating_casts(enabled: bool) -> Iterator[None]:
    """Within it, floats become integers as on arm64. Like MLIR's context, it holds for a whole pass."""
    token = _casts_saturate.set(enabled)
    try:
        yield
    finally:
        _casts_saturate.reset(token)


@functools.cache
def machine_type(dtype: np.dtype, width: int = 1) -> ir.Type:
    if dtype.kind == "c":  # Real and imaginary parts alternate, as they do in memory.
        return machine_type(real_dtype(dtype), 2 * width)
    element = ir.Type.parse(ELEMENT_NAMES[dtype].lstrip("u"))
    return element if width == 1 else ir.VectorType.get([width], element)


def _operator(floats: str, signed: str, unsigned: str = "", swap: bool = False) -> Callable[..., Lanes]:
    def apply(self: Lanes, other: Any) -> Lanes:
        name = {"f": floats, "c": floats, "i": signed}.get(self.dtype.kind, unsigned or signed)
        operands = (other, self) if swap else (self, other)
        return instruction(f"arith.{name}", *operands)

    return apply


def _comparison(predicate: str) -> Callable[..., Lanes]:
    def apply(self: Lanes, other: Any) -> Lanes:
        kind = self.dtype.kind.replace("b", "u")
        code = ir.IntegerAttr.get(machine_type(INT64), _PREDICATES[kind][predicate])
        return instruction(
            "arith.cmpf" if kind == "f" else "arith.cmpi", self, other, dtype=BOOL, predicate=code
        )

    return apply


class Lanes:
    """One SSA value holding `width` elements of `dtype`; a scalar when `width` is 1.

    Operators emit the machine's instructions: integers wrap, and `//` and `%` truncate and must not
    see a zero. Python numbers and scalars mix with vectors. Use `eq` and `ne` to compare for equality.
    On complex lanes, they act on each part by itself.
    """

    __array_ufunc__ = None  # So that `np.float32(2) * lanes` reaches `__rmul__`.

    def __init__(self, value: ir.Value, dtype: np.dtype, width: int = 1, known: Any = None) -> None:
        self.value, self.dtype, self.width = value, dtype, width
        self.known = known
        """The Python number in every lane, if this is a constant."""

    __add__ = __radd__ = _operator("addf", "addi")
    __mul__ = __rmul__ = _operator("mulf", "muli")
    __sub__, __rsub__ = _operator("subf", "subi"), _operator("subf", "subi", swap=True)
    __truediv__, __rtruediv__ = _operator("divf", ""), _operator("divf", "", swap=True)
    __floordiv__, __mod__ = _operator("", "divsi", "divui"), _operator("remf", "remsi", "remui")
    __and__, __or__, __xor__ = _operator("", "andi"), _operator("", "ori"), _operator("", "xori")
    __lshift__, __rshift__ = _operator("", "shli"), _operator("", "shrsi", "shrui")
    __lt__, __le__, __gt__, __ge__, eq, ne = map(_comparison, ("lt", "le", "gt", "ge", "eq", "ne"))

    def __neg__(self) -> Lanes:
        return instruction("arith.negf", self) if self.dtype.kind in "fc" else 0 - self

    def __invert__(self) -> Lanes:
        return self ^ ~self.dtype.type(0)

    def __abs__(self) -> Lanes:
        if self.dtype.kind == "f":
            return instruction("math.absf", self)
        return select(self < 0, -self, self) if self.dtype.kind == "i" else self

    def __bool__(self) -> bool:
        raise TypeError("the value of a Lanes is not known while code is being generated")

    @property
    def bits(self) -> int:
        return 1 if self.dtype == BOOL else self.dtype.itemsize * 8

    def like(self, number: Any) -> Lanes:
        return constant(number, self.dtype, self.width)

    def splat(self, width: int) -> Lanes:
        if width == self.width:
            return self
        if self.dtype.kind == "c":
            return Lanes(shuffle(self, self, [0] * width).value, self.dtype, width, self.known)
        return Lanes(
            vector.broadcast(machine_type(self.dtype, width), self.value), self.dtype, width, self.known
        )

    @property
    def interleaved(self) -> Lanes:
        """The parts of complex lanes, as twice as many real ones."""
        return Lanes(self.value, real_dtype(self.dtype), 2 * self.width)

    @property
    def parts(self) -> tuple[Lanes, Lanes]:
        both = self.interleaved
        return shuffle(both, both, range(0, both.width, 2)), shuffle(both, both, range(1, both.width, 2))

    def any(self) -> Lanes:
        """A scalar that is true if some lane is."""
        if self.width == 1:
            return self
        return Lanes(vector.reduction(machine_type(BOOL), vector.CombiningKind.OR, self.value), BOOL)

    def bitcast(self, dtype: Any) -> Lanes:
        dtype = np.dtype(dtype)
        if "f" not in (self.dtype.kind, dtype.kind):
            return Lanes(self.value, dtype, self.width)
        return instruction("arith.bitcast", self, dtype=dtype)

    def astype(self, dtype: Any) -> Lanes:
        """Convert as `ndarray.astype` does."""
        source, target = self.dtype, np.dtype(dtype)
        if target == source:
            return self
        if source.kind == "c":
            real, imaginary = self.parts
            if target.kind == "c":
                return from_parts(real.astype(real_dtype(target)), imaginary.astype(real_dtype(target)))
            return real.ne(0) | imaginary.ne(0) if target == BOOL else real.astype(target)
        if target.kind == "c":
            return from_parts(self.astype(real_dtype(target)), 0)
        if FLOAT16 in (source, target) and FLOAT32 not in (source, target):
            return (self._to_odd_float32() if source == FLOAT64 else self.astype(FLOAT32)).astype(target)
        if target == BOOL:
            return self.ne(0)
        grows = target.itemsize * 8 > self.bits
        if source.kind == "f":
            if target.kind != "f":
                return self._to_integer(target)
            name = "extf" if grows else "truncf"
        elif target.kind == "f":
            name = "sitofp" if source.kind == "i" else "uitofp"
        elif target.itemsize * 8 == self.bits:
            return self.bitcast(target)
        else:
            name = "trunci" if not grows else "extsi" if source.kind == "i" else "extui"
        return instruction(f"arith.{name}", self, dtype=target)

    def _to_odd_float32(self) -> Lanes:
        """An inexact result gets an odd last bit, so that rounding it again gives what rounding once would."""
        nearest = self.astype(FLOAT32)
        error, bits = abs(nearest.astype(FLOAT64)) - abs(self), nearest.bitcast(INT32)
        return select((error > 0) | (error < 0), (bits - (error > 0).astype(INT32)) | 1, bits).bitcast(
            FLOAT32
        )

    def _to_integer(self, target: np.dtype) -> Lanes:
        """LLVM leaves a result out of range undefined. NumPy gives what the processor's instruction does."""
        return self._saturated(target) if _casts_saturate.get() else self._as_on_x86(target)

    def _saturated(self, target: np.dtype) -> Lanes:
        """The nearest integer of 32 or 64 bits, and 0 for NaN. A narrower one is its low bits."""
        through = np.dtype(f"{target.kind}{max(target.itemsize, 4)}")
        name = f"llvm.fpto{'s' if target.kind == 'i' else 'u'}i.sat"
        nearest = llvm.call_intrinsic(machine_type(through, self.width), name, [self.value], [], [])
        return Lanes(nearest, through, self.width).astype(target)

    def _as_on_x86(self, target: np.dtype) -> Lanes:
        """What does not fit 32 or 64 bits becomes the least integer."""
        through = INT32 if np.can_cast(target, INT32) else INT64
        least = np.iinfo(through).min
        fits = abs(self) < -float(least)
        signed = select(fits, instruction("arith.fptosi", self, dtype=through), least).astype(target)
        if target != UINT64:
            return signed
        high = select(self < 2.0**64, instruction("arith.fptoui", self, dtype=UINT64), 0)
        return select(self >= 2.0**63, high, signed)


def constant(number: Any, dtype: np.dtype = INT64, width: int = 1) -> Lanes:
    known = dtype.type(number).item()
    if dtype.kind == "c":
        made = from_parts(constant(known.real, real_dtype(dtype), width), known.imag)
        return Lanes(made.value, dtype, width, known)
    element = machine_type(dtype)
    if dtype.kind == "f":
        attribute = ir.FloatAttr.get(element, known)
    else:
        signed = known - (1 << dtype.itemsize * 8) if known >= 1 << dtype.itemsize * 8 - 1 else int(known)
        attribute = ir.IntegerAttr.get(element, signed)
    if width > 1:
        attribute = ir.DenseElementsAttr.get_splat(machine_type(dtype, width), attribute)
    created = ir.Operation.create("arith.constant", [machine_type(dtype, width)], [], {"value": attribute})
    return Lanes(created.result, dtype, width, known)


def align(*operands: Any, width: int = 1) -> list[Lanes]:
    """Give Python numbers the dtype, and scalars the width, of the other operands."""
    typed = [operand for operand in operands if isinstance(operand, Lanes)]
    dtype = typed[0].dtype if typed else INT64
    width = max([width, *(operand.width for operand in typed)])
    return [x.splat(width) if isinstance(x, Lanes) else constant(x, dtype, width) for x in operands]


def instruction(name: str, *operands: Any, dtype: np.dtype | None = None, **attributes: Any) -> Lanes:
    """Apply an elementwise op of an upstream dialect, such as `math.sqrt`."""
    aligned = align(*operands)
    dtype, width = aligned[0].dtype if dtype is None else dtype, aligned[0].width
    created = ir.Operation.create(name, [machine_type(dtype, width)], [x.value for x in aligned], attributes)
    return Lanes(created.result, dtype, width)


def select(condition: Lanes, if_true: Any, if_false: Any) -> Lanes:
    chosen, other = align(if_true, if_false, width=condition.width)
    if chosen.dtype.kind == "c" and condition.width > 1:
        condition = doubled(condition)
    return Lanes(arith.select(condition.value, chosen.value, other.value), chosen.dtype, chosen.width)


def seldom(condition: Lanes) -> Lanes:
    """`condition`, which is expected to be false. A scalar `select` on it becomes a jump, which nothing waits for."""
    if condition.width > 1:
        return condition
    return Lanes(llvm.intr_expect(condition.value, constant(False, BOOL).value), BOOL)


def shuffle(a: Lanes, b: Lanes, picks: Sequence[int]) -> Lanes:
    """Lanes of the vectors `a` and then `b`, by number."""
    if a.dtype.kind == "c":
        both = shuffle(a.interleaved, b.interleaved, [2 * pick + part for pick in picks for part in (0, 1)])
        return Lanes(both.value, a.dtype, len(picks))
    if len(picks) == 1:
        return Lanes(vector.extract(a.value, [], [picks[0]]), a.dtype)
    return Lanes(vector.shuffle(a.value, b.value, list(picks)), a.dtype, len(picks))


def doubled(x: Lanes) -> Lanes:
    """Each lane twice: a mask for the parts of complex lanes."""
    return shuffle(x, x, [lane // 2 for lane in range(2 * x.width)])


def from_parts(real: Any, imaginary: Any) -> Lanes:
    width = align(real, imaginary)[0].width
    a, b = align(real, imaginary, width=2)
    both = shuffle(a, b, [lane + part * a.width for lane in range(width) for part in (0, 1)])
    return Lanes(both.value, np.dtype(f"c{2 * a.dtype.itemsize}"), width)


def fma(a: Any, b: Any, c: Any) -> Lanes:
    """`a * b + c`, rounded once."""
    return instruction("math.fma", a, b, c)


def lesser(a: Any, b: Any) -> Lanes:
    """`a if a < b else b`: one instruction, which gives `b` when either is NaN."""
    a, b = align(a, b)
    return select(a < b, a, b)


def greater(a: Any, b: Any) -> Lanes:
    """`a if a > b else b`: one instruction, which gives `b` when either is NaN."""
    a, b = align(a, b)
    return select(a > b, a, b)


def rebind(values: Sequence[ir.Value], like: Sequence[Lanes]) -> list[Lanes]:
    return [Lanes(value, model.dtype, model.width) for value, model in zip(values, like, strict=True)]


def branch_all(
    condition: Lanes,
    if_true: Callable[[], Sequence[Lanes]],
    if_false: Callable[[], Sequence[Lanes]],
    like: Sequence[Lanes],
) -> list[Lanes]:
    """Run only one of two computations, by a scalar condition. The results have the types of `like`."""
    conditional = scf.IfOp(condition.value, [x.value.type for x in like], has_else=True)
    for block, compute in ((conditional.then_block, if_true), (conditional.else_block, if_false)):
        with ir.InsertionPoint(block):
            scf.YieldOp([x.value for x in compute()])
    return rebind(conditional.results, like)


def branch(
    condition: Lanes, if_true: Callable[[], Lanes], if_false: Callable[[], Lanes], like: Lanes
) -> Lanes:
    return branch_all(condition, lambda: [if_true()], lambda: [if_false()], [like])[0]


def repeat_while(
    test: Callable[..., Lanes], step: Callable[..., Sequence[Lanes] | None], *state: Lanes
) -> list[Lanes]:
    """Replace `state` by `step(*state)` for as long as `test(*state)` holds."""
    state_types = [item.value.type for item in state]
    loop = scf.WhileOp(state_types, [item.value for item in state])
    with ir.InsertionPoint(before := loop.before.blocks.append(*state_types)):
        scf.ConditionOp(test(*rebind(before.arguments, state)).value, list(before.arguments))
    with ir.InsertionPoint(after := loop.after.blocks.append(*state_types)):
        scf.YieldOp([item.value for item in step(*rebind(after.arguments, state)) or ()])
    return rebind(loop.results, state)
