"""Runs elementwise functions on eager tensors as compiled kernels, so that both round alike."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.errors import CompileError

Kernel = Callable[..., np.ndarray]
Types = tuple[Any, ...]

_NUMBERS = (bool, int, float, complex)
_EXACT = """add subtract negative positive conjugate fabs copysign floor ceil trunc rint nextafter spacing ldexp
    floor_divide remainder fmod heaviside"""
_EXACT_FOR_REALS = "multiply divide square reciprocal absolute sqrt sign"
_EXACT_BY_KIND = {"c": set(_EXACT.split()), "f": {*_EXACT.split(), *_EXACT_FOR_REALS.split()}}
"""IEEE 754 fixes the results of these, so NumPy's bits are compiled code's."""

_SMALL_EXPONENTS = frozenset(halves / 2 for halves in range(-8, 9))


def run(formula: Callable[..., Any], operands: Sequence[Any]) -> np.ndarray:
    """`formula` of arrays and numbers."""
    return _kernel(formula, _types_of(operands))(*operands)


def for_ufunc(ufunc: np.ufunc, operands: Sequence[Any]) -> Kernel | None:
    """What to call in place of `ufunc`, or `None` where compiled code could not differ from NumPy."""
    if ufunc.__name__ in _EXACT_BY_KIND["c"]:
        return None
    is_small = ufunc is np.power and np.isscalar(operands[1]) and operands[1] in _SMALL_EXPONENTS
    return _kernel_for_ufunc(ufunc, _types_of(operands), operands[1] if is_small else None)


def _types_of(operands: Sequence[Any]) -> Types:
    """Python numbers keep their own types, which are weak in promotion."""
    return tuple([type(x) if type(x) in _NUMBERS else np.asarray(x).dtype for x in operands])


def _at_any_shape(kernel: Kernel, *operands: Any) -> np.ndarray:
    if len(operands) == 1:
        return kernel(operands[0].ravel()).reshape(operands[0].shape)
    arrays = {k: np.asarray(x) for k, x in enumerate(operands) if type(x) not in _NUMBERS}
    shapes = {array.shape for array in arrays.values()}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    flat = list(operands)
    for k, array in arrays.items():
        flat[k] = (array if array.shape == shape else np.broadcast_to(array, shape)).ravel()
    return kernel(*flat).reshape(shape)


def _may_round_differently(ufunc: np.ufunc, types: Types) -> bool:
    try:
        given = (np.dtype(bool) if kind is bool else kind for kind in types)
        loop = ufunc.resolve_dtypes((*given, *(None,) * ufunc.nout))
    except TypeError:  # Calling the ufunc will say why.
        return False
    is_elementwise = ufunc.signature is None and ufunc.nout == 1 and ufunc.nin <= 3
    is_plain = all(np.dtype(kind).isnative and np.dtype(kind).char not in "gG" for kind in types)
    on_floats = loop[0].kind in "fc" and loop[-1].kind in "fc"
    return is_elementwise and is_plain and on_floats and ufunc.__name__ not in _EXACT_BY_KIND[loop[0].kind]


@functools.cache
def _kernel_for_ufunc(ufunc: np.ufunc, types: Types, exponent: float | None) -> Kernel | None:
    """Compiled code turns a small constant `exponent` into products or a root, so it is a constant here too."""
    if not _may_round_differently(ufunc, types):
        return None

    def constant_power(base: Any, _: Any) -> Any:
        return np.power(base, exponent)

    try:
        kernel = _kernel(ufunc if exponent is None else constant_power, types)
        kernel(*(np.ones(1, kind) if isinstance(kind, np.dtype) else kind(1) for kind in types))
    except CompileError:  # Then there is no compiled result to agree with.
        return None
    return kernel


@functools.cache
def _kernel(formula: Callable[..., Any], types: Types) -> Kernel:
    """It is compiled for vectors of any length, and its operands are flattened."""
    from oarlock.jit import to_static
    from oarlock.static import InputSpec

    def unary(x: Any) -> Any:
        return formula(x)

    def binary(x: Any, y: Any) -> Any:
        return formula(x, y)

    def ternary(x: Any, y: Any, z: Any) -> Any:
        return formula(x, y, z)

    with_named_parameters: Any = (unary, binary, ternary)[len(types) - 1]
    specs = [
        InputSpec([None], kind) if isinstance(kind, np.dtype) else None if kind is complex else kind
        for kind in types
    ]
    return functools.partial(_at_any_shape, to_static(with_named_parameters, specs))
