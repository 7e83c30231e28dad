"""Code that was written for Numba, and C functions that are called through ctypes or cffi."""

from oarlock.frontend.library.foreign import cffi_calls, ctypes_calls, numba_functions  # noqa: F401
