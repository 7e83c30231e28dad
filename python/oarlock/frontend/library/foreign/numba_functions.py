"""Calls of Numba's `jit` and `vectorize` functions, which compile the Python function under Numba's rules."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.frontend.control import flow
from oarlock.frontend.evaluation.calls import evaluate_now
from oarlock.frontend.library.arrays.mapping import mapped
from oarlock.frontend.library.core.ufunc_arguments import promoted_as
from oarlock.frontend.library.foreign import numba_rules
from oarlock.frontend.library.foreign.numba_rules import converted, dtype_for, dtype_of
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import CALL_OUTSIDE
from oarlock.frontend.model.table import handles, implements, primitive
from oarlock.frontend.objects import operands
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.signatures import Source
from oarlock_dialect.schema import Unsupported


@implements("numba.prange")
def _parallel_range(*bounds: Any) -> range:
    return range(*bounds)


@implements("numba.literally", "numba.literal_unroll")
def _itself(value: Any, /) -> Any:
    return value


@handles("call", "numba.core.types.abstract.Number", "numba.core.types.scalars.Boolean")
def _cast(t: Tracer, numba_type: v.Opaque, value: Any, /) -> Any:
    kind = numba_rules.as_numpys_type(t, numba_type)
    return t.call(bool if kind is np.bool_ else kind, value)


def _python_function(t: Tracer, wrapper: v.Opaque, dispatcher: Any, error_model: str | None) -> v.Function:
    """What `wrapper` compiles."""
    t.outside.guard("identical", wrapper.source, wrapper.target)
    options = dispatcher.targetoptions
    if dispatcher.locals or options.get("forceobj"):
        option = "locals" if dispatcher.locals else "forceobj"
        raise Unsupported(f"Numba's option `{option}` is not supported", CALL_OUTSIDE)
    function = t.inputs.load(Source.root(dispatcher).attribute("py_func"), dispatcher.py_func)
    if not isinstance(function, v.Function):
        raise Unsupported(f"`{wrapper.source}` is not made from a function of yours", CALL_OUTSIDE)
    return numba_rules.under_rules(t, function, options.get("error_model", error_model))


@handles("call", "numba.core.registry.CPUDispatcher", keeps_choices=True)
def _call_jitted(t: Tracer, wrapper: v.Opaque, /, *args: Any, **kwargs: Any) -> Any:
    dispatcher, began = wrapper.target, v.tick()
    function = _python_function(t, wrapper, dispatcher, None)
    if dispatcher._can_compile:
        result = numba_rules.unified_result(t, t.call(function, *args, **kwargs))
    else:
        signature = _declared_signature(dispatcher, args, kwargs)
        given = [_as_declared(t, *pair) for pair in zip(args, signature.args, strict=True)]
        result = _as_declared(t, t.call(function, *given), signature.return_type)
    return result if t.frame.rules else _boxed(t, result, began)


def _declared_signature(dispatcher: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    signature = None
    if not kwargs and not any(dtype_of(x) is None for x in args):
        signature = numba_rules.typing_context().resolve_overload(
            dispatcher.py_func, dispatcher.nopython_signatures, tuple(map(numba_rules.type_for, args)), {}
        )
    if signature is None:
        raise Unsupported(
            f"no signature of `{dispatcher.__name__}` is known to fit these arguments",
            "pass numbers and arrays, by position",
        )
    return signature


def _as_declared(t: Tracer, value: Any, declared: Any) -> Any:
    types = sys.modules["numba"].types
    if isinstance(value, v.Choice):
        return flow.split(t, value, lambda option: _as_declared(t, option, declared))
    if isinstance(declared, types.BaseTuple) and isinstance(value, tuple):
        return v.with_parts(value, [_as_declared(t, *pair) for pair in zip(value, declared, strict=True)])
    if isinstance(declared, types.Number | types.Boolean):
        dtype = dtype_for(declared)
        return value if operands.is_number(value) and dtype_of(value) == dtype else converted(t, value, dtype)
    return None if declared == types.none else value


def _boxed(t: Tracer, result: Any, began: int) -> Any:
    """Numba hands Python numbers to the interpreter, where NumPy would give its own scalars."""
    if isinstance(result, v.Choice):
        return flow.split(t, result, lambda option: _boxed(t, option, began))
    if isinstance(result, tuple):
        return v.with_parts(result, [_boxed(t, part, began) for part in result])
    if isinstance(result, v.Object) and result.born > began and issubclass(v.public_type(result), dict):
        raise Unsupported(
            "a dict that Numba makes is a `numba.typed.Dict`, which is not supported", CALL_OUTSIDE
        )
    if isinstance(result, v.Object) and result.born > began and result.kind is list:
        return t.call(_boxed_items, result, began)
    if type(result) in v.ENCODED_TYPES:
        if v.encoded(result).key.kind == "scalar" and v.encoded(result).key.tail:
            raise Unsupported("a record that a function of Numba's returns is not supported", CALL_OUTSIDE)
        return result
    return (
        t.call(t.call(getattr, result, "item")) if issubclass(v.python_type(result), np.generic) else result
    )


_boxed_item = primitive(_boxed)


def _boxed_items(items: list[Any], began: int) -> list[Any]:
    return [_boxed_item(item, began) for item in items]


@handles("call", "numba.np.ufunc.dufunc.DUFunc")
def _call_vectorized(t: Tracer, wrapper: v.Opaque, /, *args: Any) -> Any:
    ufunc = wrapper.target.ufunc
    function = _python_function(t, wrapper, wrapper.target._dispatcher, "numpy")
    if len(args) != ufunc.nin:
        raise Unsupported(
            f"`{ufunc.__name__}` must be given its {ufunc.nin} operands, and no `out`", CALL_OUTSIDE
        )
    arrays = [operands.array(t, x) for x in args]
    given = promoted_as([t.ssa(x) for x in arrays] if t.frame.rules else [operands.weak(t, x) for x in args])
    try:
        *dtypes, result = ufunc.resolve_dtypes((*given, None))
    except TypeError:
        if wrapper.target._frozen:
            evaluate_now(t, ufunc.resolve_dtypes, (*given, None))
        dtypes = [x.dtype for x in arrays]
        result = _result_dtype(t, function, dtypes)
    arrays = [converted(t, *pair) for pair in zip(arrays, dtypes, strict=True)]
    return t.call(_each_element, function, tuple(arrays), result)


def _result_dtype(t: Tracer, function: v.Function, dtypes: Sequence[np.dtype]) -> np.dtype:
    """It is traced on a path that never runs, since there may be no element to try."""
    found: list[np.dtype | None] = []

    def attempt() -> None:
        found.append(dtype_of(t.call(function, *(v.Array(t.ssa(x.type(1))) for x in dtypes))))

    flow.when(t, v.Number(t.ssa(False)), attempt)
    if not found or found[0] is None:
        raise Unsupported(f"`{function.key.name}` must return one number", CALL_OUTSIDE)
    return found[0]


_converted = primitive(converted)


def _each_element(function: Any, arrays: tuple[Any, ...], dtype: np.dtype) -> Any:
    return mapped(lambda *elements: (_converted(function(*elements), dtype),), arrays, (dtype,))[0][()]
