"""How NumPy's functions get wide ints. Beside uint64 or floats they keep their value, and elsewhere they must fit int64."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.integers import exact
from oarlock.frontend.model import values as v
from oarlock.frontend.objects.operands import is_numpy
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.types import ELEMENT_NAMES, UINT64

_CONVERTING: dict[Any, int] = {
    **dict.fromkeys((np.array, np.asarray, np.asanyarray, *(dtype.type for dtype in ELEMENT_NAMES)), 0),
    **dict.fromkeys((np.full, np.full_like, np.ndarray.fill), 1),
}
"""The position of an argument that the function converts to a dtype of the caller's choice."""


def converted(t: Tracer, function: Any, arguments: tuple[Any, ...]) -> list[Any]:
    dtypes = [x.dtype for x in arguments if is_numpy(x)]
    is_weak = (isinstance(function, np.ufunc) and function is not np.ldexp) or function in (np.where, np.clip)
    common = np.result_type(*dtypes) if is_weak and dtypes else None

    def convert(position: int, value: Any) -> Any:
        if _CONVERTING.get(function) == position:
            return value
        if type(value) is v.Wide and common is not None:
            if common == UINT64:
                return exact.as_scalar(t, value, UINT64)
            if common.kind in "fc":
                return t.call(float, value)
        return exact.narrowed(t, value)

    return [convert(*pair) for pair in enumerate(arguments)]
