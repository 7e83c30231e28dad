"""Calls of any ufunc that has no op of its own, such as SciPy's. Its own inner loop does the work."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.evaluation.calls import evaluate_now
from oarlock.frontend.library.common import as_mask
from oarlock.frontend.library.core import ufunc_methods
from oarlock.frontend.library.core.ufunc_arguments import (
    deliver,
    promoted_as,
    require_casts,
    require_count,
    without_huge_ints,
)
from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import CALL_OUTSIDE, name_of
from oarlock.frontend.objects import operands
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.linking import ufuncs
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops import foreign
from oarlock_dialect.schema import Unsupported, supported

table.implements(np.ufunc.outer)(ufunc_methods.outer)


@table.intrinsic(np.ufunc.__call__)
def call(
    t: Tracer,
    ufunc: np.ufunc,
    /,
    *args: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    if ufunc.signature is not None or ufunc.nout not in foreign.UFUNCS or not ufuncs.name_of(ufunc):
        raise Unsupported(f"{name_of(ufunc)} is not supported yet", CALL_OUTSIDE)
    require_count(t, ufunc.__name__, len(args), ufunc.nin, ufunc.nargs if out is None else ufunc.nin)
    args, outs = args[: ufunc.nin], _outputs(t, ufunc, args[ufunc.nin :], out)
    if any(x is None for x in args):
        raise Unsupported(f"{name_of(ufunc)} does not support `None`", CALL_OUTSIDE)
    values = [operands.weak(t, x) for x in without_huge_ints(args)]
    dtypes = _resolved(t, ufunc, values, dtype)
    given, made = dtypes[: ufunc.nin], dtypes[ufunc.nin :]
    if ufuncs.position_of(ufunc, loop := ufuncs.loop_name(given, made)) is None:
        raise Unsupported(f"{name_of(ufunc)} has no inner loop for {loop} that can be called", CALL_OUTSIDE)
    require_casts(t, ufunc.__name__, values, given, casting)
    converted = tuple(v.Array(t.emit(ew.cast, x, dtype=to)) for x, to in zip(values, given, strict=True))
    if where is True:
        results = t.call(_run_loop, ufunc, loop, converted)
    else:
        results = t.call(_run_loop_where, ufunc, loop, converted, where := t.call(as_mask, where))
    delivered = tuple(
        deliver(t, ufunc.__name__, operands.tensor(t, result), args, target, where, casting)
        for result, target in zip(results, outs, strict=True)
    )
    return delivered if delivered[1:] else delivered[0]


def _outputs(t: Tracer, ufunc: np.ufunc, positional: Sequence[Any], out: Any) -> tuple[Any, ...]:
    """An array or `None` for each result."""
    if out is None:
        return *positional, *[None] * (ufunc.nout - len(positional))
    if not isinstance(out, tuple) and ufunc.nout > 1:
        t.throw(TypeError("'out' must be a tuple of arrays"))
    if isinstance(out, tuple) and len(out) != ufunc.nout:
        t.throw(ValueError("The 'out' tuple must have exactly one entry per ufunc output"))
    return out if isinstance(out, tuple) else (out,)


def _resolved(t: Tracer, ufunc: np.ufunc, values: Sequence[ir.Value], dtype: Any) -> list[np.dtype]:
    """The dtypes of the loop that NumPy picks, whatever the casts."""
    wanted = None if dtype is None else operands.known_dtype(t, dtype)
    signature = (None,) * ufunc.nin + (wanted,) * ufunc.nout
    dtypes = (*promoted_as(values), *[None] * ufunc.nout)
    return [
        *map(supported, evaluate_now(t, ufunc.resolve_dtypes, dtypes, signature=signature, casting="unsafe"))
    ]


@table.primitive
def _run_loop(t: Tracer, ufunc: np.ufunc, loop: str, given: tuple[v.Array, ...]) -> tuple[v.Array, ...]:
    name = str(ufuncs.name_of(ufunc))
    # The program knows only that the loop has raised some `Exception`, which no narrower handler could sort.
    for handler in (x for x in t.path.handlers if not issubclass(Exception, x)):
        if any(issubclass(handler, x) or issubclass(x, handler) for x in _errors_of(name)):
            raise Unsupported(
                f"compiled code cannot tell a `{handler.__name__}` among the errors of {name_of(ufunc)}",
                "catch `Exception`, or call it outside the `try`",
            )
    tensors = (operands.tensor(t, x) for x in given)
    results = t.emit(foreign.UFUNCS[ufunc.nout], *tensors, ufunc=name, loop=loop)
    return tuple(map(v.Array, results if isinstance(results, tuple) else [results]))


def _errors_of(name: str) -> tuple[type[BaseException], ...]:
    """A warning is an exception under `warnings.simplefilter("error")`."""
    if not name.startswith("scipy.special."):
        return (Exception,)
    return Warning, OverflowError, sys.modules["scipy.special"].SpecialFunctionError


def _run_loop_where(ufunc: np.ufunc, loop: str, given: tuple[Any, ...], where: Any) -> tuple[Any, ...]:
    """The loop must not see an element that is left out, which it might object to."""
    mask, *stretched = np.broadcast_arrays(where, *given)
    chosen = np.flatnonzero(mask)
    results = []
    for part in _run_loop(ufunc, loop, tuple([x.reshape(-1)[chosen] for x in stretched])):
        whole = np.zeros(mask.size, part.dtype)
        whole[chosen] = part
        results.append(whole.reshape(mask.shape))
    return tuple(results)
