"""`np.vectorize`, which applies a Python function to each element."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.library.common import is_array, is_scalar, joint_shape, ordered_like
from oarlock.frontend.library.primitives import known, refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import unusable
from oarlock.frontend.model.table import handles, implements, primitive
from oarlock.frontend.state.tracer import Tracer


@primitive
def _changes_so_far(t: Tracer) -> tuple[int, int]:
    return t.lasting_changes, t.outside.version


def _require_c_order(arrays: tuple[Any, ...]) -> None:
    """NumPy takes the elements in their order in memory, which a function with effects could show."""
    for x in arrays:
        for later in range(x.ndim):
            for axis in range(later):
                if min(x.shape[axis], x.shape[later]) > 1 and abs(x.strides[axis]) < abs(x.strides[later]):
                    raise NotImplementedError(
                        "a vectorized function that has effects needs arrays in C order"
                    )


def mapped(function: Any, arrays: tuple[Any, ...], dtypes: tuple[Any, ...]) -> tuple[Any, ...]:
    """An array for each of the results that `function` gives, as a tuple, for the broadcast elements."""
    shape: tuple[int, ...] = ()
    for x in arrays:
        shape = joint_shape(shape, x.shape)
    lines = [np.broadcast_to(x, shape).reshape(-1) if x.ndim else x for x in arrays]
    results = [np.empty(math.prod(shape), dtype) for dtype in dtypes]
    for position in range(math.prod(shape)):
        before = _changes_so_far()
        values = function(*[x[position] if x.ndim else x[()] for x in lines])
        if len(shape) > 1 and _changes_so_far() != before and position == 0:
            _require_c_order(arrays)
        for result, value in zip(results, values, strict=True):
            result[position] = value
    results = [result.reshape(shape) for result in results]
    for x in arrays:
        results = [ordered_like(result, x) for result in results]
    return tuple(results)


@implements(np.vectorize)
def _vectorize(
    pyfunc: Any,
    otypes: Any = None,
    doc: Any = None,
    excluded: Any = None,
    cache: Any = False,
    signature: Any = None,
) -> Any:
    if cache or signature is not None:
        refuse("`np.vectorize` does not support `cache=` or `signature=`")
    dtypes = None if otypes is None else tuple([np.dtype(x) for x in known(otypes, "`otypes`")])

    def vectorized(*args: Any, **kwargs: Any) -> Any:
        given: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
        keys = tuple([key for key in given if excluded is None or known(key not in excluded, "`excluded`")])

        def function(*elements: Any) -> Any:
            filled = {**given, **dict(zip(keys, elements, strict=True))}
            return pyfunc(*[filled[k] for k in range(len(args))], **{name: filled[name] for name in kwargs})

        return _applied(function, tuple([given[key] for key in keys]), dtypes) if keys else function()

    return vectorized


@handles("call", "numpy.vectorize", keeps_choices=True)
def _call_outside_one(t: Tracer, made: v.Opaque, /, *args: Any, **kwargs: Any) -> Any:
    if type(made.target) is not np.vectorize or not callable(made.target.pyfunc):
        raise unusable(made.source, made.target)
    parts = {name: made.attribute(name) for name in ("pyfunc", "otypes", "excluded", "cache", "signature")}
    # A set or a list might be left in place, where its items would not be constants.
    parts["excluded"] = parts["excluded"].result_of(frozenset)
    if type(made.target.otypes) is list:
        parts["otypes"] = parts["otypes"].result_of(tuple)
    options = {name: t.inputs.resolved(part) for name, part in parts.items()}
    return t.call(t.call(np.vectorize, **options), *args, **kwargs)


def _as_array(given: Any) -> Any:
    x = np.asarray(given)
    if not is_array(given):
        _require_one_type(given, type(x.dtype.type(0).item()))
    return x


def _require_one_type(given: Any, kind: type) -> None:
    """The function would get each item of a list as it is, and not as an element of one array."""
    if not (is_scalar(given) or is_array(given)):
        for item in given:
            if is_scalar(item) and type(item) is not kind:
                refuse("`np.vectorize` needs an array, or a list of Python numbers of one type")
            _require_one_type(item, kind)


def _applied(function: Any, given: tuple[Any, ...], dtypes: Any) -> Any:
    arrays = tuple([_as_array(x) for x in given])

    def on_objects(*elements: Any) -> Any:
        """An array's elements become Python numbers, but a NumPy scalar stays what it is."""
        pairs = zip(given, elements, strict=True)
        return function(*[x if isinstance(whole, np.generic) else x.item() for whole, x in pairs])

    if dtypes is None:
        for x in arrays:
            if x.size == 0:
                raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
        # NumPy makes this extra call, on its own scalars, to learn the dtypes.
        first = function(*[x[(0,) * x.ndim] for x in arrays])
        dtypes = tuple([np.asarray(x).dtype for x in (first if isinstance(first, tuple) else (first,))])
    return _for_each_option(_collected, on_objects, arrays, dtypes)


@primitive
def _for_each_option(t: Tracer, function: Any, *args: Any) -> Any:
    """Like any primitive, it is traced once for each option of an argument that has several."""
    return t.call(function, *args)


def _collected(function: Any, arrays: tuple[Any, ...], dtypes: tuple[Any, ...]) -> Any:
    if len(dtypes) > 1:
        return mapped(function, arrays, dtypes)
    return mapped(lambda *elements: (function(*elements),), arrays, dtypes)[0]
