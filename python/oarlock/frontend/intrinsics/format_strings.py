"""`str.format` and `%`, taken apart where a field must run the user's code."""

from __future__ import annotations

import _string
import itertools
import operator
import re
import string
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from oarlock.frontend.boundary import formatting
from oarlock.frontend.evaluation.calls import evaluate_now
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported

PERCENT_FIELD = re.compile(r"%((?:\(.*?\))?[-+ #\d.*hlL]*)(.)", re.DOTALL)
CONVERSIONS = {"s": str, "r": repr, "a": ascii}


def formatted(t: Tracer, pattern: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """`pattern.format(*args, **kwargs)`, as the f-string that it amounts to."""
    automatic, numberings = itertools.count(), set()

    def field(name: str) -> Any:
        first, steps = _string.formatter_field_name_split(name)
        key = next(automatic) if first == "" else first
        numberings.update([first == ""] * isinstance(key, int))
        if len(numberings) > 1:
            t.throw(ValueError("cannot switch between automatic and manual field numbering"))
        value = t.call(operator.getitem, t.new_dict(kwargs) if isinstance(key, str) else tuple(args), key)
        for is_attribute, step in steps:
            value = t.call(getattr if is_attribute else operator.getitem, value, step)
        return value

    def pieces(text: str) -> Iterator[Any]:
        for literal, name, specification, conversion in evaluate_now(
            t, lambda: (*string.Formatter().parse(text),)
        ):
            yield literal
            if conversion not in (None, *CONVERSIONS):
                t.throw(ValueError(f"Unknown conversion specifier {conversion}"))
            if name is not None:
                value = t.call(CONVERSIONS[conversion], field(name)) if conversion else field(name)
                yield t.call(format, value, t.call(str.join, "", tuple(pieces(specification))))

    return t.call(str.join, "", tuple(pieces(pattern)))


def for_percent(t: Tracer, pattern: str, values: Any) -> tuple[str, tuple[Any, ...]]:
    """The same pattern without names, and its values with each instance's text in its place."""
    given = iter(values if isinstance(values, tuple) else (values,))
    shown: list[Any] = []

    def positional(field: re.Match[str]) -> str:
        options, conversion = field.groups()
        if options + conversion == "%":
            return field[0]
        name, _, options = options.rpartition(")")
        shown.extend(itertools.islice(given, options.count("*")))
        for value in [t.call(operator.getitem, values, name[1:])] if name else itertools.islice(given, 1):
            shown.append(_converted(t, value, conversion))
        return f"%{options}{conversion}"

    is_mapping = not isinstance(values, tuple) and hasattr(v.public_type(values), "__getitem__")
    plain = PERCENT_FIELD.sub(positional, pattern)
    return plain, (*shown, *(() if is_mapping else (None for _ in given)))


def _converted(t: Tracer, value: Any, conversion: str) -> Any:
    if conversion in CONVERSIONS:
        return formatting.snapshot(t, value, "__str__" if conversion == "s" else "__repr__")
    if any(isinstance(part, v.Object) for part in v.contained(value)):
        raise Unsupported(f"`%{conversion}` of an instance cannot be compiled", USE_OUTSIDE)
    return value
