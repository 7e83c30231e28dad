"""Python's operators on times and records."""

from __future__ import annotations

import functools
import operator
from typing import Any

from oarlock.frontend.evaluation.calls import evaluate_now
from oarlock.frontend.intrinsics.operators import ufunc_of
from oarlock.frontend.intrinsics.special_methods import through_methods
from oarlock.frontend.library.encoded.ufuncs import are_equal
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.model.table import Entry
from oarlock.frontend.objects import operands
from oarlock.frontend.objects.overrides import OVERRIDES
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops.python_numbers import PYTHON_OPERATORS
from oarlock_dialect.schema import Unsupported


def _apply(function: Any, t: Tracer, *args: Any) -> Any:
    if v.is_constant(args):
        return evaluate_now(t, function, *args)
    if function is operator.mod and v.python_type(args[0]) is str:
        return through_methods(t, "mod", args)
    is_equality = function in (operator.eq, operator.ne)
    if is_equality and any(type(x) is v.Encoded and x.key.tail for x in args):
        return t.call(operator.xor, t.call(are_equal, *args), function is operator.ne)
    for x in args:
        if (
            x is None and not is_equality
        ):  # Often only the path on which `first = None` has met an empty loop.
            t.throw(TypeError(f"unsupported operand type for {function.__name__}: 'NoneType'"))
        is_sequence = v.python_type(x) in (list, tuple, range) and function is not operator.mul
        if not (type(x) is v.Encoded or operands.is_numpy(x) or operands.is_number(x) or is_sequence):
            raise Unsupported(
                f"times and records cannot meet a {v.public_type(x).__name__} in compiled code",
                "convert it with `np.datetime64` or `np.timedelta64`" if is_equality else USE_OUTSIDE,
            )
    return t.call(ufunc_of(function), *args)


for _function in (*PYTHON_OPERATORS, operator.matmul):
    OVERRIDES[_function] = Entry(functools.partial(_apply, _function), is_intrinsic=True)
