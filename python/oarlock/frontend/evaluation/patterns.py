"""The patterns of `match`. What follows a match is traced inside the tests that lead to it."""

from __future__ import annotations

import collections.abc
import operator
from collections.abc import Sequence
from typing import Any

import gast

from oarlock.frontend.control import flow
from oarlock.frontend.evaluation import names
from oarlock.frontend.evaluation.expressions import evaluate
from oarlock.frontend.model import values as v
from oarlock.frontend.state.tracer import Tracer

_SELF_MATCHING = (bool, bytes, dict, float, frozenset, int, list, set, str, tuple)


def when_matching(t: Tracer, pairs: Sequence[tuple[Any, Any]], then: flow.Body) -> None:
    """Trace `then` on the paths where each pattern in `pairs` matches its value."""
    if not pairs:
        return then()
    (pattern, value), *rest = pairs

    def go_on(*parts: tuple[Any, Any]) -> None:
        when_matching(t, [*parts, *rest], then)

    def when(test: Any, body: flow.Body = go_on) -> None:
        flow.when(t, t.truth(test), body)

    if isinstance(value, v.Choice):
        return flow.split(t, value, lambda option: go_on((pattern, option)))
    match pattern:
        case gast.MatchValue():
            when(t.call(operator.eq, value, evaluate(t, pattern.value)))
        case gast.MatchSingleton():
            when(t.call(operator.is_, value, pattern.value))
        case gast.MatchAs(pattern=None) | gast.MatchStar():
            if pattern.name:
                names.bind(t, pattern.name, value)
            go_on()
        case gast.MatchAs():
            go_on((pattern.pattern, value), (gast.MatchAs(None, pattern.name), value))
        case gast.MatchOr():
            matched = t.new_label("matched")

            def alternatives() -> bool:
                for option in pattern.patterns:
                    when_matching(t, [(option, value)], lambda: flow.leave(t, matched, True))
                return False

            when(flow.catch(t, matched, alternatives))
        case gast.MatchSequence():
            inner = pattern.patterns
            starred = next((k for k, part in enumerate(inner) if isinstance(part, gast.MatchStar)), None)
            fits = t.call(_is_sequence, value, len(inner) - (starred is not None), starred is not None)
            when(fits, lambda: go_on(*zip(inner, names.unpack(t, value, len(inner), starred), strict=True)))
        case gast.MatchMapping():
            keys = tuple(evaluate(t, key) for key in pattern.keys)

            def entries() -> None:
                found = [t.call(operator.getitem, value, key) for key in keys]
                others = (
                    [(gast.MatchAs(None, pattern.rest), t.call(_without, value, keys))]
                    if pattern.rest
                    else []
                )
                go_on(*zip(pattern.patterns, found, strict=True), *others)

            when(t.call(_has_keys, value, keys), entries)
        case gast.MatchClass():
            kind = evaluate(t, pattern.cls)
            if kind in _SELF_MATCHING and pattern.patterns:
                return when(t.call(isinstance, value, kind), lambda: go_on((pattern.patterns[0], value)))
            attributes = (*t.call(_positional, kind, len(pattern.patterns)), *pattern.kwd_attrs)

            def fields() -> None:
                found = [t.call(getattr, value, name) for name in attributes]
                go_on(*zip([*pattern.patterns, *pattern.kwd_patterns], found, strict=True))

            when(t.call(_has_attributes, value, kind, attributes), fields)


def _is_sequence(value: Any, length: int, at_least: bool) -> bool:
    is_sequence = isinstance(value, collections.abc.Sequence) and not isinstance(value, str | bytes)
    return is_sequence and (len(value) >= length if at_least else len(value) == length)


def _has_keys(value: Any, keys: tuple[Any, ...]) -> bool:
    return isinstance(value, dict) and all(key in value for key in keys)


def _without(mapping: Any, keys: tuple[Any, ...]) -> dict[Any, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}


def _positional(kind: Any, count: int) -> tuple[str, ...]:
    accepted = getattr(kind, "__match_args__", ()) if count else ()
    if count > len(accepted):
        raise TypeError(f"{kind.__name__}() accepts {len(accepted)} positional sub-patterns ({count} given)")
    return accepted[:count]


def _has_attributes(value: Any, kind: type, attributes: tuple[str, ...]) -> bool:
    return isinstance(value, kind) and all(hasattr(value, name) for name in attributes)
