"""The core of dicts, whose keys are constants. `library.containers` builds the rest on it."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

from oarlock.frontend import classes, flow
from oarlock.frontend import values as v
from oarlock.frontend.classes import MISSING
from oarlock.frontend.table import intrinsic
from oarlock_dialect.schema import Unsupported

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer


def _known_key(t: Tracer, key: Any) -> Any:
    if not v.is_constant(key):
        t.restart_with(v.hints_of(key))
        raise Unsupported(
            "the key of a dict must be known at compile time, but this one depends on the data",
            "use an array or a list, indexed by the key",
        )
    return key


def _look_up(t: Tracer, box: v.Object, key: Any, found: Any, missing: flow.Body) -> Any:
    """`found(value)`, or `missing()`. A run-time number is compared with each of the keys in turn."""
    if isinstance(key, v.Runtime) and not key.type.shape:
        t.restart_with(frozenset(hint for hint in key.hints if hint[0] == "unroll"))  # type: ignore[index]

        def search(remaining: list[tuple[Any, Any]]) -> Any:
            if not remaining:
                return missing()
            (candidate, value), *rest = remaining
            return flow.branch(
                t, t.truth(t.call(operator.eq, key, candidate)), lambda: found(value), lambda: search(rest)
            )

        return search(list(classes.entries(t, box).items()))
    value = classes.entry(t, box, _known_key(t, key))
    return missing() if value is MISSING else found(value)


@intrinsic(dict.__getitem__)
def _get_item(t: Tracer, box: v.Object, key: Any) -> Any:
    return _look_up(t, box, key, lambda value: value, lambda: t.throw(t.call(KeyError, key)))


@intrinsic(dict.get)
def _get(t: Tracer, box: v.Object, key: Any, default: Any = None) -> Any:
    return _look_up(t, box, key, lambda value: value, lambda: default)


@intrinsic(dict.__contains__)
def _contains(t: Tracer, box: v.Object, key: Any) -> Any:
    return _look_up(t, box, key, lambda value: True, lambda: False)


@intrinsic(dict.__setitem__)
def _set_item(t: Tracer, box: v.Object, key: Any, value: Any) -> None:
    classes.set_entry(t, box, _known_key(t, key), value)


@intrinsic(dict.__delitem__)
def _delete_item(t: Tracer, box: v.Object, key: Any) -> None:
    _get_item(t, box, key := _known_key(t, key))
    classes.set_entry(t, box, key, MISSING)


@intrinsic(dict.__len__)
def _length(t: Tracer, box: v.Object) -> int:
    return len(_keys(t, box))


@intrinsic(dict.keys)
def _keys(t: Tracer, box: v.Object) -> v.DictView:
    t.inputs.note_keys(box)
    return v.DictView(t.read(box).key)


@intrinsic(dict.values)
def _values(t: Tracer, box: v.Object) -> v.DictView:
    return v.DictView(classes.entries(t, box).values())


@intrinsic(dict.items)
def _items(t: Tracer, box: v.Object) -> v.DictView:
    return v.DictView(classes.entries(t, box).items())


@intrinsic(dict)
def _dict(t: Tracer, given: Any = (), /, **keywords: Any) -> v.Object:
    made = t.new_dict({})
    t.call(dict.update, made, given, **keywords)
    return made
