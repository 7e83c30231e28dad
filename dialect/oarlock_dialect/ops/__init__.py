"""Every op of the dialect. Importing this package fills `schema.OPS`."""

from oarlock_dialect.ops import (  # noqa: F401
    arrays,
    complex_numbers,
    composites,
    effects,
    elementwise,
    fields,
    foreign,
    heap,
    lowered,
    lowered_heap,
    python_numbers,
    random,
    routines,
    set_tables,
    solvers,
    sparse,
    text,
    views,
    warnings,
    wide_integers,
)
from oarlock_dialect.ops.math_functions import (  # noqa: F401
    digits,
    exponentials,
    logarithms,
    powers,
    special,
    trigonometry,
)
