"""Steps that are taken while compiling where their operands are constants, and at run time otherwise."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from oarlock.frontend.evaluation.calls import evaluate_now
from oarlock.frontend.library.primitives import is_known, refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import primitive
from oarlock.frontend.state.tracer import Tracer


@primitive
def precomputed(t: Tracer, function: Any, *args: Any) -> Any:
    """A call of a pure function of the library. The interpreter makes it now if the arguments are constants."""
    return evaluate_now(t, function, *args) if v.is_constant(args) else t.call(function, *args)


@primitive
def is_before(t: Tracer, release: str) -> bool:
    """Whether the installed SciPy is older than `release`. Compiled code behaves as the installed one does."""
    return np.lib.NumpyVersion(sys.modules["scipy"].__version__) < f"{release}.0"


def unsupported_if(condition: Any, what: str) -> None:
    """For a rare case that only the sizes reveal. If they are open, it is too late to refuse."""
    if is_known(condition) and condition:
        refuse(f"{what} is not supported")
    if condition:
        raise NotImplementedError(f"{what} is not supported in compiled code")
