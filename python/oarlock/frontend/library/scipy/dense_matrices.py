"""The `np.matrix` that SciPy's sparse matrix classes give. It can be returned or made an array, and little else."""

from __future__ import annotations

from typing import Any

import gast
import numpy as np

from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import unusable
from oarlock.frontend.model.table import primitive, stands_in
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported

_GIVE_PLAIN_ARRAYS = ("array", "asarray", "ascontiguousarray", "ravel")


@primitive
def _require_plain_conversion(t: Tracer) -> None:
    """All our functions begin by making arrays, but most of NumPy's would give a matrix. So the user's call decides."""
    match t.frame.users_frames()[-1].node:
        case gast.Call(func=gast.Attribute(attr=name) | gast.Name(id=name)) if name in _GIVE_PLAIN_ARRAYS:
            return
    raise Unsupported("compiled code cannot compute with an `np.matrix`", "take its `.A` or `.A1` first")


@stands_in("numpy.matrix")
class _Matrix:
    _array: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        refuse("an `np.matrix` cannot be made in compiled code", "use a 2-D array, and `@` for products")

    @staticmethod
    def __parts__(found: v.Unread) -> dict[str, Any]:
        raise unusable(found.source, found.target)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        _require_plain_conversion()
        return np.array(self._array[...], dtype, copy=copy)

    @property
    def A(self) -> Any:
        return self._array[...]

    @property
    def A1(self) -> Any:
        return self._array.ravel()

    @property
    def T(self) -> _Matrix:
        return as_matrix(self._array.T)

    @property
    def shape(self) -> Any:
        return self._array.shape

    @property
    def dtype(self) -> Any:
        return self._array.dtype

    def ravel(self) -> _Matrix:
        return as_matrix(self._array.ravel()[None])

    def flatten(self) -> _Matrix:
        return as_matrix(self._array.flatten()[None])


def as_matrix(array: Any) -> _Matrix:
    made = object.__new__(_Matrix)
    made._array = array
    return made
