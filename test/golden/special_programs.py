"""Ufuncs that run through their own inner loops."""

import numpy as np
import scipy.special
from golden_programs import golden


@golden((np.linspace(0.5, 4, 5),))
def inner_loops(x):
    return scipy.special.jv(2, x), scipy.special.sici(x), scipy.special.airy(x[0])
