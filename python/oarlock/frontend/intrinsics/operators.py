"""Python's operators: on constants, on run-time numbers, on arrays, and through special methods."""

from __future__ import annotations

import enum
import functools
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.frontend import classes, flow, identity, table
from oarlock.frontend import values as v
from oarlock.frontend.admission import FORMATTING
from oarlock.frontend.calls import evaluate_now
from oarlock.frontend.diagnostics import USE_OUTSIDE
from oarlock.frontend.intrinsics import text
from oarlock.frontend.numpy_hooks import is_integer_member
from oarlock.frontend.operands import is_number, is_numpy
from oarlock.frontend.provenance import is_stand_in
from oarlock.frontend.releases import BEFORE_2_3
from oarlock_dialect.builder import definition
from oarlock_dialect.ops import effects, views
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.python_numbers import PYTHON_OPERATORS
from oarlock_dialect.regions import producer
from oarlock_dialect.schema import Unsupported

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer

_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
_SYMBOLS = dict(
    zip(
        "add sub mul truediv floordiv mod matmul lshift rshift and or xor lt le gt ge".split(),
        "+ - * / // % @ << >> & | ^ < <= > >=".split(),
        strict=True,
    ),
    divmod="divmod()",
    pow="** or pow()",
    neg="unary -",
    pos="unary +",
    invert="unary ~",
    abs="abs()",
)
_SEQUENCES = (list, tuple, range)
_PROMOTED_FROM = {
    np.dtype(np.float64): (int, float, np.float64),
    np.dtype(np.float32): (int, float, np.float32),
    np.dtype(np.int64): (int, np.int64),
}
_NEUTRAL = {operator.add: 0, operator.sub: 0, operator.mul: 1, operator.floordiv: 1}
_ABSORBING = {operator.and_: False, operator.or_: True}


def _apply(function: Callable[..., Any], t: Tracer, *args: Any) -> Any:
    if function is operator.pow:
        t.restart_with(
            frozenset(x for x in v.hints_of(args[1]) if x[0] == "steady")
        )  # A constant is far faster.
    if function is operator.add and t.text_grows and all(v.python_type(x) is str for x in args):
        return text.joined_at_run_time(t, *args)
    if any(isinstance(x, tuple | enum.Enum) for x in args) and _is_overridden(t, _name_of(function), args):
        return _on_own_value(t, function, args)
    if v.is_constant(args):
        return evaluate_now(t, function, *args)
    if function in (operator.eq, operator.ne) and text.surely_differ(*args):
        return function is operator.ne
    args = tuple(_as_integer(t, x, function, args) if is_integer_member(x) else x for x in args)
    if all(map(is_number, args)) and function in PYTHON_OPERATORS:
        return _on_numbers(t, function, args)
    if function in _ABSORBING and {*map(v.python_type, args)} <= {bool, np.bool_}:
        if any(v.is_constant(x) and x == _ABSORBING[function] for x in args) and not any(
            map(classes.may_be_tensor, args)
        ):
            return np.bool_(_ABSORBING[function])
    fits_array = [is_numpy(x) or is_number(x) or issubclass(v.public_type(x), _SEQUENCES) for x in args]
    if all(fits_array) and any(map(is_numpy, args)) and not _repeats_sequence(function, args):
        if function is operator.pow and BEFORE_2_3 and _may_keep_dtype(*args):
            return t.call(_power_before_2_3, *args)
        if function is operator.pow and _may_square(*args):
            return t.call(_square_or_power, *args)
        return t.call(_ufunc(function), *args)
    if is_numpy(args[0]) and isinstance(args[-1], v.Object) and not _outranks_numpy(t, args[-1]):
        return _numpy_with_instance(t, function, *args)
    return _through_methods(t, _name_of(function), args)


def _name_of(function: Callable[..., Any]) -> str:
    return function.__name__.rstrip("_")


def _is_overridden(t: Tracer, name: str, args: tuple[Any, ...]) -> bool:
    if name == "mod" and v.python_type(args[0]) is str:
        return classes.any_overrides(t, args, (*FORMATTING, "__int__", "__float__"))
    others = [f"__{_MIRRORED[name]}__", "__eq__"] if name in _MIRRORED else [f"__r{name}__"]
    return classes.any_overrides(t, args, [f"__{name}__", *others])


def _on_own_value(t: Tracer, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """NumPy takes a named tuple for a sequence, unless it is on the left and has the method."""
    name, left = _name_of(function), args[0]
    if not any(map(is_numpy, args)) or (not is_numpy(left) and classes.defines(t, type(left), f"__{name}__")):
        return _through_methods(t, name, args)
    if any(isinstance(x, enum.Enum) for x in args):
        raise Unsupported("an enum with its own operators cannot be an operand of NumPy's in compiled code")
    return t.call(_ufunc(function), *(tuple(x) if isinstance(x, tuple) else x for x in args))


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
        return t.call(_ufunc(function), left, right)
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


def _ufunc(function: Callable[..., Any]) -> Any:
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
    if float in kinds or function is operator.truediv:
        args = tuple(float(x) if v.is_long_integer(x) else x for x in args)
    if function.__name__ in _MIRRORED and any(map(v.is_long_integer, args)):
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


def _through_methods(t: Tracer, name: str, args: tuple[Any, ...]) -> Any:
    attempts = [(f"__{name}__", args)]
    left, right = v.public_type(args[0]), v.public_type(args[-1])
    if len(args) == 2 and (name in _MIRRORED or v.python_type(args[0]) is not v.python_type(args[1])):
        attempts.append((reflected := f"__{_MIRRORED.get(name, 'r' + name)}__", args[::-1]))
        overrides = name in _MIRRORED or getattr(right, reflected, None) is not getattr(left, reflected, None)
        if left is not right and issubclass(right, left) and overrides:
            attempts.reverse()
    if name in ("add", "mul") and len(attempts) == 2 and _is_built_in(left, f"__{name}__"):
        attempts.reverse()  # Joining and repeating a sequence are tried last.
    return _first_answer(t, attempts, lambda: _without_method(t, name, args))


def _is_built_in(kind: type, method: str) -> bool:
    return any(getattr(kind, method, None) is getattr(base, method) for base in (list, tuple))


def _declines(method: str, receiver: Any, other: Any = None, *_: Any) -> bool:
    """Whether a built-in method is sure to give `NotImplemented`. Numbers with numbers never get here."""
    kind = v.python_type(receiver)
    if kind in (str, bytes) and method.strip("_") in _MIRRORED:
        return not issubclass(v.python_type(other), kind)
    return is_number(receiver) or is_numpy(receiver)


def _first_answer(t: Tracer, attempts: Sequence[tuple[str, tuple[Any, ...]]], otherwise: flow.Body) -> Any:
    """Call each method, with the receiver and arguments beside it, until one gives more than `NotImplemented`."""
    if not attempts:
        return otherwise()
    (name, (receiver, *others)), *rest = attempts
    method = None if _declines(name, receiver, *others) else classes.special(t, receiver, name)
    outcome = NotImplemented if method is None else t.call(method, *others)

    def unless_declined(option: Any) -> Any:
        return _first_answer(t, rest, otherwise) if option is NotImplemented else option

    may_decline = isinstance(outcome, v.Choice) and any(x is NotImplemented for x in outcome.options.values())
    return flow.split(t, outcome, unless_declined) if may_decline else unless_declined(outcome)


def _without_method(t: Tracer, name: str, args: tuple[Any, ...]) -> Any:
    if name == "ne" and any(isinstance(x, v.Object | tuple | enum.Enum) for x in args):
        return t.call(operator.xor, t.truth(t.call(operator.eq, *args)), True)
    if name in ("eq", "ne"):
        kinds = [*map(v.python_type, args)]
        if {str, bytes} & {*kinds} and any(issubclass(kind, np.number | np.bool_) for kind in kinds):
            return name == "ne" if BEFORE_2_3 else np.bool_(name == "ne")
        if any(isinstance(x, v.Text) for x in args) and not all(v.python_type(x) is str for x in args):
            return name == "ne"
        if any(isinstance(x, v.Text) or (isinstance(x, v.Array) and x.type.ref) for x in args):
            raise Unsupported("these two values cannot be compared in compiled code")
        has_identity = all(isinstance(x, v.Object | v.Function | v.Raised | v.Partial) for x in args)
        return t.call(operator.xor, _is(t, *args) if has_identity else args[0] is args[1], name == "ne")
    names, symbol = [repr(v.public_type(x).__name__) for x in args], _SYMBOLS[name]
    if len(args) == 1:
        t.throw(TypeError(f"bad operand type for {symbol}: {names[0]}"))
    if name in _MIRRORED:
        t.throw(TypeError(f"'{symbol}' not supported between instances of {' and '.join(names)}"))
    t.throw(TypeError(f"unsupported operand type(s) for {symbol}: {' and '.join(names)}"))


def _in_place(function: Callable[..., Any], t: Tracer, target: Any, value: Any) -> Any:
    if isinstance(target, v.Array) and target.type.ref:
        if function is operator.pow and _may_square(target, value):
            return t.call(_square_or_power, target, value, target)
        return t.call(_ufunc(function), target, value, out=target)
    attempts = [(f"__i{_name_of(function)}__", (target, value))] if isinstance(target, v.Object) else []
    return _first_answer(t, attempts, lambda: t.call(function, target, value))


def _for_each_type(handler: Callable[..., Any], function: Any, t: Tracer, *args: Any) -> Any:
    """Apply an operator to each option of a `Choice` among its operands, unless one conversion serves for all."""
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
    if any(v.is_long_integer(x) or classes.may_be_tensor(x) for x in choice.options.values()):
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


@table.primitive
def by_methods(t: Tracer, name: str, *args: Any) -> Any:
    """An operation that only the special methods of its operands can give."""
    if len(args) == 3:
        return _first_answer(t, [(f"__{name}__", args)], lambda: _without_method(t, name, args))
    return _through_methods(t, name, args)


@table.primitive
def is_surely(t: Tracer, a: Any, b: Any) -> bool:
    """Whether `a is b`, as far as is known now. Containers test that before `==`."""
    is_instance = (
        isinstance(a, v.Object)
        and isinstance(b, v.Object)
        and a.kind is b.kind
        and a.kind not in (list, dict)
    )
    return a is b or (is_instance and not is_stand_in(a.kind) and identity.are_one(t, a, b))


@table.intrinsic(operator.is_)
def _is(t: Tracer, a: Any, b: Any) -> Any:
    kinds = v.python_type(a), v.python_type(b)
    if a is b or kinds[0] is not kinds[1]:
        return a is b
    if kinds[0] is bool:
        return t.call(operator.eq, a, b)
    if isinstance(a, v.Object):
        return identity.are_one(t, a, b)
    if kinds[0] is np.ndarray and (same := _are_one_array(t, a, b)) is not None:
        return same
    if isinstance(a, v.Opaque):
        return a.target is b.target
    if isinstance(a, v.Function) and isinstance(b, v.Function) and a.key.source and b.key.source:
        is_same = t.inputs.origins[a].target is t.inputs.origins[b].target
        t.inputs.guard("same" if is_same else "distinct", a.key.source, b.key.source)
        return is_same
    if v.is_constant((a, b)) and (isinstance(a, enum.Enum) or not isinstance(a, table.IMMUTABLE)):
        return False
    raise Unsupported(
        f"compiled code cannot tell whether these two {v.public_type(a).__name__} objects are the same one",
        USE_OUTSIDE,
    )


def _are_one_array(t: Tracer, a: v.Array, b: v.Array) -> bool | None:
    """`None` if only the run could tell."""
    if a.value == b.value:
        return a.born == b.born
    made_by = producer(max(a, b, key=lambda array: array.born).value)
    op = None if made_by is None else definition(made_by)
    is_new = op is effects.new or (isinstance(op, views.View) and op is not views.relax)
    return False if is_new else t.inputs.are_same(a, b)


def _by_special_method(name: str, complaint: str, t: Tracer, receiver: Any, *args: Any) -> Any:
    is_plain = isinstance(receiver, (*table.IMMUTABLE, np.generic, enum.Flag)) and v.is_constant(
        (receiver, *args)
    )
    if is_plain and not (name == "__contains__" and classes.any_overrides(t, (receiver, *args), ["__eq__"])):
        return evaluate_now(t, getattr(operator, name, len), receiver, *args)
    if isinstance(receiver, type):  # A member of an enum, or a generic such as `list[int]`.
        if name == "__getitem__" and classes.defines(t, receiver, "__class_getitem__"):
            return t.call(t.call(getattr, receiver, "__class_getitem__"), *args)
        return evaluate_now(
            t, getattr(operator, name, len), receiver, *t.constant(args, "what is in the brackets")
        )
    if isinstance(receiver, v.Text):
        t.constant(receiver, "text that is read")
    method = classes.special(t, receiver, name)
    if method is None and name == "__contains__" and isinstance(receiver, v.Object | v.Iteration):
        return t.call(list.__contains__, receiver, *args)  # It searches any iterable.
    if method is None:
        t.throw(TypeError(complaint.format(v.public_type(receiver).__name__)))
    outcome = t.call(method, *args)
    if name == "__len__" and isinstance(method, v.Method) and isinstance(method.parts[0], v.Function):
        return t.call(_checked_length, outcome)
    return t.truth(outcome) if name == "__contains__" else outcome


def _checked_length(given: Any) -> int:
    if (length := operator.index(given)) < 0:
        raise ValueError("__len__() should return >= 0")
    return length


def _takes_choices(receiver: Any = None, *_: Any) -> bool:
    """An instance's method is inlined once for all the options of a key, and a tuple's items need not be split."""
    if isinstance(receiver, v.Object):
        return receiver.kind not in (list, dict)
    return isinstance(receiver, tuple)


for _builtin, _name, _complaint in (
    (operator.getitem, "__getitem__", "'{}' object is not subscriptable"),
    (operator.setitem, "__setitem__", "'{}' object does not support item assignment"),
    (operator.delitem, "__delitem__", "'{}' object doesn't support item deletion"),
    (operator.contains, "__contains__", "argument of type '{}' is not iterable"),
    (len, "__len__", "object of type '{}' has no len()"),
):
    table.intrinsic(_builtin, keeps_choices=_takes_choices)(
        functools.partial(_by_special_method, _name, _complaint)
    )
