"""Describes the shapes that a program's inputs and templates lead to, for the runtime to convert objects by."""

from __future__ import annotations

import types
from typing import Any

from oarlock.frontend.heap import samples, slots
from oarlock.frontend.heap.layouts import Place, layout_of
from oarlock.frontend.heap.set_slots import MARK, require_order
from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import Hole, OneOf, Outside, Parts, Reference, Same, hole_types, shapes_in
from oarlock.frontend.model.shapes import ITEM, Namespace, Shape
from oarlock.frontend.provenance import is_stand_in
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.signatures import Source
from oarlock.runtime.templates import COLLECTIONS, constant_template
from oarlock_dialect.schema import Unsupported


def described(t: Tracer) -> list[Any]:
    """`docs/format.md` has the grammar. Describing a shape numbers those that it refers to."""
    heap, found = t.hints.heap, list[Any]()
    samples.catch_up_from(t, heap.numbers)
    while len(found) < len(heap.numbers):
        found.append(_shape(t, [*heap.numbers][len(found)]))
    for box in t.outside.objects_in_boxes():
        if id(t.outside.target_of(box)) in heap.shape_of and box.source not in heap.sources:
            assert box.source is not None
            heap.sources.add(box.source)
            heap.is_stale = True
    return found


def apart(t: Tracer) -> list[Source]:
    """The objects that have guards and write-backs of their own, and so must not be on the heap too."""
    boxes = t.outside.objects_in_boxes() if t.inputs.has_handles else ()
    return list(dict.fromkeys(box.source for box in boxes if box.source))


def _shape(t: Tracer, shape: Shape) -> dict[str, Any]:
    if shape.kind in (str, bytes):
        return {"kind": "text", "type": shape.kind.__name__}
    layout, shape = layout_of(t, shape), shape.root
    if shape.kind is list:
        item = _cell(t, layout.places.get(ITEM, Place(None)))
        return {"kind": "list", **layout.attributes, "item": item, "written": bool(shape.written)}
    if (real := getattr(shape.kind, "__stands_for__", None)) in (set, frozenset):
        return _set(t, shape, real)
    names = dict.fromkeys([*(shape.order or ()), *shape.slots])
    fields = [[x, _cell(t, layout.places[x]), layout.ranks.get(x)] for x in names if x in layout.places]
    record = {**layout.attributes, "fields": fields, "count": layout.count}
    written = [name for name in names if name in shape.written]
    if shape.kind in (dict, Namespace, types.CellType):
        return {"kind": "cell" if shape.kind is types.CellType else "namespace", **record, "written": written}
    if not is_stand_in(shape.kind):
        record |= {} if layout.address is None else {"address": layout.address}
        record |= {"whole": True} if shape.is_whole else {}
        return {"kind": "instance", "class": _constant(t, shape.kind), **record, "written": written}
    if not hasattr(shape.kind, "__stored__"):
        raise _cannot_leave(real.__name__ if real else "iterator")
    for inner in shapes_in(shape.slots.get("data")) if issubclass(real or object, dict) else ():
        # The runtime can read the entries of an `OrderedDict` into a record, but cannot make one of that.
        if inner.kind is dict and (shape.order is not None or inner.root.written):
            slots.use_hash_tables(t, inner)
    name = next(name for name, (built, _) in COLLECTIONS.items() if built is real)
    return {"kind": "collection", "name": name, **record, "written": _is_written(shape, set())}


def _set(t: Tracer, shape: Shape, real: type) -> dict[str, Any]:
    layout, table = layout_of(t, shape), shape.slots["data"].shape.root
    require_order(t, table)
    row, reached = layout_of(t, table), [table]
    for outer in reached:
        inner = (x.root for form in outer.slots.values() for x in shapes_in(form))
        reached += [x for x in dict.fromkeys(inner) if x not in reached]
    # An instance that is made here gets another address as it leaves, and so does a NaN.
    has_new_addresses = any(x.keeps_address and x.order is not None for x in reached)
    has_floats = any(x.dtype.kind in "fc" for x in hole_types(table.slots.get(ITEM)))
    if has_new_addresses and real is frozenset:
        raise _cannot_leave("frozenset of instances that are hashed by address")
    return {
        "kind": "set",
        "type": real.__name__,
        **layout.attributes,
        "table": layout.places["data"].offset,
        **{name: layout.places[name].offset for name in ("used", "filled", "finger")},
        "row": {**row.attributes, "mark": row.places[MARK].offset},
        "item": _cell(t, row.places.get(ITEM, Place(None))),
        "written": real is set and bool(shape.written),
        "rehashed": real is set and (has_new_addresses or has_floats),
    }


def _is_written(collection: Shape, seen: set[Shape]) -> bool:
    """Whether its own attributes change, or the inner lists that hold its entries."""
    seen.add(collection)
    unseen = getattr(collection.kind, "__bookkeeping__", ())
    inner = [
        x.shape.root
        for name, x in collection.slots.items()
        if isinstance(x, Reference) and name not in unseen
    ]
    return bool(collection.written.difference(unseen)) or (
        collection.kind is not list and any(x not in seen and _is_written(x, seen) for x in inner)
    )


def _cell(t: Tracer, place: Place) -> list[Any]:
    match form := place.form:
        case None:
            return ["never"]
        case Same() if v.is_constant(form.value):
            return ["constant", _constant(t, form.value)]
        case Outside():
            return ["constant", t.outside.live_object(form.source)]
        case Reference():
            return ["reference", t.hints.heap.number(form.shape), place.offset]
        case Hole() if place.is_array:
            return ["array", form.type.dtype.name, list(form.type.shape), place.offset]
        case Hole(kind=v.Number | v.Array):
            return ["number" if form.kind is v.Number else "scalar", form.type.dtype.name, place.offset]
        case OneOf():
            _require_one_kind_of_dict(t, form)
            return ["choice", place.offset, *(_cell(t, option) for option in place.parts)]
        case Parts(model=v.Wide(key=bounds)):
            lost, lowest, *_ = place.parts
            return [
                "wide",
                bounds.words,
                bounds.is_signed,
                lowest.offset,
                lost.offset if lost.is_stored else None,
            ]
        case Parts(model=v.String(key=kind)):
            return ["text", kind.__name__, *(part.offset for part in place.parts)]
        case Parts(model=tuple() as model):
            return ["tuple", _named(t, type(model)), *(_cell(t, part) for part in place.parts)]
    raise _cannot_leave(v.python_type(getattr(form, "model", getattr(form, "value", None))).__name__)


def _require_one_kind_of_dict(t: Tracer, form: OneOf) -> None:
    """The entry could not tell which of them a dict is meant to become."""
    shapes = {x.shape.kind: x.shape.root for x in form.options if isinstance(x, Reference)}
    both = [shapes.get(kind) for kind in (dict, table.STAND_INS[dict])]
    if all(both) and any(shape and shape.is_from_outside for shape in both):
        slots.use_hash_tables(t, shapes[dict])


def _named(t: Tracer, kind: Any) -> Any:
    if kind is tuple:
        return None
    return ["named", _constant(t, kind), {"name": kind.__name__, "fields": list(kind._fields)}]


def _constant(t: Tracer, value: Any) -> Any:
    template = constant_template(value)
    return t.outside.live_object(Source.root(value)) if template is NotImplemented else template


def _cannot_leave(what: str) -> Unsupported:
    return Unsupported(
        f"data of run-time size cannot leave compiled code with this {what} in it",
        "return the values that it is made from, and make it outside",
    )
