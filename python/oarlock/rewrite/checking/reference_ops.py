"""What each pure op computes, in NumPy. Rewrites are checked against this."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oarlock.frontend.composites.definitions import DEFINITIONS
from oarlock_dialect.ops import arrays, complex_numbers, python_numbers, routines, views
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.composites import Composite
from oarlock_dialect.schema import OPS, Op
from oarlock_dialect.spelling import constant_type
from oarlock_dialect.types import Number


def _indexed(x: np.ndarray, chosen: Mapping[int, Any]) -> Any:
    return x[tuple(chosen.get(axis, slice(None)) for axis in range(x.ndim))]


def _constant(value: np.ndarray, type: Any) -> Any:
    contents = arrays.constant.contents(value, type)
    return contents.item() if isinstance(type, Number) else contents


def _from_parts(real: Any, imaginary: Any) -> np.ndarray:
    dtype = np.result_type(np.complex64, np.asarray(real).dtype, np.asarray(imaginary).dtype)
    joined = np.empty(np.broadcast_shapes(np.shape(real), np.shape(imaginary)), dtype)
    joined.real, joined.imag = real, imaginary
    return joined


def _special(op: Any, function: Callable[[np.ndarray], np.ndarray]) -> Callable[[Any], np.ndarray]:
    """A function of SciPy's, which need not be installed."""
    return lambda x: np.asarray(function(np.asarray(x, float)), op.infer(constant_type(x)).dtype)


def _eigh(a: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(a)
    return np.vstack([vectors.T, values])


_REFERENCES: dict[Op, Callable[..., Any]] = {
    arrays.constant: _constant,
    arrays.iota: lambda shape: np.arange(shape[0]),
    arrays.dim: lambda x, axis: x.shape[axis],
    arrays.ordered_like: lambda x, model: x,
    arrays.matmul: np.matmul,
    arrays.concat: lambda *parts, axis: np.concatenate(parts, axis),
    arrays.take: np.take,
    arrays.take_clipped: lambda x, indices, axis: np.take(x, indices, axis, mode="clip"),
    OPS["binary_exponent"]: lambda x: np.frexp(x)[1],
    routines.eigvalsh: np.linalg.eigvalsh,
    ew.cast: lambda x, dtype: (
        x.astype(dtype) if isinstance(x, np.ndarray | np.generic) else np.array(x, dtype)
    ),
    ew.where: np.where,
    OPS["erf"]: _special(OPS["erf"], np.vectorize(math.erf, otypes=[float])),
    OPS["expit"]: _special(OPS["expit"], lambda x: 1 / (1 + np.exp(-x))),
    complex_numbers.real: np.real,
    complex_numbers.imag: np.imag,
    complex_numbers.complex_: _from_parts,
    python_numbers.item: lambda x: x.item(),
    routines.sort: lambda x, stable: np.sort(x),
    routines.argsort: lambda x, stable: np.argsort(x, stable=True),
    routines.solve: np.linalg.solve,
    routines.cholesky: lambda a: np.linalg.cholesky(a) + np.triu(a, 1),
    routines.eigh: _eigh,
    views.transpose: np.transpose,
    views.expand_dims: lambda x, axes: np.expand_dims(x, axes),
    views.slice_: lambda x, axes, starts, ends, steps: _indexed(
        x, dict(zip(axes, map(slice, starts, ends, steps), strict=True))
    ),
    views.pick: lambda x, axes, indices: _indexed(x, dict(zip(axes, indices, strict=True))),
    views.reshape: lambda x, shape: np.reshape(x, shape),
    views.broadcast_to: np.broadcast_to,
    views.windows: lambda x, axis, sizes: sliding_window_view(x, sizes[0], axis),
    views.diagonal: lambda x: np.diagonal(x, 0, -2, -1),
    views.component: lambda x, part: (x.real, x.imag)[part],
    views.bitcast: lambda x, dtype: np.array(x, order="C").view(dtype)[()],
    views.relax: lambda x, axes: x,
}


def has_reference(op: Op) -> bool:
    is_family = isinstance(op, arrays.Reduction | python_numbers.PythonArithmetic | Composite)
    return is_family or op in _REFERENCES or getattr(op, "like", None) is not None


def compute(op: Op, operands: Sequence[Any], attributes: Mapping[str, Any]) -> Any:
    """Tensors are arrays or NumPy scalars, and numbers are Python's."""
    if op in _REFERENCES:
        return _REFERENCES[op](*operands, **attributes)
    if isinstance(op, ew.Elementwise):
        assert op.like is not None
        return op.like(*operands)
    if isinstance(op, arrays.Reduction):
        assert op.combine.like is not None
        (x,) = operands
        return op.combine.like.reduce(x, attributes["axes"], keepdims=bool(attributes["keepdims"]))
    if isinstance(op, python_numbers.PythonArithmetic):
        return op.function(*operands)
    assert isinstance(op, Composite)
    definition = DEFINITIONS[op]
    return definition.function(**definition.arguments(operands, np.shape(operands[0]), attributes))
