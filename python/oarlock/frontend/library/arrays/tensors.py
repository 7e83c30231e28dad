"""What the eager-only parts of `oarlock.tensor.core` are in compiled code."""

from __future__ import annotations

from typing import Any

from oarlock.frontend.library.primitives import refuse, scipy_special
from oarlock.frontend.model.table import implements
from oarlock.nn import layer
from oarlock.tensor import core as tensor


@implements(tensor.elementwise)
def _elementwise(formula: Any, *operands: Any) -> Any:
    return formula(*operands)


@implements(tensor.erf)
def _erf(x: Any, name: Any = None) -> Any:
    return scipy_special("erf", x)


@implements(tensor.eager_only)
def _eager_only(cause: str, fix: str) -> None:
    refuse(cause, fix)


@implements(layer.note_role)
def _note_role(owner: Any, name: str, value: Any) -> None:
    """Compiled code creates no parameters, so an assignment there gives no name a role."""
