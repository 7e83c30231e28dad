"""Python's builtins, the methods of its sequences, and `math`."""

from oarlock.frontend.library.builtin import (  # noqa: F401
    containers,
    gamma,
    iterables,
    numbers,
    sorting,
)
