"""Functions of `scipy.special`."""

from __future__ import annotations

import numpy as np

from oarlock_dialect.lanes import Lanes, fma, lesser
from oarlock_dialect.ops.approximation import Polynomial, copysign
from oarlock_dialect.ops.elementwise import Elementwise, Operand
from oarlock_dialect.ops.math_functions.exponentials import exp, rough_expm1
from oarlock_dialect.schema import Unsupported, register

# log(erfc(x)) / x + 1, from 0 to where erf rounds to 1: 4 in float32, and 6 in float64.
_LOG_ERFC_TAIL = Polynomial(
    float32=(
        -0.12837921,
        -0.63661623,
        -0.1028173,
        0.01933267,
        -0.00022471473,
        -0.0012354163,
        0.00037426603,
        -3.96489e-05,
    ),
    float64=(
        -0.1283791670955125,
        -0.6366197723676108,
        -0.10277260330007645,
        0.019128446963172126,
        0.00020919523243842175,
        -0.0016962105725230757,
        0.0005901471458372225,
        -2.5956724462187828e-05,
        -6.428543066259986e-05,
        2.9313774195995715e-05,
        -2.78056909611775e-06,
        -3.58274459439746e-06,
        2.446145161322854e-06,
        -8.651783181029805e-07,
        1.8035162308558522e-07,
        -1.1030982463358474e-08,
        -6.9069740027902095e-09,
        2.9325202173324135e-09,
        -6.39402640945529e-10,
        8.977060160293185e-11,
        -8.186154021088688e-12,
        4.448876816139806e-13,
        -1.0994404419872843e-14,
    ),
)


class Special(Elementwise):
    """A function of `scipy.special`: float32 stays float32, and all else is computed in float64."""

    def loop(self, *operands: Operand) -> tuple[np.dtype, ...]:
        if operands[0].dtype.kind == "c":
            raise Unsupported(f"`{self.name}` of complex numbers is not supported")
        dtype = np.dtype(np.float32 if operands[0].dtype == np.float32 else np.float64)
        return dtype, dtype


def _erf(x: Lanes) -> Lanes:
    # -expm1(log(erfc(x))) is accurate near both 0 and 1, so one polynomial serves the whole range.
    magnitude = lesser(4 if x.bits == 32 else 6, abs(x))
    return copysign(rough_expm1(fma(_LOG_ERFC_TAIL(magnitude), magnitude, -magnitude)), x)


register(Special("erf", _erf, None, "scipy.special.erf"))
register(Special("expit", lambda x: 1 / (exp(-x) + 1), None, "scipy.special.expit"))
