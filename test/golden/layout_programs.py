"""Golden programs for bit casts, strides and flags."""

import numpy as np
from golden_programs import golden, ramp


@golden((ramp(6),))
def layouts(x):
    pairs = np.lib.stride_tricks.as_strided(x, (len(x) - 1, 2), x.strides * 2)
    return pairs * 2, x.view(np.uint64) >> 52, x.view(np.uint16)[3::4] + 1, x.flags.writeable
