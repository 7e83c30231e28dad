"""What SciPy does about location, scale, support and bad parameters, for any family of one variable."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import require_real
from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.library.scipy.compile_time import is_before
from oarlock.frontend.library.scipy.stats.formulas import formulas_of
from oarlock.frontend.library.scipy.stats.parts import require_unpatched
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import CALL_OUTSIDE
from oarlock.frontend.model.table import primitive
from oarlock.frontend.objects import classes
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported


@primitive
def _formula(t: Tracer, family: v.Object, name: str) -> Any:
    """SciPy's method `name` of a standard member of the family."""
    ends = t.constant((classes.entry(t, family, "a"), classes.entry(t, family, "b")), "the support")
    if not (formulas := formulas_of(v.public_type(family), *ends)).include(name):
        raise Unsupported(f"this release of SciPy has no `{name}` to compile", CALL_OUTSIDE)
    return t.call(getattr, formulas.instance, name)


@primitive
def _require_inherited(t: Tracer, family: v.Object, method: str) -> None:
    """A few families wrap a public method in steps of their own."""
    found = getattr(v.public_type(family), method)
    if found.__globals__["__name__"] != "scipy.stats._distn_infrastructure":
        raise Unsupported(f"`{method}` of this distribution is not supported", CALL_OUTSIDE)


def real_array(given: Any) -> Any:
    x = np.asarray(given)
    require_real(x, "scipy.stats")
    return x


class Member:
    """A member of a family, for one call. Its parameters are arrays, and a discrete one has no `scale`."""

    scale: Any

    def __init__(self, family: Any, method: str, shapes: Any, loc: Any, *scale: Any) -> None:
        require_unpatched(family)
        _require_inherited(family, method)
        self.family, self.shapes = family, tuple([real_array(x) for x in shapes])
        self.loc = real_array(loc)
        self.scale = real_array(scale[0]) if scale else None
        self.has_valid_shapes = self.apply("_argcheck") != 0
        self.is_valid = self.has_valid_shapes & (self.scale > 0) if scale else self.has_valid_shapes

    def apply(self, formula: str, *point: Any, **options: Any) -> Any:
        return _formula(self.family, formula)(*point, *self.shapes, **options)

    def within(self, is_inside: Any, formula: str, points: Any) -> Any:
        """A routine might object to a point outside the support, or search for ever. It gets a NaN in its place."""
        return self.apply(formula, np.where(is_inside, points, np.nan))

    def standardised(self, x: Any) -> Any:
        shifted = real_array(x) - self.loc
        return np.asarray(shifted if self.scale is None else shifted / self.scale, np.float64)

    def placed(self, z: Any) -> Any:
        return z + self.loc if self.scale is None else z * self.scale + self.loc

    def unless_invalid(self, z: Any, values: Any) -> Any:
        return np.where(self.is_valid & (z == z), values, self.family.badvalue)

    def cumulative(self, formula: str, x: Any, below: float, above: float) -> Any:
        """A function of the probability up to `x`, which is `below` before the support and `above` after it."""
        z, (low, high) = self.standardised(x), self.apply("_get_support")
        is_discrete = self.scale is None
        is_inside = self.is_valid & ((low <= z) if is_discrete else (low < z)) & (z < high)
        values = self.within(is_inside, formula, z)
        if is_discrete and not formula.startswith("_log"):
            values = np.clip(values, 0, 1)
        result = self.unless_invalid(z, np.where(is_inside, values, np.where(z >= high, above, below)))
        if is_discrete and formula == "_logcdf":  # This one forgets to test the parameters.
            result = np.where(z >= high, above, result)
        return result[()]

    def quantile(self, formula: str, given: Any) -> Any:
        q, (low, high) = real_array(given), self.apply("_get_support")
        ends = self.placed(low - 1 if self.scale is None else low), self.placed(high)
        first, last = ends if formula == "_ppf" else ends[::-1]
        is_valid = self.is_valid & (self.loc == self.loc) & (q >= 0) & (q <= 1)
        inner = self.placed(self.within(is_valid & (q > 0) & (q < 1), formula, q))
        values = np.where(q == 0, first, np.where(q == 1, last, np.asarray(inner, np.float64)))
        result = np.where(is_valid, values, self.family.badvalue)
        if self.scale is None and is_before("1.17"):
            # These releases deal the bounds out in order, and `ppf` at 0 forgets to test the parameters.
            np.place(result, (q == 0) & (is_valid | (formula == "_ppf")), np.asarray(first, np.float64))
            np.place(result, (q == 1) & is_valid, np.asarray(last, np.float64))
        return result[()]

    def moment(self, letter: str) -> Any:
        value = self.apply("_stats")["mv".index(letter)]
        if value is None:
            refuse("this moment of this distribution is not supported", CALL_OUTSIDE)
        scale = np.asarray(1) if self.scale is None else self.scale
        scaled = value * scale + self.loc if letter == "m" else value * scale * scale
        return self.unless_invalid(self.loc, np.asarray(scaled, np.float64))[()]
