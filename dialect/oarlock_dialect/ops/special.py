"""Functions of `scipy.special`."""

from __future__ import annotations

import numpy as np

from oarlock_dialect.lanes import instruction
from oarlock_dialect.ops.elementwise import Elementwise, Operand
from oarlock_dialect.schema import register


class Special(Elementwise):
    """A function of `scipy.special`: float32 stays float32, and all else is computed in float64."""

    def loop(self, *operands: Operand) -> tuple[np.dtype, ...]:
        dtype = np.dtype(np.float32 if operands[0].dtype == np.float32 else np.float64)
        return dtype, dtype


register(Special("erf", lambda x: instruction("math.erf", x), None, "scipy.special.erf"))
