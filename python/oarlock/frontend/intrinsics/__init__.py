"""Python's own operators and builtins, as functions that run while tracing and emit ops."""

from oarlock.frontend.intrinsics import (  # noqa: F401
    attribute_changes,
    attribute_lookup,
    attributes,
    conversions,
    dicts,
    format_strings,
    identity_tests,
    operators,
    sequences,
    special_methods,
    subscripts,
    text,
)
