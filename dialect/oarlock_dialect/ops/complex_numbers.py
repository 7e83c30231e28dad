"""What the elementwise ops do with complex numbers. One that is not listed here refuses them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from mlir.dialects import llvm, vector

from oarlock_dialect import c_library
from oarlock_dialect.lanes import Lanes, branch, fma, from_parts, machine_type, repeat_while, select, shuffle
from oarlock_dialect.ops import arrays
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.lowered import Lowered
from oarlock_dialect.ops.math_functions import exponentials, logarithms, powers, trigonometry  # noqa: F401  (likewise)
from oarlock_dialect.schema import OPS, Effect, register, require
from oarlock_dialect.types import COMPLEX128, FLOAT64, INT32, real_dtype


class Part(ew.Elementwise):
    costly = False

    def loop(self, *operands: ew.Operand) -> tuple[np.dtype, ...]:
        require(operands[0].dtype.kind == "c", "the operand must be complex")
        return operands[0].dtype, real_dtype(operands[0].dtype)


class FromParts(ew.Elementwise):
    costly = False

    def loop(self, *operands: ew.Operand) -> tuple[np.dtype, ...]:
        dtype = np.result_type(np.complex64, *(operand.dtype for operand in operands))
        return real_dtype(dtype), real_dtype(dtype), dtype


real = register(Part("real", lambda z: z.parts[0], None, "numpy.real"))
imag = register(Part("imag", lambda z: z.parts[1], None, "numpy.imag"))
complex_ = register(
    FromParts("complex", lambda real, imaginary: from_parts(real, imaginary), None, "complex")
)
ew.elementwise("conjugate", lambda x: x).costly = False


def _real_op(name: str) -> Any:
    return OPS[name]


def _real(name: str, *operands: Lanes) -> Lanes:
    return _real_op(name).lower(*operands)


def _multiply(z: Lanes, w: Lanes) -> Lanes:
    (a, b), (c, d) = z.parts, w.parts
    return from_parts(a * c - b * d, a * d + b * c)


class FusedMultiply(Lowered):
    """The product as NumPy's vector loops compute it, which its scalars do not.

    One term of each part is never rounded, so it cannot overflow: the part is an infinity and not `inf - inf`.
    """

    def emit(self, z: Lanes, w: Lanes) -> Lanes:
        (a, b), (c, d) = z.parts, w.parts
        return from_parts(fma(a, c, -(b * d)), fma(a, d, b * c))


fused_multiply = register(FusedMultiply("fused_multiply", "z w", Effect.PURE, True, {}))


class ProductOfRows(arrays.Reduction):
    """NumPy multiplies whole rows with its vector loop, and the elements of one row as scalars."""

    lowered = True

    def is_ordered(self, dtype: np.dtype) -> bool:
        return True


product_of_rows = register(ProductOfRows("product_of_rows", cast(Any, fused_multiply), lambda _: 1, True))


def _reciprocal(z: Lanes) -> Lanes:
    """Unlike `1 / z`, it is NaN in both parts at 0."""
    a, b = z.parts
    is_wide = abs(b) <= abs(a)
    large, small = select(is_wide, a, b), select(is_wide, b, a)
    ratio = small / large
    size = large + small * ratio
    return from_parts(select(is_wide, 1, ratio) / size, -select(is_wide, ratio, 1) / size)


def _divide(z: Lanes, w: Lanes) -> Lanes:
    """Smith's method, which scales by the larger part of the divisor so as not to overflow."""
    (a, b), (c, d) = z.parts, w.parts
    is_wide = abs(c) >= abs(d)
    large, small = select(is_wide, c, d), select(is_wide, d, c)
    ratio = small / large
    scale = 1 / (large + small * ratio)
    usual = from_parts(
        select(is_wide, a + b * ratio, a * ratio + b) * scale,
        select(is_wide, b - a * ratio, b * ratio - a) * scale,
    )
    return select(large.eq(0) & small.eq(0), from_parts(a / abs(c), b / abs(c)), usual)


def _equal(z: Lanes, w: Lanes) -> Lanes:
    (a, b), (c, d) = z.parts, w.parts
    return a.eq(c) & b.eq(d)


def _either_part(op: ew.Elementwise) -> Callable[[Lanes], Lanes]:
    return lambda z: op.lower(z.parts[0]) | op.lower(z.parts[1])


def _libm(name: str, *operands: Lanes) -> Lanes:
    """C's function, lane by lane and in double precision. NumPy calls the same, special values and all."""
    double = machine_type(FLOAT64)
    pair = llvm.StructType.get_literal([double] * 2)
    width, wide, results = operands[0].width, [z.astype(COMPLEX128).interleaved for z in operands], []
    for lane in range(width):
        arguments = [shuffle(z, z, [2 * lane + part]).value for z in wide for part in (0, 1)]
        both = c_library.call(name, pair, arguments)
        results += [llvm.extractvalue(double, both, [part]) for part in (0, 1)]
    joined = vector.from_elements(machine_type(COMPLEX128, width), results)
    return Lanes(joined, COMPLEX128, width).astype(operands[0].dtype)


def _exp(z: Lanes) -> Lanes:
    a, b = z.parts
    size = _real("exp", a)
    usual = from_parts(size * _real("cos", b), size * _real("sin", b))
    is_usual = (abs(a) < 80) & (abs(b) < np.inf)
    return branch((~is_usual).any(), lambda: select(is_usual, usual, _libm("cexp", z)), lambda: usual, z)


def _whole_power(z: Lanes, exponent: Lanes) -> Lanes:
    """By squaring. NumPy starts from 1, which turns an infinite part into NaN, except up to the cube."""

    def step(product: Lanes, factor: Lanes, bits: Lanes, is_first: Lanes) -> tuple[Lanes, ...]:
        is_odd = (bits & 1).ne(0)
        grown = select(is_first, factor, _multiply(product, factor))
        return select(is_odd, grown, product), _multiply(factor, factor), bits >> 1, is_first & ~is_odd

    start = z.like(1), z, abs(exponent), (exponent > 0) & (exponent < 4)
    product = repeat_while(lambda product, factor, bits, is_first: bits.ne(0).any(), step, *start)[0]
    return select(exponent < 0, _divide(z.like(1), product), product)


def _power(z: Lanes, w: Lanes) -> Lanes:
    if w.known in (1, 2, 3):
        return functools.reduce(_multiply, [z] * int(w.known.real))
    if w.known == 4:
        square = _multiply(z, z)
        return _multiply(z.like(1), _multiply(square, square))
    if w.known == -1:
        return select(_equal(z, z.like(0)), complex(np.nan, np.nan), _divide(z.like(1), z))
    if w.known == 0.5:
        return _libm("csqrt", z)
    return powers.square_or(_any_power, z, w)


def _any_power(z: Lanes, w: Lanes) -> Lanes:
    real, imaginary = w.parts
    is_small = (
        imaginary.eq(0) & (abs(real) < 100) & _real("trunc", real).eq(real)
    )  # NumPy multiplies these out.
    whole = _whole_power(z, select(is_small, real, 0).astype(INT32))
    power = branch((~is_small).any(), lambda: select(is_small, whole, _libm("cpow", z, w)), lambda: whole, z)
    of_zero = select(real > 0, z.like(0), complex(np.nan, np.nan))
    return select(_equal(w, w.like(0)), 1, select(_equal(z, z.like(0)), of_zero, power))


def _scaled_log(scale: float) -> Callable[[Lanes], Lanes]:
    return lambda z: from_parts(*(part * scale for part in _libm("clog", z).parts))


def _log1p(z: Lanes) -> Lanes:
    a, b = z.parts
    return from_parts(_real("log", _real("hypot", a + 1, b)), _real("arctan2", b, a + 1))


def _expm1(z: Lanes) -> Lanes:
    a, b = z.parts
    half_sine = _real("sin", b * 0.5)
    return from_parts(
        _real("expm1", a) * _real("cos", b) - 2 * half_sine * half_sine, _real("exp", a) * _real("sin", b)
    )


def _sign(z: Lanes) -> Lanes:
    a, b = z.parts
    size, (wild_a, wild_b) = _real("hypot", a, b), map(ew.isinf.lower, (a, b))
    unit = select(wild_a, from_parts(_real("sign", a), 0), from_parts(0, select(b > 0, b.like(1), -1)))
    is_on_axis = size.eq(np.inf) & ~(wild_a & wild_b)  # To NumPy, so is a finite number whose size overflows.
    return select(size.eq(0), 0, select(is_on_axis, unit, from_parts(a / size, b / size)))


def _ordered(test: Callable[[Lanes, Lanes], Lanes], strict: Callable[[Lanes, Lanes], Lanes]) -> Any:
    """By the real parts, and where those tie by the imaginary ones."""

    def lower(z: Lanes, w: Lanes) -> Lanes:
        (a, b), (c, d) = z.parts, w.parts
        return (strict(a, c) & b.eq(b) & d.eq(d)) | (a.eq(c) & test(b, d))

    return lower


_at_least, _at_most = _ordered(Lanes.__ge__, Lanes.__gt__), _ordered(Lanes.__le__, Lanes.__lt__)
_is_nan = _either_part(ew.isnan)
_RULES: dict[str, Callable[..., Lanes]] = {
    **{name: _real_op(name).lower for name in ("add", "subtract", "negative", "positive", "where")},
    **{f"logical_{name}": _real_op(f"logical_{name}").lower for name in ("and", "or", "xor", "not")},
    **{
        name: functools.partial(_libm, f"c{name}")
        for name in ("sqrt", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    **{
        f"arc{name}": functools.partial(_libm, f"ca{name}")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    "multiply": _multiply,
    "square": lambda z: _multiply(z, z),
    "divide": _divide,
    "reciprocal": _reciprocal,
    "conjugate": lambda z: from_parts(z.parts[0], -z.parts[1]),
    "absolute": lambda z: _real("hypot", *z.parts),
    "sign": _sign,
    "rint": lambda z: from_parts(*(_real("rint", part) for part in z.parts)),
    "equal": _equal,
    "not_equal": lambda z, w: ~_equal(z, w),
    "less": _ordered(Lanes.__lt__, Lanes.__lt__),
    "greater": _ordered(Lanes.__gt__, Lanes.__gt__),
    "less_equal": _at_most,
    "greater_equal": _at_least,
    "maximum": lambda z, w: select(_is_nan(z) | _at_least(z, w), z, w),
    "minimum": lambda z, w: select(_is_nan(z) | _at_most(z, w), z, w),
    "fmax": lambda z, w: select(_is_nan(w) | _at_least(z, w), z, w),
    "fmin": lambda z, w: select(_is_nan(w) | _at_most(z, w), z, w),
    "isnan": _is_nan,
    "isinf": _either_part(ew.isinf),
    "isfinite": lambda z: ew.isfinite.lower(z.parts[0]) & ew.isfinite.lower(z.parts[1]),
    "exp": _exp,
    "log2": _scaled_log(float(np.log2(np.e))),
    "log10": _scaled_log(float(np.log10(np.e))),
    "exp2": lambda z: _exp(from_parts(*(part * float(np.log(2)) for part in z.parts))),
    "expm1": _expm1,
    "log1p": _log1p,
    "power": _power,
    "float_power": _power,
}
for _name, _rule in _RULES.items():
    _real_op(_name).on_complex = _rule
