"""NumPy's functions that make, rearrange, sort and search arrays."""

from oarlock.frontend.library.arrays import (  # noqa: F401
    assertions,
    bits,
    creation,
    grids,
    mapping,
    matrices,
    padding,
    positions,
    searching,
    sets,
    shaping,
    sorting,
    tensors,
    traversal,
)
