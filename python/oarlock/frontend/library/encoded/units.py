"""The counts of times: NaT, and changes of unit."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np

from oarlock.frontend.model.table import primitive
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported

NAT = np.int64(-(2**63))
LARGEST = 2**63 - 1

CHECKS_OVERFLOW = np.lib.NumpyVersion(np.__version__) >= "2.5.0.dev0"
"""An older NumPy lets times wrap around."""

_DAY = Fraction(86400)
_YEAR = _DAY * 146097 / 400
_SECONDS = {
    **{"Y": _YEAR, "M": _YEAR / 12, "W": 7 * _DAY, "D": _DAY, "h": Fraction(3600), "m": Fraction(60)},
    **{f"{prefix}s": Fraction(1, 1000**k) for k, prefix in enumerate(["", *"munpfa"])},
}
_DAYS_BEFORE_1970 = 719468
"""From the first of March of the year 0. With years that begin in March, the leap day comes last."""


def unless(is_missing: Any, counts: Any) -> Any:
    return np.where(is_missing, NAT, counts)[()]


def in_order(counts: Any) -> Any:
    """Integers that sort as the times do. NaT wraps around, and so comes last."""
    return counts - 1


@primitive
def is_generic(t: Tracer, dtype: np.dtype) -> bool:
    return dtype.kind in "mM" and np.datetime_data(dtype)[0] == "generic"


@primitive
def _steps(t: Tracer, source: np.dtype, target: np.dtype) -> tuple[Any, ...]:
    """Each is a function of the calendar, or a numerator and a denominator."""
    (old, old_count), (new, new_count) = np.datetime_data(source), np.datetime_data(target)
    if old == "generic":
        return ()
    seconds, wanted = _SECONDS[old] * old_count, _SECONDS[new] * new_count
    if source.kind == "m" or (old in "YM") == (new in "YM"):
        return _ratio(seconds / wanted)
    if old in "YM":
        return *_ratio(seconds / _SECONDS["M"]), _days_of_months, *_ratio(_DAY / wanted)
    return *_ratio(seconds / _DAY), _months_of_days, *_ratio(_SECONDS["M"] / wanted)


def _ratio(factor: Fraction) -> tuple[tuple[int, int], ...]:
    if max(factor.numerator, factor.denominator) > LARGEST:
        raise Unsupported("these two units of time are too far apart", "convert by way of seconds")
    return () if factor == 1 else ((factor.numerator, factor.denominator),)


@primitive
def _is_checked(t: Tracer, source: np.dtype, target: np.dtype) -> bool:
    has_months = any(np.datetime_data(dtype)[0] in "YM" for dtype in (source, target))
    return CHECKS_OVERFLOW and not (source.kind == "M" and has_months)


def rescaled(counts: Any, source: np.dtype, target: np.dtype) -> Any:
    """In the unit of `target`, rounded down. It is `counts` itself if that changes nothing."""
    if not (steps := _steps(source, target)):
        return counts
    result = counts
    for step in steps:
        if isinstance(step, tuple) and _is_checked(source, target):
            _require_room(counts, *step)
        result = _scaled(result, *step) if isinstance(step, tuple) else step(result)
    return unless(counts == NAT, result)


def _require_room(counts: Any, numerator: int, denominator: int) -> None:
    is_outside = (counts > LARGEST // numerator) | (counts < -((LARGEST - denominator + 1) // numerator))
    if np.any(is_outside & (counts != NAT)):
        raise OverflowError("Overflow when converting between datetime64 units")


def _scaled(counts: Any, numerator: int, denominator: int) -> Any:
    product = counts * numerator
    if denominator == 1:
        return product
    # NumPy shifts a negative count and then rounds towards zero, which is a floor unless the shift wraps.
    shifted = product - np.where(counts < 0, denominator - 1, 0)
    return (shifted + np.where(shifted < 0, denominator - 1, 0)) // denominator


def _days_of_months(months: Any) -> Any:
    since_march = months + (1970 * 12 - 2)
    year = since_march // 12
    before_month = (153 * (since_march - year * 12) + 2) // 5
    return 365 * year + year // 4 - year // 100 + year // 400 + before_month - _DAYS_BEFORE_1970


def _months_of_days(days: Any) -> Any:
    """The calendar repeats every 400 years, or 146,097 days, and what is left of those fits 32 bits."""
    cycles = days // 146097
    since_march = (days - cycles * 146097 + _DAYS_BEFORE_1970).astype(np.int32)
    century = (4 * since_march + 3) // 146097
    in_century = since_march - 146097 * century // 4
    year = (4 * in_century + 3) // 1461
    month = (5 * (in_century - 1461 * year // 4) + 2) // 153
    return cycles * 4800 + ((century * 100 + year - 1970) * 12 + month + 2)
