"""`__array__`, whose result may or may not be copied."""

import numpy as np
import pytest

from oracle import check


class Honouring:
    def __init__(self, data):
        self.data = data

    def __array__(self, dtype=None, copy=None):
        return np.array(self.data, dtype, copy=copy)


class Ignoring(Honouring):
    def __array__(self, dtype=None, copy=None):
        return self.data


class Older(Honouring):
    def __array__(self, dtype=None):
        return self.data


class Wrong(Honouring):
    def __array__(self, dtype=None, copy=None):
        return [1.0]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", [Honouring, Ignoring, Older, Wrong, lambda x: x.flat])
@pytest.mark.parametrize("copy", [True, None, False])
@pytest.mark.parametrize("dtype", [None, np.float32])
def test_the_result_aliases_as_in_numpy(kind, copy, dtype):
    def overwrite(x):
        made = np.array(kind(x), dtype, copy=copy)
        made[0] = 7
        return made.sum()

    check(overwrite, (np.arange(4.0),))
