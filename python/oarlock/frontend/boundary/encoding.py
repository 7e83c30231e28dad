"""Describes traced values as templates, from which the runtime builds the real objects."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from mlir import ir

from oarlock.frontend.boundary import formatting
from oarlock.frontend.control import columns
from oarlock.frontend.heap import placement
from oarlock.frontend.limits import SMALL_LIST
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import Form, Fresh, Hole, OneOf, Outside, Parts, Same
from oarlock.frontend.model.hints import NumberObjects
from oarlock.frontend.objects import operands
from oarlock.frontend.provenance import is_stand_in
from oarlock.frontend.state.inputs import STREAMS
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.strings import views
from oarlock.runtime.library_objects import BUILDERS
from oarlock.runtime.signatures import Source
from oarlock.runtime.templates import COLLECTIONS, constant_template
from oarlock_dialect.schema import Unsupported

AS_ADDED = "as added"
"""The `extra` of a set that is the keys of a dict, if adding those to an empty set gives it its order."""


class Encoder:
    """Collects the SSA values that the templates it makes refer to. Those name outside objects, and do not copy them."""

    def __init__(self, t: Tracer) -> None:
        self.t = t
        self.leaves: list[ir.Value] = []
        self.reads_outside = False
        """Whether filling a template runs code that may read any outside state."""
        self._positions: dict[v.Runtime, int] = {}
        self._shared: dict[Hashable, int] = {}
        self._open: set[v.Object] = set()
        self._copies: dict[type, set[v.Object | None]] = {}
        """The boxes so far that are copies, with `None` for those in run-time lists."""

    def require_identities(self) -> None:
        """Have the objects of a class numbered, if two of the copies that were encoded may be one object."""
        for kind, copies in self._copies.items():
            if len(copies) > 1 or (None in copies and kind in self.t.loops.repeated_kinds):
                self.t.hints.apply(NumberObjects(kind))

    def _leaf(self, value: v.Runtime) -> int:
        if value not in self._positions:
            self._positions[value] = len(self.leaves)
            self.leaves.append(value.value)
        return self._positions[value]

    def __call__(self, value: Any) -> Any:
        live = self.t.outside.live_object
        match value:
            case v.Runtime():
                return _leaf_template(self._leaf(value), value.tensor_info)
            case v.Choice():
                return [
                    "choice",
                    self._leaf(value.tag),
                    *(x for tag, option in value.options.items() for x in (tag, self(option))),
                ]
            case v.Unread():
                return ["stream", value.source.key] if value.source in STREAMS else live(value.source)
            case v.Attributes():
                return ["attributes", self(value.owner)]
            case v.Object():
                return self._object(value)
            case v.Growing():
                rows = self._form(value.key[1], iter(range(len(value.parts))))
                return ["columns", [self._leaf(column) for column in value.parts], rows]
            case v.Rows():
                return ["from_heap", self.t.hints.heap.number(value.key), self._leaf(value.parts[0])]
            case v.String():
                return [
                    "from_text",
                    value.key.__name__,
                    self._leaf(value.handle),
                    *map(self, value.parts[1:]),
                ]
            case v.Function(key=code) if code.source is not None:
                return live(code.source)
            case tuple() if id(value) in self.t.inputs.records:
                return live(self.t.inputs.records[id(value)])
            case v.Encoded():
                return self._encoded(value)
            case v.Compound() | tuple() | slice():
                return self._compound(value, [self(part) for part in v.parts_of(value)])
        return self._constant(value)

    def _object(self, box: v.Object) -> Any:
        if box.source is not None:
            return self.t.outside.live_object(box.source)
        if box.is_on_heap and box.shape.root is self.t.hints.heap.shape_at(bytearray, list):
            return self(views.whole(self.t, bytes, box.handle.value))
        if box.is_on_heap:
            self.t.seal(box)
            return ["from_heap", self.t.hints.heap.number(box.shape), self._leaf(box.handle)]
        if box in self._open:
            raise Unsupported(f"a {box.kind.__name__} that contains itself cannot leave compiled code")
        self._open.add(box)
        template = self._holding(box.kind, self(self.t.read(box)))
        self._open.remove(box)
        if box.copied:
            self._copies.setdefault(box.kind, set()).add(box)
        if box.copied and box.serial:
            return ["identified", self._leaf(self.t.path.state[box.serial]), template]
        return ["shared", self._shared.setdefault(box, len(self._shared)), template]

    def _encoded(self, value: v.Encoded) -> Any:
        if origin := self.t.inputs.origins.get(value):
            return self.t.outside.live_object(origin.source)
        stored = value.storage
        is_own = not isinstance(stored, v.Array) or operands.is_new_object(stored)
        template = self._restoring(value, self(stored), may_be_input=not is_own)
        if value.is_immutable:
            return template
        return ["shared", self._shared.setdefault((stored, value.key), len(self._shared)), template]

    def _restoring(self, model: v.Encoded, stored: Any, may_be_input: bool = True) -> Any:
        """Only the run can tell whether what a branch, a loop or a list has given is one of the inputs."""
        inputs = self.t.inputs.origins.items() if may_be_input and not model.is_immutable else ()
        sources = [origin.source for x, origin in inputs if isinstance(x, v.Encoded) and x.key == model.key]
        known = [
            self.t.outside.live_object(x) for whole in sources for x in (whole.result_of(model.key), whole)
        ]
        return ["encoded", model.key.kind, model.key.description, stored, *known]

    def _holding(self, kind: type, contents: Any) -> Any:
        if kind in (list, dict):
            return contents
        if real := getattr(kind, "__stands_for__", None):
            if contents[0] == "choice":
                options = zip(contents[2::2], contents[3::2], strict=True)
                return [
                    *contents[:2],
                    *(x for tag, option in options for x in (tag, self._holding(kind, option))),
                ]
            held = dict(zip(contents[1::2], contents[2::2], strict=True))
            if not held:  # On this path an error came while it was being made, so nothing refers to it.
                return None
            if (name := getattr(kind, "__dotted_name__", None)) in BUILDERS:
                return ["library_object", name, contents]
            if name:
                raise Unsupported(
                    f"a {real.__name__} that is made in compiled code cannot leave it",
                    "return the values that it is made from, and make it outside",
                )
            if real in (set, frozenset):
                if real is frozenset or held["extra"] != AS_ADDED:
                    placement.move_set(self.t, kind)
                return ["collection", "set", held["data"], None]
            name = next(name for name, (built, _) in COLLECTIONS.items() if built is real)
            return ["collection", name, held["data"], held.get("extra")]
        if is_stand_in(kind):
            raise Unsupported(
                "an iterator that is made in compiled code cannot leave it",
                "if it need not be lazy, make a list of it",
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
            case v.Encoded():
                return self._restoring(model, *parts)
            case v.Wide():
                return ["wide", *parts]
            case v.Cell():
                return ["collection", "cell", *parts, None]
            case v.Unwinding():
                return ["raise", *parts]
            case v.Text():
                return ["text", model.key, *parts]
            case v.Frozen(key=kind):
                return self._holding(kind, parts[0])
            case v.Verbatim():
                return ["verbatim", *parts]
            case v.Interpreted(key=(kind, version)):
                if version != self.t.outside.version:
                    raise Unsupported(
                        f"the text of a {kind.__name__} needs the interpreter, and is used here after outside "
                        "state has changed",
                        "format it outside the compiled function, and pass the text in",
                    )
                self.reads_outside = True
                return parts[0]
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
            "return the values that it is made from, and make it outside",
        )

    def _form(self, form: Form, positions: Any) -> Any:
        match form:
            case Hole():
                return _leaf_template(next(positions), form.tensor_info)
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
                self._copies.setdefault(form.kind, set()).add(None)
                serial = [next(positions)] if form.has_serial else []
                template = self._holding(form.kind, self._form(form.contents, positions))
                return ["identified", *serial, template] if serial else template
            case Outside():
                return self(self.t.inputs.resolved(form.origin))
        assert isinstance(form, Same)
        return self(form.value)

    def _constant(self, value: Any) -> Any:
        if value is v.UNBOUND or value is v.DEAD:
            return ["absent"]
        template = constant_template(value)
        return self.t.outside.live_object(Source.root(value)) if template is NotImplemented else template


class PackingEncoder(Encoder):
    """Moves the items of long containers into run-time lists, since one op takes only so many operands."""

    def __call__(self, value: Any) -> Any:
        parts = v.parts_of(value)
        if type(value) not in (tuple, v.Items, v.Entries) or len(parts) <= SMALL_LIST or v.is_constant(parts):
            return super().__call__(value)
        items = v.Items((self.t.site(), len(self.leaves)), formatting.snapshot(self.t, parts, None))
        packed = self(columns.grown(self.t, items))
        if isinstance(value, v.Entries):
            return ["collection", "dict", ["list", *map(self, value.key)], packed]
        return packed if isinstance(value, v.Items) else ["collection", "tuple", packed, None]


def _leaf_template(position: int, tensor_info: v.TensorInfo) -> list[Any]:
    if not (tensor_info.always or tensor_info.inputs):
        return ["value", position]
    return [
        "array",
        position,
        tensor_info.always,
        sorted(tensor_info.inputs),
        tensor_info.name,
        tensor_info.lod and {"levels": tensor_info.lod},
    ]
