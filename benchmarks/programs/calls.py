"""The cost of a call, decorated and loaded from a file. NumPy's time is that of the bare ufunc."""

import numpy as np

from programs.cases import register


def tanh(x):
    return np.tanh(x)


def add(x, y):
    return np.add(x, y)


register(tanh, lambda g, *shape: (g.normal(*shape),), decorated=(3, 6), loaded=(3, 6))
register(add, lambda g, *shape: (g.normal(*shape), g.normal(*shape)), decorated=(3, 6), loaded=(3, 6))
