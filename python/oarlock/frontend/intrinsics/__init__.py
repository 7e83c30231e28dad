"""Functions that run while tracing and emit ops. All that can be plain Python is in `library` instead."""

from oarlock.frontend.intrinsics import (  # noqa: F401
    arrays,
    attributes,
    complex_parts,
    conversions,
    dicts,
    indexing,
    operators,
    sequences,
    text,
    ufuncs,
)
