"""The functions of Python, NumPy and SciPy, nearly all in plain Python that is compiled like a user's code.

The interpreter never runs that code. A test on something known at compile time, such as a rank,
a dtype or `axis is None`, costs nothing at run time. `primitives` has what Python cannot spell.
"""

from oarlock.frontend.library import (  # noqa: F401
    arrays,
    builtin,
    core,
    encoded,
    foreign,
    linalg,
    numerics,
    random,
    scipy,
    standard,
    text,
)
