"""Every op of the dialect. Importing this package fills `schema.OPS`."""

from oarlock_dialect.ops import (  # noqa: F401
    arrays,
    complex_numbers,
    composites,
    digits,
    effects,
    elementwise,
    exponentials,
    logarithms,
    lowered,
    powers,
    python_numbers,
    routines,
    special,
    trigonometry,
    views,
)
