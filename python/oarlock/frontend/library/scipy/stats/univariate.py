"""The stand-ins for families of one variable, such as `scipy.stats.norm`, and for their frozen members."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.library.scipy.stats import sampling
from oarlock.frontend.library.scipy.stats.members import Member, real_array
from oarlock.frontend.library.scipy.stats.parts import parts, require_unpatched, unreadable
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import CALL_OUTSIDE
from oarlock.frontend.model.table import primitive, stands_in
from oarlock.frontend.objects import classes
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime import distributions

_Parameter = inspect.Parameter


@primitive
def _bound(t: Tracer, family: v.Object, args: Any, keywords: v.Object, *optional: tuple[str, Any]) -> Any:
    """The shape parameters as a tuple, and then the values of the `optional` ones."""
    real = v.public_type(family)
    kind, shapes = _Parameter.POSITIONAL_OR_KEYWORD, _shape_names(real)
    signature = inspect.Signature(
        [
            *(_Parameter(name, kind) for name in shapes),
            *(_Parameter(name, kind, default=x) for name, x in optional),
        ]
    )
    try:
        bound = signature.bind(*args, **classes.entries(t, keywords))
    except TypeError as error:
        t.throw(error)
    bound.apply_defaults()
    values = tuple(bound.arguments.values())
    return values[: len(shapes)], *values[len(shapes) :]


def _shape_names(real: Any) -> list[str]:
    """A formula for the density takes `self`, the point and then those."""
    return list(inspect.signature(real._pmf if hasattr(real, "_pmf") else real._pdf).parameters)[2:]  # noqa: SLF001


class _Family:
    __instance_attributes__ = ("a", "b", "badvalue")  # Only outside ones exist, so any other name is refused.
    PLACING: tuple[tuple[str, int], ...]
    """The parameters that follow the shapes, with their defaults."""
    FROZEN: Any
    generator: Any
    seed: Any

    @staticmethod
    def __parts__(found: v.Unread) -> dict[str, Any]:
        own = {"generator": distributions.own_generator, "seed": distributions.seed_of}
        return parts(found, a="a", b="b", badvalue="badvalue") | {
            k: found.result_of(f) for k, f in own.items()
        }

    def member(self, method: str, args: Any, kwds: Any) -> Any:
        return Member(self, method, *_bound(self, args, kwds, *self.PLACING))

    def freeze(self, *args: Any, **kwds: Any) -> Any:
        _bound(self, args, kwds, *self.PLACING)
        if self.seed is not None:
            refuse("a family with a seed of its own cannot be frozen in compiled code", CALL_OUTSIDE)
        frozen = object.__new__(self.FROZEN)
        frozen.family, frozen.args, frozen.kwds, frozen.is_new = self, args, kwds, True
        frozen.is_patched = False
        return frozen

    __call__ = freeze

    def ppf(self, q: Any, *args: Any, **kwds: Any) -> Any:
        return self.member("ppf", args, kwds).quantile("_ppf", q)

    def isf(self, q: Any, *args: Any, **kwds: Any) -> Any:
        return self.member("isf", args, kwds).quantile("_isf", q)

    def median(self, *args: Any, **kwds: Any) -> Any:
        return self.ppf(0.5, *args, **kwds)

    def interval(self, confidence: Any, *args: Any, **kwds: Any) -> Any:
        share = real_array(confidence)
        if np.any((share > 1) | (share < 0)):
            raise ValueError("alpha must be between 0 and 1 inclusive")
        return self.ppf((1.0 - share) / 2, *args, **kwds), self.ppf((1.0 + share) / 2, *args, **kwds)

    def mean(self, *args: Any, **kwds: Any) -> Any:
        return self.member("stats", args, kwds).moment("m")

    def var(self, *args: Any, **kwds: Any) -> Any:
        return self.member("stats", args, kwds).moment("v")

    def std(self, *args: Any, **kwds: Any) -> Any:
        return np.sqrt(self.var(*args, **kwds))

    def rvs(self, *args: Any, random_state: Any = None, **kwds: Any) -> Any:
        return self.draw(self.generator if random_state is None else random_state, args, kwds)

    def draw(self, random_state: Any, args: Any, kwds: Any) -> Any:
        *parameters, size = _bound(self, args, kwds, *self.PLACING, ("size", None))
        return sampling.draw(Member(self, "rvs", *parameters), size, random_state)

    def draw_standard(self, member: Any, shape: Any, generator: Any) -> Any:
        return member.apply("_rvs", size=shape, random_state=generator)


class _Frozen:
    __instance_attributes__ = ("args", "dist", "kwds", "a", "b")
    dist, a, b = unreadable("dist", "a", "b")
    family: Any
    args: Any
    kwds: Any
    is_new: bool

    @staticmethod
    def __parts__(found: v.Unread) -> dict[str, Any]:
        return parts(found, family="dist", args="args", kwds="kwds") | {"is_new": False}

    def rvs(self, size: Any = None, random_state: Any = None) -> Any:
        require_unpatched(self)
        # Freezing copies the family, but not a generator that it was given later.
        chosen = self.family.generator if random_state is None and not self.is_new else random_state
        return self.family.draw(chosen, self.args, {**self.kwds, "size": size})


def _forward(kind: type, name: str) -> None:
    """Give a frozen class a method that calls the family's, with the parameters last."""

    def with_point(self: Any, /, *given: Any, **named: Any) -> Any:
        require_unpatched(self)
        point = (*given, *named.values())
        if len(point) != len(expected) or not all(key in expected for key in named):
            raise TypeError(f"{name}() got the wrong arguments")
        return getattr(self.family, name)(*point, *self.args, **self.kwds)

    expected = _POINTS.get(name, ("x",))
    setattr(kind, name, with_point)


_POINTS = {
    **dict.fromkeys(("ppf", "isf"), ("q",)),
    **dict.fromkeys(("pmf", "logpmf"), ("k",)),
    **dict.fromkeys(("median", "mean", "var", "std"), ()),
    "interval": ("confidence",),
}
"""The parameters of a frozen distribution's methods, where they are not just `x`."""

_TAILS = {"cdf": (0.0, 1.0), "logcdf": (-np.inf, 0.0), "sf": (1.0, 0.0), "logsf": (0.0, -np.inf)}
"""What each cumulative function is before the support, and after it."""


@stands_in(distributions.FROZEN_CONTINUOUS)
class _FrozenContinuous(_Frozen):
    pass


@stands_in(distributions.FROZEN_DISCRETE)
class _FrozenDiscrete(_Frozen):
    pass


class _Continuous(_Family):
    PLACING, FROZEN = (("loc", 0), ("scale", 1)), _FrozenContinuous

    def pdf(self, x: Any, *args: Any, **kwds: Any) -> Any:
        return self.density("pdf", x, args, kwds)

    def logpdf(self, x: Any, *args: Any, **kwds: Any) -> Any:
        return self.density("logpdf", x, args, kwds)

    def density(self, method: str, x: Any, args: Any, kwds: Any) -> Any:
        member = self.member(method, args, kwds)
        z = member.standardised(x)
        is_inside = member.is_valid & member.apply("_support_mask", z)
        standard = member.within(is_inside, f"_{method}", z)
        if method == "pdf":
            return member.unless_invalid(z, np.where(is_inside, standard / member.scale, 0.0))[()]
        return member.unless_invalid(z, np.where(is_inside, standard - np.log(member.scale), -np.inf))[()]


class _Discrete(_Family):
    PLACING, FROZEN = (("loc", 0),), _FrozenDiscrete

    def pmf(self, k: Any, *args: Any, **kwds: Any) -> Any:
        return self.mass("pmf", k, args, kwds)

    def logpmf(self, k: Any, *args: Any, **kwds: Any) -> Any:
        return self.mass("logpmf", k, args, kwds)

    def mass(self, method: str, k: Any, args: Any, kwds: Any) -> Any:
        member = self.member(method, args, kwds)
        z, (low, high) = member.standardised(k), member.apply("_get_support")
        is_inside = member.is_valid & (low <= z) & (z <= high) & member.apply("_nonzero", z)
        values = member.within(is_inside, f"_{method}", z)
        if method == "pmf":
            return member.unless_invalid(z, np.where(is_inside, np.clip(values, 0, 1), 0.0))[()]
        return member.unless_invalid(z, np.where(is_inside, values, -np.inf))[()]


class _Integers(_Discrete):
    def draw_standard(self, member: Any, shape: Any, generator: Any) -> Any:
        """SciPy takes a path of its own for arrays of bounds."""
        if any(bound.ndim for bound in member.shapes):
            refuse("`randint.rvs` takes only single numbers as bounds", CALL_OUTSIDE)
        draw: Any = generator.integers if isinstance(generator, np.random.Generator) else generator.randint
        return draw(*[int(bound) for bound in member.shapes], shape, np.int64)


def _define_cumulative(name: str, below: float, above: float) -> None:
    def continuous(self: Any, x: Any, *args: Any, **kwds: Any) -> Any:
        return self.member(name, args, kwds).cumulative(f"_{name}", x, below, above)

    def discrete(self: Any, k: Any, *args: Any, **kwds: Any) -> Any:
        return continuous(self, k, *args, **kwds)

    setattr(_Continuous, name, continuous)
    setattr(_Discrete, name, discrete)


for _name, _ends in _TAILS.items():
    _define_cumulative(_name, *_ends)

for _base, _classes in ((_Continuous, distributions.CONTINUOUS), (_Discrete, distributions.DISCRETE)):
    for _name in ("pdf", "logpdf", *_POINTS, *_TAILS):
        if hasattr(_base, _name):
            _forward(_base.FROZEN, _name)
    for _class in _classes:
        _name = _class.rpartition(".")[2]
        stands_in(_class)(
            type(_name, (_Integers if _name == "randint_gen" else _base,), {"__module__": __name__})
        )
