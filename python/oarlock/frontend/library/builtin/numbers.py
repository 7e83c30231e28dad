"""The numeric builtins and `math`, which raise where NumPy gives NaN or infinity."""

from __future__ import annotations

import cmath
import math
import operator
from typing import Any

import numpy as np

from oarlock.frontend.intrinsics.special_methods import by_methods
from oarlock.frontend.intrinsics.wide_integers import as_word, is_wide, magnitude_words, widened
from oarlock.frontend.library.common import is_array
from oarlock.frontend.library.primitives import apply, is_known, known, refuse, scipy_special
from oarlock.frontend.model.table import implements

_MASK = 2**64 - 1


@implements(operator.not_)
def _not(value: Any) -> bool:
    return not value


@implements(divmod)
def _divmod(a: Any, b: Any) -> tuple[Any, Any]:
    is_listed = isinstance(a, list | tuple) or isinstance(b, list | tuple)
    if not ((_is_numeric(a) and _is_numeric(b)) or (is_listed and (is_array(a) or is_array(b)))):
        return by_methods("divmod", a, b)
    return a // b, a % b


def _is_numeric(value: Any) -> bool:
    return is_array(value) or isinstance(value, int | float | np.generic)


@implements(pow)
def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return base**exp
    if not (_is_numeric(base) or isinstance(base, complex)):
        return by_methods("pow", base, exp, mod)
    if not (isinstance(base, int) and isinstance(exp, int) and isinstance(mod, int)):
        raise TypeError("pow() 3rd argument not allowed unless all arguments are integers")
    if mod == 0:
        raise ValueError("pow() 3rd argument cannot be 0")
    size = abs(mod) if is_known(mod) else as_word(abs(widened(mod)))
    result, base = 1, as_word(base % size)
    if exp < 0:
        base = _modular_inverse(base, size)
    exp = abs(widened(exp))
    while exp > 0:
        result = as_word(as_word(result) * base % size) if exp & 1 else result
        base, exp = as_word(base * base % size), exp >> 1
    return result % mod


def _modular_inverse(number: int, size: int) -> int:
    """By Euclid's algorithm. The coefficients alternate in sign, so only their magnitudes are kept."""
    rest, next_rest, factor, next_factor, is_negative = size, number, 0, 1, True
    while next_rest:
        quotient = rest // next_rest
        rest, next_rest = next_rest, rest % next_rest
        factor, next_factor = next_factor, (factor + quotient * next_factor) & _MASK
        is_negative = not is_negative
    if rest != 1:
        raise ValueError("base is not invertible for the given modulus")
    return as_word((size - factor if is_negative else factor) % size)


@implements(round)
def _round(number: Any, ndigits: Any = None) -> Any:
    if is_array(number) or isinstance(number, np.bool_):
        raise TypeError(f"type {type(number).__name__} doesn't define __round__ method")
    if not isinstance(number, int | float | np.generic) and hasattr(number, "__round__"):
        return number.__round__() if ndigits is None else number.__round__(ndigits)
    if ndigits is None:
        return int(np.rint(number)) if isinstance(number, float | np.floating) else int(number)
    if isinstance(number, np.generic):
        return np.round(number, ndigits)
    if isinstance(number, int) and ndigits < 0:
        unit = 10 ** known(-ndigits, "the number of digits")
        count, rest = divmod(number, unit)
        return (count + (2 * rest > unit or (2 * rest == unit and count % 2 == 1))) * unit
    if not 0 <= known(ndigits, "the number of digits") <= 22:
        refuse("`round` supports 0 to 22 digits of a float in compiled code")
    return _round_decimal(number, 10.0**ndigits) if isinstance(number, float) else int(number)


def _round_decimal(x: float, scale: float) -> float:
    """Python rounds the exact product, so what the multiplication dropped settles an apparent tie."""
    scaled = x * scale
    if not abs(scaled) < 2.0**53:
        return x
    (x_high, x_low), (s_high, s_low) = halves(x), halves(scale)
    dropped = ((x_high * s_high - scaled) + x_high * s_low + x_low * s_high) + x_low * s_low
    whole = float(np.rint(scaled))
    if abs(whole - scaled) == 0.5 and dropped != 0:
        whole = scaled + math.copysign(0.5, dropped)
    return math.copysign(whole / scale, x)


def halves(x: float) -> tuple[float, float]:
    """Two floats of 26 bits each, whose sum is `x`."""
    spread = x * 134217729.0
    high = spread - (spread - x)
    return high, x - high


def _real_function(ufunc: Any, infinite: type[Exception]) -> Any:
    """A NaN from numbers is a domain error. An infinity from finite numbers is the error `infinite`."""

    def function(*given: Any) -> float:
        args = [float(x) for x in given]
        result = float(ufunc(*args))
        if not np.isfinite(result):
            if np.isnan(result) and not any(np.isnan(x) for x in args):
                raise ValueError("math domain error")
            if all(np.isfinite(x) for x in args):
                raise infinite("math domain error" if infinite is ValueError else "math range error")
        return result

    return function


for _name in "sqrt log2 log10 log1p sin cos tan asin acos atan atan2 asinh acosh atanh tanh cbrt fabs copysign fmod".split():
    implements(getattr(math, _name))(_real_function(getattr(np, _name), ValueError))
for _name in ("exp", "exp2", "expm1", "sinh", "cosh"):
    implements(getattr(math, _name))(_real_function(getattr(np, _name), OverflowError))

_log, _power = _real_function(np.log, ValueError), _real_function(np.power, OverflowError)


@implements(math.log)
def _logarithm(x: Any, base: Any = None, /) -> float:
    return _log(x) if base is None else _log(x) / _log(base)


@implements(math.pow)
def _real_power(x: Any, y: Any, /) -> float:
    if x == 0 and -math.inf < y < 0:
        raise ValueError("math domain error")
    return _power(x, y)


@implements(math.erf)
def _erf(x: Any, /) -> float:
    return float(scipy_special("erf", float(x)))


@implements(math.hypot)
def _hypot(*sides: Any) -> float:
    length = 0.0
    for side in sides:
        length = float(np.hypot(length, float(side)))
    return length


def _to_integer(ufunc: Any) -> Any:
    method = f"__{ufunc.__name__}__"

    def function(x: Any, /) -> int:
        if isinstance(x, int):
            return int(x)
        if not (is_array(x) or isinstance(x, float | np.generic)) and hasattr(x, method):
            return getattr(x, method)()
        if ufunc is np.trunc and not isinstance(x, float):
            raise TypeError(f"type {type(x).__name__} doesn't define __trunc__ method")
        return int(ufunc(float(x)))

    return function


def _predicate(ufunc: Any) -> Any:
    def function(x: Any, /) -> bool:
        return bool(ufunc(float(x)))

    return function


for _name in ("floor", "ceil", "trunc"):
    implements(getattr(math, _name))(_to_integer(getattr(np, _name)))
for _name in ("isnan", "isinf", "isfinite"):
    implements(getattr(math, _name))(_predicate(getattr(np, _name)))


@implements(math.radians)
def _radians(x: Any, /) -> float:
    return float(x) * (math.pi / 180)


@implements(math.degrees)
def _degrees(x: Any, /) -> float:
    return float(x) * (180 / math.pi)


@implements(math.isclose)
def _is_close(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> bool:
    a, b = float(a), float(b)
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    return a == b or bool(
        math.isfinite(a) and math.isfinite(b) and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)
    )


@implements(float.is_integer)
def _is_integer(x: float) -> bool:
    return math.isfinite(x) and bool(np.floor(x) == x)


def _integer(number: Any) -> int:
    return int(number) if is_wide(number) or isinstance(number, np.uint64) else operator.index(number)


@implements(math.gcd)
def _gcd(*numbers: Any) -> int:
    divisor = 0
    for number in numbers:
        rest = abs(_integer(number))
        while rest:
            divisor, rest = rest, divisor % rest
    return divisor


@implements(math.isqrt)
def _integer_root(n: Any, /) -> int:
    n = _integer(n)
    if n < 0:
        raise ValueError("isqrt() argument must be nonnegative")
    n = as_word(n) if is_wide(n) else n
    root = int(math.sqrt(n))
    if root > 0 and root > n // root:
        return root - 1
    return root + (root + 1 <= n // (root + 1))


@implements(math.factorial)
def _factorial(n: Any, /) -> int:
    if operator.index(n) < 0:
        raise ValueError("factorial() not defined for negative values")
    return math.prod(range(2, n + 1))


@implements(math.comb)
def _combinations(n: Any, k: Any, /) -> int:
    n, k = operator.index(n), operator.index(k)
    if n < 0 or k < 0:
        raise ValueError("n and k must be non-negative integers")
    count = int(k <= n)
    for taken in range(min(k, n - k)):
        shared = math.gcd(count, taken + 1)  # Dividing first keeps each step within the result.
        count = count // shared * ((n - taken) // ((taken + 1) // shared))
    return count


@implements(math.perm)
def _permutations(n: Any, k: Any = None, /) -> int:
    n, k = operator.index(n), operator.index(n if k is None else k)
    if n < 0 or k < 0:
        raise ValueError("n and k must be non-negative integers")
    return math.prod(range(n - k + 1, n + 1)) if k <= n else 0


@implements(math.lcm)
def _lcm(*numbers: Any) -> int:
    multiple = 1
    for number in numbers:
        multiple = abs(multiple // (math.gcd(multiple, number) or 1) * _integer(number))
    return multiple


def _in_base(specification: str) -> Any:
    def function(number: Any, /) -> str:
        return format(_integer(number), specification)

    return function


for _function, _specification in ((hex, "#x"), (oct, "#o"), (bin, "#b")):
    implements(_function)(_in_base(_specification))


@implements(int.bit_length)
def _bit_length(n: int) -> int:
    length = 0
    for place, word in enumerate(magnitude_words(n)):
        length = 64 * place + 64 - int(np.int64(apply("leading_zeros", word))) if word else length
    return length


@implements(int.bit_count)
def _bit_count(n: int) -> int:
    count = 0
    for word in magnitude_words(n):
        while word:
            count, word = count + 1, word & (word - 1)
    return count


@implements(math.dist)
def _distance(p: Any, q: Any, /) -> float:
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    length = 0.0
    for a, b in zip(p, q):  # noqa: B905
        length = math.hypot(length, float(a) - float(b))
    return length


@implements(math.modf)
def _fraction_and_whole(x: Any, /) -> tuple[float, float]:
    whole = float(np.trunc(float(x)))
    return math.copysign(0.0 if math.isinf(x) else float(x) - whole, x), whole


@implements(math.frexp)
def _mantissa_and_exponent(x: Any, /) -> tuple[float, int]:
    mantissa, exponent = np.frexp(float(x))
    return float(mantissa), int(exponent)


@implements(math.ldexp)
def _scaled_by_power_of_two(x: Any, i: Any, /) -> float:
    if not isinstance(i, int):
        raise TypeError("Expected an int as second argument to ldexp.")
    result = float(np.ldexp(float(x), np.int64(i)))
    if math.isinf(result) and not math.isinf(x):
        raise OverflowError("math range error")
    return result


@implements(math.nextafter)
def _next_after(x: Any, y: Any, /) -> float:
    return float(np.nextafter(float(x), float(y)))


@implements(math.fsum)
def _exact_sum(numbers: Any, /) -> float:
    """The sum so far is exact, as floats that do not overlap, smallest first."""
    parts, special, infinities = [0.0], 0.0, 0.0
    for number in numbers:
        carry, kept = float(number), 0
        if not math.isfinite(carry):
            special, infinities = special + carry, infinities + (carry if math.isinf(carry) else 0.0)
            continue
        for part in parts:
            carry, dropped = sum_and_error(carry, part)
            if dropped:
                parts[kept], kept = dropped, kept + 1
        if not math.isfinite(carry):
            raise OverflowError("intermediate overflow in fsum")
        del parts[kept:]
        parts.append(carry)
    if math.isnan(infinities):
        raise ValueError("-inf + inf in fsum")
    total = dropped = 0.0
    while parts and not dropped:
        total, dropped = sum_and_error(total, parts.pop())
    if parts and (dropped < 0) == (parts[-1] < 0) and (total + 2 * dropped) - total == 2 * dropped:
        total += 2 * dropped  # What looked like a tie was not one.
    return special or total


def sum_and_error(a: float, b: float) -> tuple[float, float]:
    total = a + b
    return total, (a - (total - (total - a))) + (b - (total - a))


def _complex_function(ufunc: Any) -> Any:
    def function(z: Any, /) -> complex:
        result = complex(ufunc(complex(z)))
        if np.isnan(result) and not np.isnan(complex(z)) and complex(z).real != -math.inf:
            raise ValueError("math domain error")
        if np.isfinite(complex(z)) and not np.isfinite(result):
            raise ValueError("math domain error") if z == 0 else OverflowError("math range error")
        return result

    return function


for _name in ("exp", "log", "sqrt"):
    implements(getattr(cmath, _name))(_complex_function(getattr(np, _name)))


@implements(cmath.phase)
def _phase(z: Any, /) -> float:
    return math.atan2(complex(z).imag, complex(z).real)


@implements(cmath.polar)
def _polar(z: Any, /) -> tuple[float, float]:
    return abs(complex(z)), cmath.phase(z)
