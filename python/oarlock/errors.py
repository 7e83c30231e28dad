"""The ways in which Oarlock refuses."""


class CompileError(Exception):
    """The code is valid Python that Oarlock cannot compile. The message shows where, why and a fix."""

    __module__ = "oarlock"


class DeviceError(RuntimeError):
    """The GPU cannot be used: its driver is missing, it is too old, or a call of the driver has failed."""

    __module__ = "oarlock"


class LoadError(Exception):
    """A saved program is missing, damaged, or not one that this release can run."""

    __module__ = "oarlock"


class InterpreterWarning(UserWarning):
    """Numerical work of a compiled function is left to the interpreter. The result is right, and no faster."""

    __module__ = "oarlock"
