"""Which NumPy is installed. Compiled code behaves as that one does."""

import numpy as np

BEFORE_2_2, BEFORE_2_3, BEFORE_2_4, BEFORE_2_5 = (
    np.lib.NumpyVersion(np.__version__) < f"2.{minor}.0" for minor in (2, 3, 4, 5)
)
