"""Gives `Tensor` PaddlePaddle's methods. Where `ndarray` has the name too, NumPy's meaning stays."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.tensor import arithmetic, creation, manipulation, reductions
from oarlock.tensor.core import Tensor, eager_only, erf

_NOT_METHODS = ("add_n", "einsum", "concat", "stack")


def _with_keepdim(reduction: Callable[..., Any]) -> Callable[..., Any]:
    def method(x: Any, axis: Any = None, *args: Any, keepdim: bool = False, **kwargs: Any) -> Any:
        axis = tuple(axis) if isinstance(axis, list) else axis
        return reduction(x, axis, *args, **({"keepdims": True} if keepdim else {}), **kwargs)

    return method


def _flatten(x: Any, start_axis: Any = 0, stop_axis: int = -1) -> Any:
    """A copy, as `ndarray.flatten` gives."""
    return manipulation.flatten(x.copy(), start_axis, stop_axis)


def _set_value(x: Any, value: Any) -> None:
    """Overwrite the elements, in the tensor's own dtype."""
    if np.shape(value) != x.shape:
        raise ValueError(f"a value of shape {np.shape(value)} cannot be set in a tensor of shape {x.shape}")
    x[...] = value


def _dim(x: Any) -> int:
    return x.ndim


def _host_only(attribute: str) -> property:
    cause = f"a tensor's `{attribute}` cannot be read in compiled code"

    def read(x: Any) -> None:
        eager_only(cause, "read it outside the compiled function")

    return property(read)


def _methods() -> dict[str, Any]:
    functions = {
        name: function
        for module in (arithmetic, manipulation, reductions)
        for name, function in vars(module).items()
        if inspect.isfunction(function) and function.__module__ == module.__name__
        if not (name.startswith("_") or name in _NOT_METHODS or hasattr(np.ndarray, name))
    }
    reducing = ("sum", "prod", "mean", "max", "min", "all", "any", "var", "std", "argmax", "argmin")
    return {
        **functions,
        **{name: _with_keepdim(getattr(np, name)) for name in reducing},
        "clone": creation.clone,
        "dim": _dim,
        "erf": erf,
        "flatten": _flatten,
        "set_value": _set_value,
    }


for _name, _method in _methods().items():
    setattr(Tensor, _name, _method)
    Tensor.COMPILED_MEMBERS[_name] = _method
Tensor.COMPILED_MEMBERS |= {name: _host_only(name) for name in ("name", "lod", "is_parameter")}
