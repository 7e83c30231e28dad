"""Ufuncs that run through their own inner loops, and NumPy's assertions."""

import numpy as np
import scipy.special
from golden_programs import golden


@golden((np.linspace(0.5, 4, 5),))
def inner_loops(x):
    return scipy.special.jv(2, x), scipy.special.sici(x), scipy.special.airy(x[0])


@golden((np.ones(2),), (np.arange(2.0),))
def assertions(x):
    try:
        np.testing.assert_allclose(x, 1.0, err_msg="drift")
    except AssertionError as error:
        print(error)
