"""Taking complex numbers apart, and putting them together."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.intrinsics.conversions import python_number
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import intrinsic
from oarlock.frontend.objects import operands
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import complex_numbers, views

ndarray: Any = np.ndarray


def _read_only_zeros(x: Any) -> Any:
    return np.broadcast_to(np.zeros_like(x), x.shape)


def _part(t: Tracer, value: Any, part: int) -> Any:
    x = operands.array(t, value)
    if x.dtype.kind == "c":
        taken = operands.derived(t.emit(views.component, x.value, part=part), [x])
    elif part and x.type.ref:
        taken = operands.derived(t.call(_read_only_zeros, x).value, [x])
    else:
        taken = operands.array(t, x.dtype.type(0)) if part else x
    return python_number(t, taken) if operands.is_number(value) else taken


@intrinsic(np.real, ndarray.real, complex.real, float.real, int.real)
def _real(t: Tracer, val: Any) -> Any:
    return _part(t, val, 0)


@intrinsic(np.imag, ndarray.imag, complex.imag, float.imag, int.imag)
def _imaginary(t: Tracer, val: Any) -> Any:
    return _part(t, val, 1)


@intrinsic(ndarray.conj, ndarray.conjugate, complex.conjugate, float.conjugate)
def _conjugate(t: Tracer, value: Any) -> Any:
    x = operands.array(t, value)
    result = t.call(np.conjugate, x) if x.dtype.kind == "c" else x
    return python_number(t, result) if operands.is_number(value) else result


@intrinsic(complex)
def _complex(t: Tracer, real: Any = 0, imag: Any = None) -> v.Number:
    if imag is None:
        return python_number(t, operands.array(t, t.call(np.complex128, real)))
    if any(operands.array(t, part).dtype.kind == "c" for part in (real, imag)):
        return t.call(_from_complex_parts, real, imag)
    parts = (operands.tensor(t, t.call(float, part)) for part in (real, imag))
    return python_number(t, v.Array(t.emit(complex_numbers.complex_, *parts)))


def _from_complex_parts(real: Any, imag: Any) -> complex:
    """`real + imag * 1j`, without the products that would make NaN of an infinity."""
    a, b = complex(real), complex(imag)
    return complex(a.real - b.imag, b.real + a.imag if np.iscomplexobj(real) else b.real)
