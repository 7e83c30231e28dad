"""What the syntax of arrays needs: indexing, ufuncs, reductions, and the methods that are one op each."""

from oarlock.frontend.library.core import (  # noqa: F401
    assembly,
    complex_parts,
    indexing,
    layout,
    ndarray,
    reductions,
    selection,
    ufunc_methods,
    ufuncs,
)
