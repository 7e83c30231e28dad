"""Python and NumPy functions, written in plain Python over the intrinsics and compiled like a user's code.

None of this is ever run by the interpreter. A test on something known at compile time, such as a rank,
a dtype or `axis is None`, costs nothing at run time. `primitives` has what Python cannot spell.
"""

from oarlock.frontend.library import (  # noqa: F401
    assembly,
    bits,
    calculus,
    containers,
    creation,
    einsum,
    factorisations,
    fourier,
    gamma,
    grids,
    iterables,
    lapack,
    linear_algebra,
    matrices,
    missing_values,
    numbers,
    padding,
    pointwise,
    quantiles,
    reductions,
    searching,
    selection,
    sets,
    shaping,
    sorting,
    special,
    statistics,
    tensors,
    traversal,
    ufunc_methods,
)
