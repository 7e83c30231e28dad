"""NumPy's settings for floating-point errors. Native code runs only while all of them ignore or warn."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping

import numpy as np

from oarlock.errors import CompileError

_SETTINGS = np._core.umath._extobj_contextvar  # type: ignore[attr-defined]
"""The context variable that `np.errstate` and `np.seterr` give a new object each time."""

_passed: ctypes.py_object[object] = ctypes.py_object(None)
"""The latest of those objects that has no traps. An entry compares addresses, and asks Python only about another."""


def traps() -> dict[str, str]:
    """The kinds of error that NumPy would act on, each with its action."""
    return {kind: str(action) for kind, action in np.geterr().items() if action not in ("ignore", "warn")}


FIX = "call it under `np.errstate(all='ignore')`, if it need not act on them"


def reason(traps: Mapping[str, str]) -> str:
    settings = ", ".join(f"{kind}={action!r}" for kind, action in traps.items())
    return f"NumPy is set to act on floating-point errors ({settings})"


def refusal(name: str, traps: Mapping[str, str]) -> CompileError:
    return CompileError(f"`{name}` cannot run as compiled code: {reason(traps)}\nhelp: {FIX}")


def _passes(settings: object) -> bool:
    if has_none := not traps():
        _passed.value = settings
    return has_none


STEP_OPERANDS = id(_SETTINGS), ctypes.addressof(_passed), id(_passes)
"""For the step `context_passes`."""
