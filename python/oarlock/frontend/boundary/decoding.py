"""Traced values from the templates of a saved program: the inverse of `encoding.Encoder`."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.frontend.control import flow, loops
from oarlock.frontend.integers import exact
from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import NumberObjects
from oarlock.frontend.state.inputs import STREAMS
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.encodings import Encoding
from oarlock.runtime.shared_state.edits import EDITS
from oarlock.runtime.templates import COLLECTIONS, Filler
from oarlock_dialect import types
from oarlock_dialect.locations import Place
from oarlock_dialect.ops import effects
from oarlock_dialect.schema import Unsupported


@dataclasses.dataclass
class Decoder:
    t: Tracer
    leaves: Sequence[v.Runtime]
    infos: Sequence[v.TensorInfo]
    """Those of the saved program's inputs."""
    live: Callable[[int], Any]
    slots: Mapping[int, int]
    shared: dict[int, Any] = dataclasses.field(default_factory=dict)

    def __call__(self, template: Any) -> Any:
        t = self.t
        match template:
            case ["value", position]:
                return self._leaf(position, v.TensorInfo())
            case ["array", position, always, inputs, name, lod]:
                tensor_info = v.TensorInfo.combined(
                    v.TensorInfo(always, always), *(self.infos[number] for number in inputs)
                )
                levels = lod and tuple(map(tuple, lod["levels"]))
                own = self.infos[name] if isinstance(name, int) else v.TensorInfo(name=name, lod=levels)
                return self._leaf(position, dataclasses.replace(tensor_info, name=own.name, lod=own.lod))
            case ["object", number]:
                return self.live(number)
            case ["shared", number, inner]:
                if number not in self.shared:
                    self.shared[number] = self(inner)
                return self.shared[number]
            case ["identified", serial, inner]:
                made = self(inner)
                made.copied = True
                t.loops.note_repeated(made.kind)
                t.hints.apply(NumberObjects(made.kind))
                t.path.set(made.serial, self._leaf(serial, v.TensorInfo()))
                return made
            case ["choice", tag, *options]:
                choice = v.Choice(
                    self._leaf(tag, v.TensorInfo()), dict(zip(options[::2], options[1::2], strict=True))
                )
                return flow.split(t, choice, lambda x: dataclasses.replace(self, shared={**self.shared})(x))
            case ["columns", columns, row]:
                return self._rows([self.leaves[column].value for column in columns], row)
            case ["named", _, description, *items]:
                kind = type(Filler((), {}, {})(["named", None, description]))
                return tuple.__new__(kind, map(self, items))
            case ["encoded", kind, description, stored, *_]:
                held = np.int64(stored) if type(stored) is int else self(stored)
                return v.Encoded.around(held, Encoding.described(kind, description))
            case ["text", operation, *parts]:
                return v.Text(operation, tuple(map(self, parts)))
            case ["exception", kind, arguments, cause, {"calls": calls}]:
                where = (*t.emitter.call_stack(), *(Place(*place) for place in calls))
                return v.Raised((self(kind), where, None), (self(arguments), self(cause), None))
            case ["caught", slot, kind, *numbers]:
                return v.Raised((self(kind), (), self.slots[slot]), (tuple(map(self, numbers)), False, None))
            case ["stream", name]:
                return next(v.Opaque(source, None) for source in STREAMS if source.key == name)
            case ["after", result, *updates]:
                for update in updates:
                    self(update)
                return self(result)
            case ["list", *items]:
                return t.new_list(map(self, items), str(template))
            case [kind, _, name, *_] if kind in EDITS:
                raise Unsupported(
                    f"this loaded program edits `{name}` in place, so compiled code cannot call it",
                    "call it outside the compiled function",
                )
            case ["from_text", *_]:
                raise Unsupported(
                    "this loaded program makes text of run-time length, so compiled code cannot call it",
                    "call it outside the compiled function",
                )
            case ["absent"]:
                return v.UNBOUND
            case [kind, *parts] if kind in _BUILDERS:
                return _BUILDERS[kind](t, *map(self, parts))
        return Filler((), {}, {})(template)

    def _leaf(self, position: int, tensor_info: v.TensorInfo) -> Any:
        leaf = self.leaves[position]
        if isinstance(leaf.type, types.Number):
            return v.Number(leaf.value, born=leaf.born)
        if leaf.type.shape and not leaf.type.ref:
            return v.Array(self.t.emit(effects.new, leaf.value), tensor_info=tensor_info)
        return v.Array(leaf.value, tensor_info=tensor_info, born=leaf.born)

    def _rows(self, columns: list[Any], row: Any) -> v.Object:
        t = self.t
        made = t.new_list(part=str(row))

        def add(position: v.Number) -> None:
            leaves = [v.Runtime(t.emit(effects.list_get, column, position.value)) for column in columns]
            t.call(list.append, made, dataclasses.replace(self, leaves=leaves, shared={**self.shared})(row))

        loops.count(t, 0, v.Number(t.emit(effects.list_length, columns[0])), add, frozenset())
        return made


def _raise(t: Tracer, error: Any) -> None:
    flow.split(t, error, t.throw)


def _set_entry(t: Tracer, target: Any, key: Any, value: Any) -> None:
    if value is v.UNBOUND:
        t.call(t.call(getattr, target, "pop"), key, None)
    else:
        t.call(operator.setitem, target, key, value)


def _collection(t: Tracer, name: str, data: Any, extra: Any) -> Any:
    if name == "cell":
        return t.call(operator.getitem, data, 0)
    if name == "dict":
        return t.call(dict, t.call(zip, data, extra))
    return t.new_object(table.STAND_INS[COLLECTIONS[name][0]], v.Entries.of({"data": data, "extra": extra}))


def _library_object(t: Tracer, name: str, parts: v.Object) -> v.Object:
    return t.new_object(table.LIBRARY_STAND_INS[name], t.read(parts))


_BUILDERS: dict[str, Callable[..., Any]] = {
    "tuple": lambda t, *items: items,
    "dict": lambda t, *parts: t.new_dict(dict(zip(parts[::2], parts[1::2], strict=True))),
    "range": lambda t, *bounds: t.call(range, *bounds),
    "wide": lambda t, *parts: exact.from_parts(parts),
    "slice": lambda t, *bounds: slice(*bounds),
    "collection": _collection,
    "library_object": _library_object,
    "raise": _raise,
    "set_entry": _set_entry,
    "set_items": lambda t, target, items: t.call(operator.setitem, target, slice(None), items),  # type: ignore[misc]
    "extend_items": lambda t, target, items: t.call(list.extend, target, items),  # type: ignore[misc]
}
