"""Describes traced values as templates, from which the runtime builds the real objects."""

from __future__ import annotations

import inspect
import json
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mlir import ir

from oarlock.frontend import classes, columns
from oarlock.frontend import values as v
from oarlock.frontend.forms import Form, Fresh, Hole, OneOf, Outside, Parts
from oarlock.frontend.inputs import STREAMS
from oarlock.frontend.limits import SMALL_LIST
from oarlock.runtime.signatures import Source
from oarlock.runtime.templates import COLLECTIONS, constant_template
from oarlock_dialect.ops import effects
from oarlock_dialect.schema import ROW_LENGTH, Op, Unsupported

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer


def send(t: Tracer, op: Op, describe: Callable[[Encoder], Any]) -> None:
    """Emit `oar.host` or `oar.raise` with the template that `describe` gives."""
    text = json.dumps(describe(encoder := Encoder(t, handed_back=False)))
    if len(encoder.leaves) > ROW_LENGTH:
        text = json.dumps(describe(encoder := _PackingEncoder(t, handed_back=False)))
    t.emit(op, *encoder.leaves, **{"error" if op is effects.raise_ else "action": text})


class Encoder:
    """Collects the SSA values that the templates it makes refer to.

    If changes to outside objects are `handed_back` before a template is filled, it names those objects.
    Otherwise it describes what they hold.
    """

    def __init__(self, t: Tracer, handed_back: bool) -> None:
        self.t, self.handed_back = t, handed_back
        self._sees_changes = not handed_back and any(
            isinstance(box, v.Object) and box.source for box in t.state
        )
        self.leaves: list[ir.Value] = []
        self._positions: dict[v.Runtime, int] = {}
        self._shared: dict[v.Object, int] = {}
        self._open: set[v.Object] = set()
        self._before_rows: list[Any] = []
        """A list's rows see only their own values, so the changed outside objects in them are built first."""

    def _leaf(self, value: v.Runtime) -> int:
        if value not in self._positions:
            self._positions[value] = len(self.leaves)
            self.leaves.append(value.value)
        return self._positions[value]

    def __call__(self, value: Any) -> Any:
        live = self.t.inputs.live_object
        match value:
            case v.Runtime():
                return _leaf_template(self._leaf(value), value.mark)
            case v.Choice():
                return [
                    "choice",
                    self._leaf(value.tag),
                    *(x for tag, option in value.options.items() for x in (tag, self(option))),
                ]
            case v.Unread() if self._sees_changes and (opened := self.t.inputs.opened(value)) is not value:
                return self(opened)
            case v.Unread():
                return ["stream", value.source.key] if value.source in STREAMS else live(value.source)
            case v.Object():
                return self._object(value)
            case v.Growing():
                outer, self._before_rows = self._before_rows, []
                rows = self._form(value.key[1], iter(range(len(value.parts))))
                listed = ["columns", [self._leaf(column) for column in value.parts], rows]
                first, self._before_rows = self._before_rows, outer
                return ["after", listed, *first] if first else listed
            case v.Function(key=code) if code.source is not None:
                return live(code.source)
            case v.Compound() | tuple() | slice():
                return self._compound(value, [self(part) for part in v.parts_of(value)])
        return self._constant(value)

    def _require_current_globals(self, kind: type) -> None:
        """The interpreter runs a class's own `__repr__`, and sees no global that is still to be handed back."""
        changed = {box.name for box in self.t.changed_outside if isinstance(box, v.Variable)}
        for name in sorted(changed and changed & _names_used_for_text(kind)):
            raise Unsupported(
                f"the text of this {kind.__name__} depends on `{name}`, which the compiled function changes",
                "format its attributes in an f-string",
            )

    def _object(self, box: v.Object) -> Any:
        if not self.handed_back:
            self._require_current_globals(box.kind)
        if box.source is not None and (not self._sees_changes or box in self._open):
            return self.t.inputs.live_object(box.source)
        if box in self._open:
            raise Unsupported(f"a {box.kind.__name__} that contains itself cannot leave compiled code")
        self.t.inputs.note_keys(box)
        self._open.add(box)
        template = self._holding(box.kind, box.source, self(self.t.read(box)))
        self._open.remove(box)
        return ["shared", self._shared.setdefault(box, len(self._shared)), template]

    def _holding(self, kind: type, source: Source | None, contents: Any) -> Any:
        if kind in (list, dict):
            return contents
        if real := getattr(kind, "__stands_for__", None):
            held = dict(zip(contents[1::2], contents[2::2], strict=True))
            name = next(name for name, (built, _) in COLLECTIONS.items() if built is real)
            return ["collection", name, held["data"], held.get("extra")]
        if source is not None:
            return ["altered", self.t.inputs.live_object(source), contents]
        if kind.__module__.startswith("oarlock.frontend"):
            raise Unsupported(
                "an iterator that is made in compiled code cannot leave it", "make a list of it"
            )
        return ["instance", self._constant(kind), contents]

    def _compound(self, model: Any, parts: list[Any]) -> Any:
        match model:
            case v.Items():
                return ["list", *parts]
            case v.Entries():
                return [
                    "dict",
                    *(x for key, part in zip(model.key, parts, strict=True) for x in (self(key), part)),
                ]
            case v.Cell():
                return ["collection", "cell", *parts, None]
            case v.Unwinding():
                return ["raise", *parts]
            case v.Text():
                return ["text", model.key, *parts]
            case v.Frozen(key=(kind, source)):
                self._require_current_globals(kind)
                return self._holding(kind, source, parts[0])
            case v.Raised(key=(kind, _, int(slot))):
                return ["caught", slot, self._constant(kind), *parts[0][1:]]
            case v.Raised(key=(kind, calls, _)):
                arguments, cause, attributes = parts
                own = [] if attributes is None else [attributes]
                return ["exception", self._constant(kind), arguments, cause, {"calls": calls}, *own]
            case v.Range() | slice():
                return [v.python_type(model).__name__, *parts]
            case tuple() if type(model) is tuple:
                return ["tuple", *parts]
            case tuple():
                description = {"name": type(model).__name__, "fields": model._fields}  # type: ignore[attr-defined]
                return ["named", self._constant(type(model)), description, *parts]
        raise Unsupported(
            f"a {v.python_type(model).__name__} that is made in compiled code cannot leave it",
            "return or print the values that it gives",
        )

    def _form(self, form: Form, positions: Any) -> Any:
        match form:
            case Hole():
                return _leaf_template(next(positions), form.mark)
            case Parts(model=v.Growing(key=(_, item))):
                rows = self._form(item, iter(range(len(form.parts))))
                return ["columns", [next(positions) for _ in form.parts], rows]
            case Parts():
                return self._compound(form.model, [self._form(part, positions) for part in form.parts])
            case OneOf():
                tag = next(positions)
                return [
                    "choice",
                    tag,
                    *(x for k, option in enumerate(form.options) for x in (k, self._form(option, positions))),
                ]
            case Fresh():
                return self._holding(form.kind, None, self._form(form.contents, positions))
            case Outside():
                template = self(self.t.inputs.resolved(form.origin))
                if template[0] != "shared":
                    return template
                self._before_rows.append(template)
                return [*template[:2], None]
        return self(form.value)

    def _constant(self, value: Any) -> Any:
        if value is v.UNBOUND or value is v.DEAD:
            return ["absent"]
        template = constant_template(value)
        return self.t.inputs.live_object(Source.root(value)) if template is NotImplemented else template


class _PackingEncoder(Encoder):
    """Moves the items of long containers into run-time lists, since one op takes only so many operands."""

    def __call__(self, value: Any) -> Any:
        parts = v.parts_of(value)
        if type(value) not in (tuple, v.Items, v.Entries) or len(parts) <= SMALL_LIST or v.is_constant(parts):
            return super().__call__(value)
        items = v.Items((self.t.site(), len(self.leaves)), classes.snapshot(self.t, parts))
        packed = self(columns.grown(self.t, items))
        if isinstance(value, v.Entries):
            return ["collection", "dict", ["list", *map(self, value.key)], packed]
        return packed if isinstance(value, v.Items) else ["collection", "tuple", packed, None]


def _leaf_template(position: int, mark: v.Mark) -> list[Any]:
    if not (mark.always or mark.inputs):
        return ["value", position]
    return ["array", position, mark.always, sorted(mark.inputs), mark.name, mark.lod and {"levels": mark.lod}]


def _names_used_for_text(kind: type) -> set[str]:
    """The names in the class's formatting methods, and in all the functions and methods that those name."""
    names: set[str] = set()
    waiting, seen = [getattr(kind, name) for name in ("__repr__", "__str__", "__format__")], set()
    while waiting:
        function = getattr(found := waiting.pop(), "fget", found)
        if isinstance(function, types.FunctionType) and function not in seen:
            seen.add(function)
            codes = [function.__code__]
            for code in codes:
                codes += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]
            used = {name for code in codes for name in (*code.co_names, *code.co_freevars)}
            names |= used
            waiting += [function.__globals__.get(name) for name in used]
            waiting += [getattr(kind, name, None) for name in used]
            waiting += inspect.getclosurevars(function).nonlocals.values()
    return names
