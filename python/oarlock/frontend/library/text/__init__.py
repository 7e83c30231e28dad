"""The operators and methods of `str` and `bytes`, for run-time strings. One function serves both types."""

from oarlock.frontend.library.text import (  # noqa: F401
    byte_arrays,
    characters,
    converting,
    representing,
    searching,
    sequence,
    splitting,
)
