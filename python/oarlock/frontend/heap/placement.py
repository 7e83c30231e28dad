"""Which objects go on the heap, and how they get there.

None does until the program needs it. From then on the heap takes every list whose length is known only at run time,
and every object that such a list holds, a loop carries or a recursive function changes.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import types
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NoReturn

import numpy as np
from mlir import ir

from oarlock.frontend.heap import lists, records, samples, slots
from oarlock.frontend.limits import FEW_OBJECTS, MANY_PARTS, MAX_INLINE_DEPTH
from oarlock.frontend.model import admission
from oarlock.frontend.model import values as v
from oarlock.frontend.model.admission import Model
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.model.hints import HashDict
from oarlock.frontend.model.shapes import ITEM, Namespace, Shape, assigned
from oarlock.frontend.state.restarts import Restart
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.signatures import Source
from oarlock.runtime.storage import ABSENT, peek, stored_attributes
from oarlock_dialect.builder import build
from oarlock_dialect.ops import arrays
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import HANDLE

CONTENTS = "cell_contents"
"""The one slot of the record for a variable."""

_CONTAINERS = (list, tuple, collections.deque, dict, set, frozenset)


def allocate(t: Tracer, site: Hashable, kind: type, contents: Any) -> v.Object:
    """A new object, for a site whose objects are on the heap."""
    shape = t.hints.heap.shape_at(site, kind)
    if kind is list:
        return lists.new(t, shape, contents.parts)
    made = records.new(t, shape)
    for name, value in contents.as_dict().items():
        records.put(t, made, name, value)
    return made


def move(t: Tracer, box: v.Box, *contents: Any) -> None:
    """The next trace will make the object on the heap. This one goes on as if it had, to learn what else is needed.

    `contents` is what it holds on each path, if not just this one.
    """
    heap = t.hints.heap
    if isinstance(box, v.Object) and hasattr(box.kind, "__on_heap__"):
        move_set(t, box.kind, box)
    if box.source is not None:
        move_outside(t, box)
    if not isinstance(box, v.Object) or box.made_at is None or not heap.is_available:
        raise _cannot_move(box)
    t.hints.turn_heap_on()
    held = [x for given in contents or [t.read(box)] for x in v.options_of(given)]
    if box.kind is dict and not all(samples.has_fields(x.key) for x in held if x.key):
        t.hints.apply(HashDict(box.site or box.made_at))
        raise _cannot_move(box)
    heap.sites.add((box.made_at, box.kind))
    pretend_moved(t, box, shape := heap.shape_at(box.made_at, box.kind))
    for option in held:
        _admit_contents(t, shape, option)


def move_set(t: Tracer, kind: type, box: v.Object | None = None) -> NoReturn:
    """Trace again with a table in place of a set of that `kind`, which is a dict's keys. By default, in place of all.

    Each costs a trace, so after a few all are moved.
    """
    heap = t.hints.heap
    if heap.is_available and box is not None and box.source is not None:
        move_outside(t, _holder_of_sets(t, box.source) or box)
    if not heap.is_available or (None, set) in heap.sites:
        raise Unsupported(
            "the order of this set cannot be reproduced in compiled code",
            "if any order will do, use `sorted(...)` of it",
        )
    moved = [site for site in heap.sites if isinstance(site, tuple) and hasattr(site[1], "__on_heap__")]
    is_alone = box and box.made_at and (box.made_at, kind) not in moved and len(moved) < FEW_OBJECTS
    heap.sites.add((box.made_at, kind) if box and is_alone else (None, set))
    t.hints.turn_heap_on()
    raise Restart


def _holder_of_sets(t: Tracer, source: Source) -> v.Object | None:
    """The small container that has this set and only others, which would each cost a trace."""
    outer = t.inputs.loaded_at(source.parent) if source.parent and source.step == "item" else None
    if not isinstance(outer, v.Object) or outer.source is None or outer.initial is v.UNSEEN:
        return None
    held = t.outside.target_of(outer)
    items = held.values() if isinstance(held, dict) else held
    return outer if all(isinstance(x, set | frozenset) for x in items) else None


def is_site_of_tables(t: Tracer, kind: type) -> bool:
    return not t.hints.heap.sites.isdisjoint([(t.site(), kind), (None, set)])


def pretend_moved(t: Tracer, box: v.Object, shape: Shape) -> None:
    """For the rest of this trace, whose ops are thrown away."""
    t.hints.heap.is_stale = True
    with ir.InsertionPoint.at_block_begin(t.emitter.entry), t.emitter.location():
        box.put_on_heap(shape, build(arrays.undefined, type=HANDLE))


def _admit_contents(t: Tracer, shape: Shape, contents: Any) -> None:
    if isinstance(contents, v.Items):
        for item in contents.parts:
            slots.admit(t, shape, ITEM, item)
    elif isinstance(contents, v.Entries):
        shape.root.order = shape.root.order or ()
        for position, (name, value) in enumerate(contents.as_dict().items()):
            records.extends_order(t, shape, contents.key[:position], name)
            slots.admit(t, shape, name, value)
        records.seal_with(t, assigned(shape, contents.key))
    else:
        raise Restart


def _cannot_move(box: v.Box) -> Unsupported:
    what = f"this {v.public_type(box).__name__}" if isinstance(box, v.Object) else f"`{box.name}`"
    if isinstance(box, v.Variable) and not box.name:
        what = "the position of this iterator"
    return Unsupported(
        f"{what} cannot be kept in data of run-time size, or be changed by a recursive function", USE_OUTSIDE
    )


def move_variable(t: Tracer, variable: v.Variable) -> NoReturn:
    if variable.source is not None:
        move_outside(t, variable)
    if variable.call_site is None or not variable.name or variable.is_on_heap:
        raise _cannot_move(variable)
    t.hints.heap.sites.add((variable.call_site, variable.name))
    raise Restart


def share_variable(t: Tracer, variable: v.Variable) -> None:
    """Give a new variable a record, if it is one that a recursive function assigns to."""
    if (place := (variable.call_site, variable.name)) in t.hints.heap.sites:
        t.path.set(variable, records.new(t, t.hints.heap.shape_at(place, types.CellType)))
        variable.is_on_heap = True


def cell_for(t: Tracer, variable: v.Variable) -> v.Object:
    """A new record with what an outside variable holds now."""
    cell = records.new(t, t.hints.heap.shape_at((t.site(), variable.source, variable.name), types.CellType))
    records.put(t, cell, CONTENTS, t.read(variable))
    records.seal(t, cell)
    return cell


@contextlib.contextmanager
def kept_in(cells: Mapping[v.Variable, v.Object]) -> Iterator[None]:
    for variable, cell in cells.items():
        variable.is_on_heap, variable.cell = True, cell
    try:
        yield
    finally:
        for variable in cells:
            variable.is_on_heap, variable.cell = False, None


def move_outside(t: Tracer, box: v.Box) -> NoReturn:
    assert box.source is not None
    if isinstance(box, v.Variable) and box not in t.outside.classes:
        t.hints.take_onto_heap(box.source if t.outside.is_cell(box) else box.source.item(box.name))
    elif isinstance(box, v.Object) and samples.kind_on_heap(t.outside.target_of(box)):
        t.hints.take_onto_heap(_outermost(t, box.source))
        t.hints.take_onto_heap(box.source)
    raise _cannot_move(box)


def _outermost(t: Tracer, source: Source) -> Source:
    """The list or the tree that the object is a part of. Taking that whole needs no guard on its size."""
    kind = getattr(t.inputs.loaded_at(source), "kind", None)
    for outer in reversed(source.path[:-1]):
        if isinstance(box := t.inputs.loaded_at(outer), v.Object) and box.source and outer.step != "root":
            is_table = issubclass(v.public_type(box), dict) and is_data(t.outside.target_of(box))
            if not (box.kind in (list, kind) or is_table):
                break
            source = outer
    return source


def prefer(t: Tracer, box: Any) -> None:
    """Move a container that is about to be unrolled or searched, if it is data rather than a small structure."""
    if not isinstance(box, v.Object) or box.is_on_heap or not t.hints.heap.is_available:
        return
    if box.source is not None:
        prefer_outside(t, box.source, t.outside.target_of(box), t.hints.lengths_seen(box.source) > 1)
    elif box.kind is list and box.made_at is not None and _is_made_of_many(t, box):
        move(t, box)


def prefer_outside(t: Tracer, source: Source, target: Any, has_varied: bool) -> None:
    heap = t.hints.heap
    if heap.is_available and samples.kind_on_heap(target) and is_data(target, has_varied, heap.is_on):
        t.hints.take_onto_heap(_outermost(t, source))
        t.hints.take_onto_heap(source)


def _is_made_of_many(t: Tracer, box: v.Object) -> bool:
    found, parts = [box], 0
    for inner in found:
        held = v.contained(t.path.state.get(inner))
        if (parts := parts + len(held)) > MANY_PARTS and len(found) > 1:
            return not any(isinstance(x, v.Object) and x.source for x in found)
        found += [x for x in held if isinstance(x, v.Object) and x not in found]
    return False


def is_data(target: Any, has_varied: bool = False, takes_numbers: bool = False) -> bool:
    """Whether it has many parts, or a varying number, and is not a flat list of numbers or a model's weights."""
    if not takes_numbers and isinstance(target, list | tuple | collections.deque):
        if len({*map(type, target)}) <= 1 and all(
            admission.model_of(x) is Model.NUMBER for x in itertools.islice(target, 1)
        ):
            return False
    found, has_arrays = [target], False
    # One instance speaks for its class, so that the others get no `__dict__`.
    names: dict[type, list[str]] = {}
    for part in found:
        if len(found) > 4 * MANY_PARTS:
            break
        model = admission.model_of(part)
        if type(part) is np.ndarray:
            has_arrays = True
        elif isinstance(part, _CONTAINERS) and model is not None:
            inner = itertools.chain(part, part.values()) if isinstance(part, dict) else part
            found += itertools.islice(inner, 2 * MANY_PARTS)
        elif model is Model.ENTRIES and not callable(part):
            if type(part) not in names:
                names[type(part)] = [x for x in stored_attributes(part) if type(x) is str]
            held = (peek(part, name) for name in names[type(part)])
            found += [x for x in held if x is not ABSENT and _may_be_data(x)]
        elif model not in (Model.NUMBER, Model.VALUE):
            return False
    is_long = isinstance(target, _CONTAINERS) and len(target) > MANY_PARTS
    return has_varied or (is_long if has_arrays else len(found) > MANY_PARTS)


def _may_be_data(attribute: Any) -> bool:
    """An instance may hold anything that the program does not touch. A tensor makes it a model."""
    return admission.model_of(attribute) not in (None, Model.FUNCTION, Model.SINGLETON, Model.LIBRARY_OBJECT)


def is_tuple_tree(target: tuple[Any, ...]) -> bool:
    level = [target]
    for _ in range(MAX_INLINE_DEPTH // 2):
        level = [x for outer in level[:MANY_PARTS] for x in outer[:MANY_PARTS] if type(x) is tuple]
    return bool(level)


def taken_in(t: Tracer, source: Source, target: Any, kind: type | None = None) -> v.Object | None:
    """The box for an outside object if it is on the heap, or else `None`. `kind` is given for a variable's record."""
    heap = t.hints.heap
    is_tree = heap.has_tuple_trees and type(target) is tuple and is_tuple_tree(target)
    if not (is_tree or source in heap.sources or (kind is None and id(target) in heap.shape_of)):
        return None
    if kind is Namespace:
        assert source.parent is not None
        source = source.parent
    elif kind is None:
        if (kind := samples.kind_on_heap(target)) is None:
            return None
        t.outside.guard("has_type", source, type(target))
    samples.catch_up_from(t, [shape := samples.shape_for_input(t, source, target, kind)])
    return v.on_heap(shape, t.inputs.take_handle(source, heap.number(shape)), born=0)


def read(t: Tracer, box: v.Box) -> Any:
    """What `Tracer.read` gives for a box that is on the heap."""
    if isinstance(box, v.Variable):
        return records.get(t, *_record_of(t, box))
    assert isinstance(box, v.Object)
    if box.kind is list:
        return v.Rows(box.shape, (box.handle,))
    return v.Entries.of({name: records.get(t, box, name) for name in records.names_of(t, box)})


def assign(t: Tracer, box: v.Box, value: Any) -> None:
    if not isinstance(box, v.Variable):
        raise _cannot_move(box)
    records.put(t, *_record_of(t, box), value)


def _record_of(t: Tracer, variable: v.Variable) -> tuple[v.Object, str]:
    if not v.is_on_heap(record := variable.cell or t.path.state.get(variable, variable.initial)):
        raise Unsupported(
            f"a closure that sees `{variable.name}` cannot be kept from one iteration of a loop to the next",
            "keep the values that it is made from",
        )
    return record, variable.name if record.kind is Namespace else CONTENTS
