"""How the operators and calls in a function of Numba's differ from Python's. Numba itself says what types they give."""

from __future__ import annotations

import contextlib
import math
import operator
import random
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oarlock.frontend.control import flow
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import CALL_OUTSIDE, name_of
from oarlock.frontend.objects import operands
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops.python_numbers import PYTHON_OPERATORS
from oarlock_dialect.regions import producer
from oarlock_dialect.schema import Unsupported, supported
from oarlock_dialect.types import BOOL, COMPLEX128, FLOAT32, FLOAT64, INT64, UINT64

_WIDE = (INT64, FLOAT64, COMPLEX128)
"""Numba and NumPy promote these alike."""

_SUMS = (operator.add, operator.sub, operator.mul)
_LARGE_CONSTANT = 2**24
_POWERS = (operator.pow, operator.ipow, math.pow)
_MOST_FACTORS = 2**16
"""Up to this exponent, Numba raises a float to an integer power by multiplying."""

_OPERATORS = {
    id(spelling): function
    for function in PYTHON_OPERATORS
    for spelling in (function, getattr(operator, f"i{function.__name__.rstrip('_')}", function))
} | {id(abs): abs}
"""By `id`, each operator and its form that works in place."""

_MATH = {
    id(getattr(math, name.replace("arc", "a").replace("power", "pow"))): getattr(np, name)
    for name in """arccos arccosh arcsin arcsinh arctan arctan2 arctanh copysign cos cosh exp expm1 fabs hypot log log10
    log1p log2 power sin sinh sqrt tan tanh""".split()
}
"""In Numba these keep float32, and give an infinity or a NaN where Python raises."""


@dataclass(frozen=True)
class Rules:
    raises_on_zero: bool
    """Whether the division of one scalar by a zero raises, as under `error_model="python"`."""

    def call(self, t: Tracer, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Trace an operator or a call that the function's source has."""
        if isinstance(function, v.Function) and function.key.source is not None:
            return unified_result(t, t.call(_jitable(t, function), *args, **kwargs))
        _refuse_global_draws(function)
        if function is operator.setitem:
            return t.call(function, *args[:2], _as_stored(t, args[0], args[2]))
        function, *args = (as_numpys_type(t, x) for x in (function, *args))
        kwargs = {name: as_numpys_type(t, x) for name, x in kwargs.items()}
        if args and not kwargs and not any(dtype_of(x) is None for x in args):
            function = operator.pow if function is pow and len(args) == 2 else function
            if (dtype := _dtype_of_whole_power(function, args)) is not None:
                return _whole_power(t, converted(t, args[0], dtype), args[1])
            if id(function) in _MATH and len(args) == _MATH[id(function)].nin:
                _signature(function, args)  # It refuses arrays and complex numbers.
                dtype = FLOAT32 if all(dtype_of(x) == FLOAT32 for x in args) else FLOAT64
                return t.call(_MATH[id(function)], *(converted(t, x, dtype) for x in args))
            args = self._converted(t, function, args)
        return t.call(function, *args, **kwargs)

    def _converted(self, t: Tracer, function: Any, args: list[Any]) -> list[Any]:
        """The operands with which NumPy or Python gives Numba's result."""
        operation, are_scalars = _OPERATORS.get(id(function)), not any(map(_is_array, args))
        if operation is not None and operation is not function and _is_array(args[0]):
            return args  # It works in place, so the dtype is settled.
        args = [_strong(t, x) if _has_narrow_option(x) else x for x in args]
        if any(dtype_of(x) not in _WIDE for x in args):
            if operation is not None or (isinstance(function, np.ufunc) and _is_uniform(function, len(args))):
                args = _as_numba_converts(t, operation or function, args)
            elif function is np.where or ((function is min or function is max) and are_scalars):
                args = [_strong(t, x) for x in args] if function is np.where else unified(t, args)
        if isinstance(function, type) and issubclass(function, np.integer) and v.python_type(args[0]) is int:
            return args if v.is_constant(args[0]) else [_strong(t, args[0]), *args[1:]]
        if not are_scalars or operation is None:
            return args
        if v.is_constant(tuple(args)):
            grows = operation in (*_SUMS, operator.lshift) and all(
                type(x) is int and x >= 0 for x in args[1:]
            )
            return [_strong(t, x) for x in args] if grows and v.is_long_integer(operation(*args)) else args
        if operation in (operator.truediv, operator.floordiv, operator.mod):
            if not self.raises_on_zero:
                return [_strong(t, x) for x in args]
            if not all(map(operands.is_number, args)):
                t.call(_require_nonzero, args[1])
        if operation in (operator.pow, operator.lshift) or (operation in _SUMS and _may_wrap(t, args)):
            return [_strong(t, args[0]), args[1]]
        return args


def _may_wrap(t: Tracer, args: Sequence[Any]) -> bool:
    """Whether ints may be the state of a hash or a recurrence, which is meant to wrap around.

    Arithmetic on sizes and loop indices keeps Python's ints, which raise instead: the loop passes follow only those.
    """
    if any(dtype_of(x) != INT64 for x in args):
        return False
    if any(type(x) is int and abs(x) > _LARGE_CONSTANT for x in args):
        return True
    values = [x.value for x in v.contained(tuple(args)) if isinstance(x, v.Runtime)]
    seen = {*values}
    for value in values:
        if (source := producer(value)) is None:
            if value.owner != t.emitter.entry and value not in t.loops.indices:
                return True
        elif source.name.startswith("scf."):
            return True
        elif source.name.startswith("oar.py_"):
            values += (fresh := {*source.operands} - seen)
            seen |= fresh
    return False


def _dtype_of_whole_power(function: Any, args: Sequence[Any]) -> np.dtype | None:
    """That of the result, if Numba takes the call for one float to an integer power."""
    if not any(function is x for x in _POWERS) or len(args) != 2 or any(map(_is_array, args)):
        return None
    if function is not math.pow and v.is_constant(tuple(args)):
        return None  # CPython folds these before Numba sees them.
    signature = _signature(math.pow if function is math.pow else operator.pow, args)
    base, exponent = map(dtype_for, signature.args)
    return dtype_for(signature.return_type) if base.kind == "f" and exponent.kind in "iu" else None


def _whole_power(t: Tracer, base: Any, exponent: Any) -> Any:
    if not v.is_constant(exponent) or abs(int(exponent)) > _MOST_FACTORS:
        return t.call(_power_by_squaring, base, _strong(t, exponent))
    factors = tuple(digit == "1" for digit in reversed(f"{abs(int(exponent)):b}"))
    product = t.call(_product_of_squares, base, factors)
    return t.call(_reciprocal, product) if exponent < 0 else product


def _product_of_squares(base: Any, factors: tuple[bool, ...]) -> Any:
    """`factors` tells which of the repeated squares take part. Their order decides the rounding."""
    product = type(base)(1)
    for is_factor in factors:
        product, base = product * base if is_factor else product, base * base
    return product


def _power_by_squaring(base: Any, exponent: Any) -> Any:
    if not -_MOST_FACTORS <= exponent <= _MOST_FACTORS:
        return type(base)(np.power(np.float64(base), np.float64(exponent)))
    product, rest = type(base)(1), abs(int(exponent))
    while rest:
        product, base, rest = product * base if rest & 1 else product, base * base, rest >> 1
    return _reciprocal(product) if exponent < 0 else product


def _reciprocal(product: Any) -> Any:
    """The last step of a negative power, which raises under either error model."""
    _require_nonzero(product)
    return 1 / product


def _require_nonzero(divisor: Any) -> None:
    if divisor == 0:
        raise ZeroDivisionError("division by zero")


def _as_stored(t: Tracer, target: Any, value: Any) -> Any:
    """Numba cuts an integer down to an array's dtype, where NumPy would raise."""
    given = dtype_of(value)
    is_cut = _is_array(target) and target.dtype.kind in "iu" and given is not None and given.kind in "iu"
    return converted(t, value, target.dtype) if is_cut else value


def under_rules(t: Tracer, function: v.Function, error_model: str | None) -> v.Function:
    """A function with no error model of its own takes that of its caller."""
    rules = Rules(error_model == "python") if error_model else t.frame.rules or Rules(raises_on_zero=True)
    return v.Function(replace(function.key, rules=rules), function.parts)


def _jitable(t: Tracer, function: v.Function) -> v.Function:
    """A plain function as Numba compiles it, which it does only if `register_jitable` is its one overload."""
    origin, templates = t.inputs.origins.get(function), list[Any]()
    if origin is not None:
        with contextlib.suppress(ValueError):
            templates = getattr(typing_context().resolve_value_type(origin.target), "templates", [])
    overload = getattr(templates[0], "_overload_func", None) if len(templates) == 1 else None
    if origin is None or not getattr(overload, "__qualname__", "").startswith("register_jitable."):
        raise Unsupported(
            f"Numba may have its own version of `{function.key.name}`, from `overload`",
            "decorate it with `numba.njit` or `register_jitable`",
        )
    t.outside.guard("identical", origin.source, origin.target)
    return under_rules(t, function, templates[0]._jit_options.get("error_model"))


def unified_result(t: Tracer, result: Any) -> Any:
    """A function has one type of result, whichever `return` it takes."""
    if isinstance(result, tuple):
        return v.with_parts(result, [unified_result(t, part) for part in result])
    if isinstance(result, v.Choice) and dtype_of(result) is not None:
        return converted(t, result, dtype_of(result))
    return result


def _refuse_global_draws(function: Any) -> None:
    is_global_draw = isinstance(getattr(function, "__self__", None), np.random.RandomState | random.Random)
    if is_global_draw or any(function is x for x in (np.random.seed, np.random.ranf, np.random.sample)):
        raise Unsupported(
            f"in a function of Numba's, {name_of(function)} uses Numba's own generator",
            f"pass a `numpy.random.Generator`, or {CALL_OUTSIDE}",
        )


def as_numpys_type(t: Tracer, value: Any) -> Any:
    """NumPy's scalar type in place of one such as `numba.float64`, and any other value as it is."""
    types = sys.modules["numba"].types
    if not (isinstance(value, v.Opaque) and issubclass(type(value.target), types.Number | types.Boolean)):
        return value
    t.outside.guard("identical", value.source, value.target)
    return dtype_for(value.target).type


def dtype_for(numba_type: Any) -> np.dtype:
    """That of one of Numba's types of numbers or arrays."""
    element = sys.modules["numba"].types.unliteral(getattr(numba_type, "dtype", numba_type))
    try:
        return supported(element.name)
    except TypeError:
        raise Unsupported(f"Numba's type `{numba_type}` is not supported", CALL_OUTSIDE) from None


def dtype_of(value: Any) -> np.dtype | None:
    """That of a number or an array. Numba gives a variable one type, to which all its values are converted."""
    if isinstance(value, v.Choice):
        dtypes: list[Any] = [None if _is_array(x) else dtype_of(x) for x in value.options.values()]
        return None if any(x is None for x in dtypes) else np.result_type(*dtypes)
    if operands.is_numpy(value):
        return value.dtype if value.dtype.kind in "biufc" else None
    if v.is_long_integer(value):
        return UINT64 if 0 < value < 2**64 else None
    return np.dtype(v.python_type(value)) if operands.is_number(value) else None


def type_for(value: Any) -> Any:
    """Numba's type for a number or an array."""
    numba = sys.modules["numba"]
    element = numba.from_dtype(dtype_of(value))
    return numba.types.Array(element, value.rank, "C") if _is_array(value) else element


def typing_context() -> Any:
    context = sys.modules["numba.core.registry"].cpu_target.typing_context
    context.refresh()
    return context


def converted(t: Tracer, value: Any, dtype: np.dtype | None) -> Any:
    """A number or an array as `dtype`. Numba's casts wrap around, as those of arrays do."""
    if isinstance(value, v.Choice):
        return flow.split(t, value, lambda option: converted(t, option, dtype))
    if v.is_constant(value):
        return np.asarray(value).astype(dtype)[()]
    held = operands.array(t, value)
    return held if held.dtype == dtype else t.call(np.astype, held, dtype)


def unified(t: Tracer, values: Sequence[Any]) -> list[Any]:
    dtype = np.result_type(*(x for x in map(dtype_of, values) if x is not None))
    return [converted(t, x, dtype) for x in values]


def _strong(t: Tracer, value: Any) -> Any:
    """A NumPy scalar in place of a Python number. It does not yield to an array's dtype, and raises less."""
    return converted(t, value, dtype_of(value))


def _has_narrow_option(value: Any) -> bool:
    return isinstance(value, v.Choice) and any(dtype_of(x) not in _WIDE for x in value.options.values())


def _is_array(value: Any) -> bool:
    return isinstance(value, v.Array) and bool(value.type.ref)


def _is_uniform(ufunc: np.ufunc, count: int) -> bool:
    """Whether the call has only operands, which the ufunc converts to one dtype."""
    return ufunc.nin == count and ufunc.nout == 1 and ufunc.signature is None and ufunc is not np.ldexp


def _signature(function: Any, args: Sequence[Any]) -> Any:
    try:
        signature = typing_context().resolve_function_type(function, tuple(map(type_for, args)), {})
    except Exception:  # Numba has many kinds of error for what it cannot type.
        signature = None
    if signature is None:
        raise Unsupported(f"Numba has no {name_of(function)} for these types", CALL_OUTSIDE)
    return signature


def _as_numba_converts(t: Tracer, function: Any, args: Sequence[Any]) -> list[Any]:
    if function in (operator.and_, operator.or_, operator.xor) and all(dtype_of(x) == BOOL for x in args):
        return [*args]
    signature = _signature(function, args)
    result = dtype_for(signature.return_type)
    # A comparison or a complex number's magnitude is not computed in the type of its result.
    has_own_types = result == BOOL or (
        result.kind != "c" and any(dtype_for(x).kind == "c" for x in signature.args)
    )
    wanted = [dtype_for(x) if has_own_types else result for x in signature.args]
    return [converted(t, x, dtype) for x, dtype in zip(args, wanted, strict=True)]
