"""SciPy's functions of a few numbers alone, such as filter designs. SciPy itself runs them, once, while compiling."""

from __future__ import annotations

import sys
import warnings
from typing import Any

from oarlock.frontend.model.diagnostics import CALL_OUTSIDE
from oarlock.frontend.model.table import intrinsic
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported

_FUNCTIONS = {
    "scipy.ndimage": "generate_binary_structure",
    "scipy.signal": "bessel butter cheby1 cheby2 ellip firwin get_window iirfilter iirnotch iirpeak savgol_coeffs",
    "scipy.signal.windows": "blackman blackmanharris flattop gaussian hamming hann kaiser tukey",
    "scipy.special": """roots_chebyt roots_chebyu roots_genlaguerre roots_hermite roots_hermitenorm roots_jacobi
        roots_laguerre roots_legendre""",
}


def _define(module: str, name: str) -> None:
    @intrinsic(f"{module}.{name}")
    def function(t: Tracer, /, *args: Any, **kwargs: Any) -> Any:
        given = [t.constant(value, f"an argument of `{name}`") for value in args]
        named = {key: t.constant(value, f"`{key}`") for key, value in kwargs.items()}
        try:
            with warnings.catch_warnings(action="error"):
                result = getattr(sys.modules[module], name)(*given, **named)
        except Warning as warning:  # It would be issued once, and not by each call.
            raise Unsupported(f"`{name}` warns about these arguments: {warning}", CALL_OUTSIDE) from None
        except Exception as error:
            t.throw(error)
        return t.adopt(result)


for _module, _names in _FUNCTIONS.items():
    for _name in _names.split():
        _define(_module, _name)
