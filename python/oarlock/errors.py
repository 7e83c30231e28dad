"""The ways in which Oarlock refuses."""

from __future__ import annotations

from typing import NamedTuple


class Refusal(NamedTuple):
    """What a `CompileError` says of one place, for the code that leaves that place to the interpreter."""

    file: str
    line: int
    cause: str
    fix: str
    entered_at: tuple[int, int] | None = None
    """The line and the column, from 0, in the outermost function, if a statement of it is to blame."""
    package: str | None = None
    """The package whose function or object is to blame."""
    variable: str | None = None
    """The variable whose value cannot be handed to the interpreter."""
    is_too_large: bool = False
    path: tuple[tuple[object, ...], ...] = ()
    """The syntax that led there, in each of the user's functions."""


class CompileError(Exception):
    """The code is valid Python that Oarlock cannot compile. The message shows where, why and a fix."""

    __module__ = "oarlock"
    refusal: Refusal | None = None
    refusals: tuple[Refusal, ...] = ()
    """One for each line in the message. `refusal` is the first."""


class DeviceError(RuntimeError):
    """The GPU cannot be used: its driver is missing, it is too old, or a call of the driver has failed."""

    __module__ = "oarlock"


class LoadError(Exception):
    """A saved program is missing, damaged, or not one that this release can run."""

    __module__ = "oarlock"


class InterpreterWarning(UserWarning):
    """Numerical work of a compiled function is left to the interpreter. The result is right, and no faster."""

    __module__ = "oarlock"
