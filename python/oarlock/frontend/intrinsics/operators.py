"""Python's arithmetic and comparisons, on constants, run-time numbers and arrays. `special_methods` has objects."""

from __future__ import annotations

import enum
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.frontend.control import flow
from oarlock.frontend.evaluation.calls import evaluate_now
from oarlock.frontend.intrinsics import integer_operators, text, wide_integers
from oarlock.frontend.intrinsics.special_methods import MIRRORED, first_answer, through_methods
from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.admission import FORMATTING
from oarlock.frontend.model.diagnostics import USE_OUTSIDE, Foreign
from oarlock.frontend.model.hints import HoldSteady
from oarlock.frontend.objects import classes, text_calls
from oarlock.frontend.objects.numpy_hooks import is_integer_member
from oarlock.frontend.objects.operands import is_number, is_numpy
from oarlock.frontend.releases import BEFORE_2_3
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.python_numbers import PYTHON_OPERATORS
from oarlock_dialect.schema import Unsupported

_SEQUENCES = (list, tuple, range)
_PROMOTED_FROM = {
    np.dtype(np.float64): (int, float, np.float64),
    np.dtype(np.float32): (int, float, np.float32),
    np.dtype(np.int64): (int, np.int64),
}
_NEUTRAL = {operator.add: 0, operator.sub: 0, operator.mul: 1, operator.floordiv: 1}
_ABSORBING = {operator.and_: False, operator.or_: True}


def _apply(function: Callable[..., Any], t: Tracer, *args: Any) -> Any:
    if t.calls.order_check and function in (operator.lt, operator.le, operator.gt, operator.ge):
        if any(issubclass(v.python_type(x), float | np.floating) for x in args):
            t.call(t.calls.order_check, *args)
    if not v.ENCODED_TYPES.isdisjoint(map(type, args)):
        return t.call(function, *args)  # It has an override.
    if function is operator.pow:
        t.hints.restart_with(
            frozenset(x for x in v.hints_of(args[1]) if isinstance(x, HoldSteady))
        )  # A constant is far faster.
    is_growing = function is operator.add and t.loops.text_grows and not t.hints.heap.is_on
    if is_growing and all(v.python_type(x) is str for x in args):
        if t.budget.can_interpret:  # Each addition copies all the pieces so far.
            cause = "text that grows in a loop is slower in compiled code than in the interpreter"
            raise Foreign("builtins", cause, "collect it in a list, and join that")
        return text.joined_at_run_time(t, *args)
    if v.Opaque in map(type, args):
        return _on_opaque(t, function, args)
    if any(isinstance(x, tuple | enum.Enum) for x in args) and _is_overridden(t, _name_of(function), args):
        return _on_own_value(t, function, args)
    if function is operator.add and all(type(x) is tuple for x in args):
        return through_methods(t, "add", args)  # The length may have to be left open.
    if v.is_constant(args):
        return evaluate_now(t, function, *args)
    if function in (operator.eq, operator.ne) and text.surely_differ(*args):
        return function is operator.ne
    args = tuple(_as_integer(t, x, function, args) if is_integer_member(x) else x for x in args)
    fits_number = [is_number(x) or type(x) is v.Wide for x in args]
    if all(fits_number) and function in PYTHON_OPERATORS:
        return _on_numbers(t, function, args)
    if function in _ABSORBING and {*map(v.python_type, args)} <= {bool, np.bool_}:
        if any(v.is_constant(x) and x == _ABSORBING[function] for x in args) and not any(
            map(classes.may_be_tensor, args)
        ):
            return np.bool_(_ABSORBING[function])
    fits_array = [
        fits or is_numpy(x) or issubclass(v.public_type(x), _SEQUENCES)
        for x, fits in zip(args, fits_number, strict=True)
    ]
    if all(fits_array) and any(map(is_numpy, args)) and not _repeats_sequence(function, args):
        if wide_integers.compares_with_integers(function, args):
            return t.call(wide_integers.compared_with_integers, function, *args)
        if function is operator.pow and BEFORE_2_3 and _may_keep_dtype(*args):
            return t.call(_power_before_2_3, *args)
        if function is operator.pow and _may_square(*args):
            return t.call(_square_or_power, *args)
        return t.call(ufunc_of(function), *args)
    if is_numpy(args[0]) and isinstance(args[-1], v.Object) and not _outranks_numpy(t, args[-1]):
        return _numpy_with_instance(t, function, *args)
    return through_methods(t, _name_of(function), args)


def _on_opaque(t: Tracer, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """What can only be passed along may be joined if it is text, or be handed to the other operand's method."""
    if function is operator.add and all(v.python_type(x) is str for x in args):
        return v.Text("join", args)
    if any(v.is_constant(x) and x != "" for x in args):
        text_calls.specialise_on_mode(t, args)
    if any(map(is_numpy, args)):
        raise classes.refusal_of(next(x for x in args if isinstance(x, v.Opaque)))
    return through_methods(t, _name_of(function), args)


def _name_of(function: Callable[..., Any]) -> str:
    return function.__name__.rstrip("_")


def _is_overridden(t: Tracer, name: str, args: tuple[Any, ...]) -> bool:
    if name == "mod" and v.python_type(args[0]) is str:
        return classes.any_overrides(t, args, (*FORMATTING, "__int__", "__float__"))
    others = [f"__{MIRRORED[name]}__", "__eq__"] if name in MIRRORED else [f"__r{name}__"]
    return classes.any_overrides(t, args, [f"__{name}__", *others])


def _on_own_value(t: Tracer, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """NumPy takes a named tuple for a sequence, unless it is on the left and has the method."""
    name, left = _name_of(function), args[0]
    if not any(map(is_numpy, args)) or (not is_numpy(left) and classes.defines(t, type(left), f"__{name}__")):
        return through_methods(t, name, args)
    if any(isinstance(x, enum.Enum) for x in args):
        raise Unsupported("an enum with its own operators cannot be an operand of NumPy's in compiled code")
    return t.call(ufunc_of(function), *(tuple(x) if isinstance(x, tuple) else x for x in args))


def _as_integer(t: Tracer, member: Any, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    is_bitwise = function in (operator.and_, operator.or_, operator.xor)
    if isinstance(member, enum.Flag) and is_bitwise and not is_numpy(args[0]):
        t.refuse_unknown(args, "the flags that this gives depend on the data", USE_OUTSIDE)
    return np.asarray(member)[()] if any(map(is_numpy, args)) else int.__int__(member)


def _outranks_numpy(t: Tracer, instance: v.Object) -> bool:
    """Whether an array on the left leaves the operation to the instance's reflected method."""
    bases = classes.bases_of(instance)
    if (protocol := classes.class_attribute(t, bases, "__array_ufunc__")) is not classes.MISSING:
        return protocol is None
    priority = classes.class_attribute(t, bases, "__array_priority__")
    return priority is not classes.MISSING and t.constant(priority, "`__array_priority__`") > 0


def _numpy_with_instance(t: Tracer, function: Callable[..., Any], left: Any, right: v.Object) -> Any:
    """What NumPy can make no numbers of is an object to it, beside which a scalar becomes a Python number."""
    kind = v.public_type(right)
    is_sequence = hasattr(kind, "__len__") and hasattr(kind, "__getitem__") and not issubclass(kind, dict)
    if is_sequence or hasattr(kind, "__array__") or hasattr(kind, "__array_ufunc__"):
        return t.call(ufunc_of(function), left, right)
    if issubclass(v.python_type(left), np.generic):
        return t.call(function, t.call(np.ndarray.item, left), right)
    raise Unsupported(
        f"NumPy makes an array of objects when an array meets this {kind.__name__}",
        "if its reflected method is meant to get the whole array, give its class `__array_ufunc__ = None`",
    )


def _may_square(base: Any, exponent: Any) -> bool:
    """NumPy turns `array ** 2` into `square`. Unlike `power`, that gives int8 for booleans, and an infinity
    for a complex number that overflows."""
    return v.python_type(base) is np.ndarray and base.dtype.kind in "bc" and v.python_type(exponent) is int


def _square_or_power(base: Any, exponent: int, out: Any = None) -> Any:
    return np.square(base, out=out) if exponent == 2 else np.power(base, exponent, out=out)


def _may_keep_dtype(base: Any, exponent: Any) -> bool:
    """Whether `power` would give another dtype than an older NumPy's shortcuts for some scalar exponents."""
    if v.python_type(base) is not np.ndarray:
        return False
    if is_numpy(exponent):
        is_real_scalar = exponent.dtype.kind in "iuf" and not exponent.shape
        return is_real_scalar and np.result_type(base.dtype, exponent.dtype) != base.dtype
    return v.python_type(exponent) is float and base.dtype == bool


def _power_before_2_3(base: Any, exponent: Any) -> Any:
    if base.dtype.kind in "fc" and exponent in (-1, 0, 0.5, 1, 2):
        return base ** float(exponent)
    if exponent == 2:
        widens = base.dtype.kind in "iu" and np.asarray(exponent).dtype.kind == "f"
        return np.square(base.astype(np.float64) if widens else base)
    return np.power(base, exponent)


def ufunc_of(function: Callable[..., Any]) -> Any:
    return (
        np.matmul if function is operator.matmul else getattr(np, PYTHON_OPERATORS[function].computed_by.name)
    )


def _repeats_sequence(function: Callable[..., Any], args: tuple[Any, ...]) -> bool:
    is_scalar = [issubclass(v.python_type(x), np.generic) for x in args]
    return (
        function is operator.mul
        and any(is_scalar)
        and any(issubclass(v.python_type(x), _SEQUENCES) for x in args)
    )


def _on_numbers(t: Tracer, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    kinds = [v.python_type(x) for x in args]
    is_plain_test = function.__name__ in MIRRORED and v.Wide not in map(type, args)
    if int in kinds and {*kinds} <= {int, bool} and function is not operator.truediv and not is_plain_test:
        if (result := integer_operators.apply(t, function, args)) is not NotImplemented:
            return result
    if v.Wide in map(type, args):
        return wide_integers.beside_others(t, function, args)
    if float in kinds or function is operator.truediv:
        args = tuple(float(x) if v.is_long_integer(x) else x for x in args)
    if function.__name__ in MIRRORED and any(map(v.is_long_integer, args)):
        return function(*(x if v.is_long_integer(x) else 0 for x in args))

    def emit(*operands: Any) -> v.Number:
        return v.Number(t.emit(PYTHON_OPERATORS[function], *map(t.ssa, operands)), v.hints_of(*args))

    if function in _ABSORBING and kinds == [bool, bool] and any(x is _ABSORBING[function] for x in args):
        return _ABSORBING[function]
    if function in _NEUTRAL and kinds[0] is int and v.identical(args[1], _NEUTRAL[function]):
        return args[0]
    if (
        function in (operator.add, operator.mul)
        and kinds[1] is int
        and v.identical(args[0], _NEUTRAL[function])
    ):
        return args[1]
    if function is operator.pow and float not in kinds:
        base, exponent = args  # A negative exponent makes the result a float.
        return flow.branch(
            t,
            t.call(operator.lt, exponent, 0),
            lambda: emit(t.call(float, base), exponent),
            lambda: emit(*args),
        )
    return emit(*args)


def _in_place(function: Callable[..., Any], t: Tracer, target: Any, value: Any) -> Any:
    if isinstance(target, v.Array) and target.type.ref:
        if function is operator.pow and _may_square(target, value):
            return t.call(_square_or_power, target, value, target)
        return t.call(ufunc_of(function), target, value, out=target)
    if isinstance(target, v.Encoded) and target.key.kind != "scalar":
        return t.call(ufunc_of(function), target, value, out=target)
    attempts = [(f"__i{_name_of(function)}__", (target, value))] if isinstance(target, v.Object) else []
    return first_answer(t, attempts, lambda: t.call(function, target, value))


def _for_each_type(handler: Callable[..., Any], function: Any, t: Tracer, *args: Any) -> Any:
    """Apply an operator to each option of a `Choice` among its operands, unless one conversion serves for all."""
    args = text_calls.operands(t, args, function is operator.add)
    for position, choice in enumerate(args):
        if type(choice) is v.Choice:

            def again(option: Any, position: int = position) -> Any:
                return _for_each_type(handler, function, t, *args[:position], option, *args[position + 1 :])

            promoted = None if function is operator.pow else _promoted(t, choice, args[position - 1])
            return flow.split(t, choice, again) if promoted is None else again(promoted)
    return handler(function, t, *args)


def _promoted(t: Tracer, choice: v.Choice, other: Any) -> v.Array | None:
    """`choice` as a scalar of the dtype of `other`, if NumPy would convert each option to that.

    After `total = 0`, this keeps `total += x[i]` free of branches.
    """
    if not is_numpy(other) or other.dtype not in _PROMOTED_FROM:
        return None
    if any(v.python_type(x) not in _PROMOTED_FROM[other.dtype] for x in choice.options.values()):
        return None
    if any(
        v.is_long_integer(x) or type(x) is v.Wide or classes.may_be_tensor(x) for x in choice.options.values()
    ):
        return None
    result = None
    for tag, option in choice.options.items():
        value = t.ssa(t.call(other.dtype.type, option))
        result = (
            value if result is None else t.emit(ew.where, t.ssa(t.equals(choice.tag, tag)), value, result)
        )
    return v.Array(result, v.hints_of(choice))


for _function in (*PYTHON_OPERATORS, operator.matmul):
    table.intrinsic(_function, keeps_choices=True)(functools.partial(_for_each_type, _apply, _function))
    if _augmented := getattr(operator, f"__i{_name_of(_function)}__", None):
        table.intrinsic(_augmented, keeps_choices=True)(
            functools.partial(_for_each_type, _in_place, _function)
        )
table.intrinsic(abs)(functools.partial(_apply, operator.abs))
