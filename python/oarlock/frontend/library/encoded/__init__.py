"""Times and records. A program holds them as int64 or as bytes, and these files say what NumPy does with them."""

from oarlock.frontend.library.encoded import (  # noqa: F401
    conversion,
    creation,
    indexing,
    operators,
    ordering,
    reductions,
    shaping,
    ufuncs,
)
