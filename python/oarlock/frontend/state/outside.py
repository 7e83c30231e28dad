"""The objects outside a trace: what it has read of them and written to them, and the guards that it relies on."""

from __future__ import annotations

import collections
import itertools
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from oarlock.frontend.model import values as v
from oarlock.frontend.provenance import is_library_stand_in, is_stand_in
from oarlock.frontend.state.accesses import WHOLE, Accesses
from oarlock.frontend.state.loop_context import LoopContext
from oarlock.frontend.state.path import PathState
from oarlock.runtime.signatures import Guard, Source
from oarlock.runtime.storage import Entries, slots_of, stored_attributes
from oarlock_dialect.schema import Unsupported


class Moment(NamedTuple):
    """Two that are equal have the same changes pending."""

    version: int
    contents: dict[v.Box, v.Exactly]


class OutsideState:
    def __init__(self, path: PathState, loops: LoopContext) -> None:
        self._path, self._loops = path, loops
        self.guards: dict[Guard, int] = {}
        """With the time at which the trace last relied on each."""
        self.accesses = Accesses()
        self.objects: dict[Source, int] = {}
        """The number of each live object that a template names."""
        self.classes: dict[v.Box, type] = {}
        """The class that each class attribute belongs to."""
        self.written: dict[tuple[int, Any], tuple[v.Box, Entries]] = {}
        """By live object and key, the box that each update is for, and where its value is kept."""
        self.version = 0
        """How many assignments to outside boxes have been traced."""
        self.edit_counts: dict[tuple[v.Box, Any], float] = collections.defaultdict(int)
        """For a list that is left in place: how often, at most, each kind of edit has been made."""
        self.keys: dict[Source, Any] = {}
        """The keys that are used in the dicts which are left in place, as they are in this call."""
        self.fetched: dict[Source, dict[Source, Source | None]] = collections.defaultdict(dict)
        """For a container that is left in place: by its position or key, each item that is read, if it is there."""
        self._changed: dict[v.Box, int] = {}
        """The boxes that some path has assigned to, with the `version` before the last time."""
        self._targets: dict[v.Box, Any] = {}
        self._appended: set[v.Box] = set()
        self._vet: Callable[[Guard], None] = lambda guard: None

    def guard(self, test: str, source: Source, expected: Any) -> None:
        if not (test == "identical" and source.step == "root"):
            guard = Guard(test, source, expected, expected if test in ("lacks", "same", "distinct") else None)
            self._vet(guard)
            self.guards[guard] = v.tick()

    def vet_guards(self, vet: Callable[[Guard], None]) -> None:
        self._vet = vet

    def require(self, source: Source) -> None:
        """A template names the object at `source`, so there must be one, whatever it is."""
        self.guard("same", source, source)

    def is_guarded(self, source: Source) -> bool:
        """Whether a guard holds `source` to the object that it is now."""
        return Guard("identical", source, None) in self.guards

    def live_object(self, source: Source) -> list[Any]:
        """The template for the object at `source`."""
        return ["object", self.objects.setdefault(source, len(self.objects))]

    def written_object(self, box: v.Box, source: Source, key: Any, kept_in: Entries) -> list[Any]:
        """As `live_object`, for the object whose `key` a change to `box` is written to."""
        target = self.live_object(source)
        self.written[target[1], key] = box, kept_in
        return target

    def add_box(self, box: v.Box, target: Any) -> None:
        """`box` stands for the real object `target`, or for an entry of it."""
        self._targets[box] = target

    def objects_in_boxes(self) -> list[v.Object]:
        """Those of the outside lists, dicts and instances that are mutable."""
        boxes = (box for box in self._targets if isinstance(box, v.Object))
        return [x for x in boxes if not is_library_stand_in(x.kind) and type(self._targets[x]) is not tuple]

    def target_of(self, box: v.Box) -> Any:
        return self._targets[box]

    def count_edit(self, box: v.Box, kind: Any, times: float) -> None:
        self.edit_counts[box, kind] += times

    def note_fetched(self, container: Source, key: Source, item: Source | None) -> None:
        self.fetched[container][key] = item

    def note_key(self, source: Source, key: Any) -> None:
        self.keys[source] = key

    def add_appended(self, box: v.Box, target: Any) -> None:
        """`box` holds what is appended to the real list `target`, whose own items are not read."""
        self.add_box(box, target)
        self._appended.add(box)

    def add_class_attribute(self, box: v.Box, kind: type) -> None:
        self.classes[box] = kind

    def note_assignment(self, box: v.Box, value: Any) -> None:
        self._changed[box] = self.version
        self.version += 1
        self.accesses.note_write(box, WHOLE, value)

    def has_pending_changes(self) -> bool:
        """Whether this path has changed something outside, which is still to be written back."""
        return not self._path.state.keys().isdisjoint(self._changed)

    def moment(self) -> Moment:
        state = self._path.state
        return Moment(self.version, {box: v.Exactly(state[box]) for box in self._changed if box in state})

    def note_contents(self, box: v.Box, value: Any) -> None:
        """An outside variable or list has been read. The entries of a dict or an instance are noted singly."""
        if not isinstance(box, v.Object) or (box.kind is list and not self.is_log(box)):
            self.accesses.note_read(box, WHOLE, value, bool(self._loops.enclosing))
            self.accesses.note_source(self.source_of(box, WHOLE))

    def note_entry(self, box: v.Object, key: Any, value: Any) -> None:
        if box.source is not None and not is_stand_in(box.kind):
            found = None if value is v.UNBOUND and box.kind is dict else value
            self.accesses.note_read(box, key, found, bool(self._loops.enclosing))

    def first_held(self, box: v.Box, key: Any) -> Any:
        """What a location held when the call began."""
        if key is WHOLE:
            return box.initial
        return box.initial.parts[key] if isinstance(box.initial, v.Items) else box.initial.as_dict().get(key)

    def is_assigned(self, box: v.Box, key: Any) -> bool:
        """Whether this path may have written to a location."""
        if (held := self._path.state.get(box)) is None or key is WHOLE:
            return box in self._path.state
        options = held.options.values() if isinstance(held, v.Choice) else [held]
        return any(not isinstance(x.as_dict().get(key), v.Unread) for x in options)

    def source_of(self, box: v.Box, key: Any) -> Source:
        """Where a variable, a whole list, or one entry of an outside object is."""
        assert box.source is not None
        if isinstance(first := self.first_held(box, key), v.Unread):
            return first.source
        if not isinstance(box, v.Object):
            return box.source.attribute("cell_contents") if self.is_cell(box) else box.source.item(box.name)
        if key is WHOLE:
            return box.source
        return box.source.item(key) if box.kind is dict else stored_at(box.source, box.kind, key)

    def note_missing(self, box: v.Object, key: Any) -> None:
        """The trace relies on an outside dict or instance not having `key`."""
        box = v.holder_of(box)
        if box.source is None or key in box.initial.key or v.public_type(box) is not box.kind:
            return
        self.accesses.absent.add((box, key))
        if box.kind is dict:
            self.guard("lacks", box.source, key)
        elif key in slots_of(box.kind):
            self.note_keys(box)
        elif box.kind.__dictoffset__:
            self.guard("lacks", box.source.attribute("__dict__"), key)

    def note_overwritten(self, box: v.Object, key: Any, entries: Mapping[Any, Any]) -> None:
        """Changes are written back in the order of `entries`, which shows if a later call finds `key` missing."""
        if isinstance(first := self.first_held(box, key), v.Unread):
            later = itertools.dropwhile(lambda other: other != key, entries)
            is_overtaken = (x != key and entries[x] is not self.first_held(box, x) for x in later)
            if type(key) is not str or any(is_overtaken):  # Other keys may be equal, and yet not the same.
                self.require(first.source)

    def note_keys(self, box: v.Object) -> None:
        """The trace relies on all the keys of an outside dict or instance, and on their order."""
        box = v.holder_of(box)
        if box.source is not None and isinstance(box.initial, v.Entries) and v.public_type(box) is box.kind:
            self.accesses.note_read(box, WHOLE)
            self.guard(
                "has_keys",
                box.source if box.kind is dict else box.source.result_of(stored_attributes),
                box.initial.key,
            )

    def note_identities(self, changed: Iterable[v.Box]) -> None:
        """The trace relies on the `changed` boxes sharing their storage with no other outside box."""
        stores = {box: self._storage(box) for box in self._targets}
        for box in changed:
            source, store = stores.pop(box)
            for other, (other_source, other_store) in stores.items():
                is_rooted = source.step == other_source.step == "root"
                if store is other_store and not self._are_parts_of_one(box, other):
                    raise Unsupported(
                        f"`{source or box.name}` is changed here, and is also `{other_source or other.name}`: "
                        "compiled code cannot follow a `__dict__` that has another name",
                        "reach its entries in one way only",
                    )
                if store is not other_store and type(store) is type(other_store) and not is_rooted:
                    self.guard("distinct", source, other_source)

    def share_storage(self, a: v.Box, b: v.Box) -> bool:
        (first, mine), (second, theirs) = self._storage(a), self._storage(b)
        self.guard("same" if mine is theirs else "distinct", first, second)
        return mine is theirs

    def _storage(self, box: v.Box) -> tuple[Source, Any]:
        """The object that a change to `box` is written to: for an instance, its `__dict__`."""
        assert box.source is not None
        target = self._targets[box]
        if isinstance(box, v.Object) and box.kind not in (list, dict) and not is_stand_in(box.kind):
            if box.kind.__dictoffset__:
                return box.source.attribute("__dict__"), vars(target)
        return box.source, target

    def _are_parts_of_one(self, a: v.Box, b: v.Box) -> bool:
        """Whether both are variables of one namespace, or a collection and what its stand-in holds."""
        return type(a) is type(b) and self._targets[a] is self._targets[b]

    def is_appended(self, box: v.Box) -> bool:
        return box in self._appended

    def is_log(self, box: v.Box) -> bool:
        """Whether it holds only changes to a container."""
        return self.is_appended(box) or isinstance(box.initial, v.Edits)

    def can_publish(self, box: v.Box) -> bool:
        """Whether the changes in `box` can be written back again and again."""
        is_bounded = self.is_appended(box) and getattr(self._targets[box], "maxlen", None) is not None
        return not (is_bounded or isinstance(box.initial, v.Edits))

    def has_changed(self, box: v.Box | None) -> bool:
        """Whether any path so far has assigned to it."""
        return box in self._changed

    def changed_since(self, version: int) -> list[v.Box]:
        return [box for box, before in self._changed.items() if before >= version]

    def is_cell(self, box: v.Box) -> bool:
        return isinstance(self._targets[box], types.CellType)


def stored_at(source: Source, kind: type, name: str) -> Source:
    """Where an instance stores an attribute. A guard must not fall back on its class, or run the user's code."""
    members = [vars(base)[key] for key in (name, "__getattr__") for base in kind.__mro__ if key in vars(base)]
    if all(type(x) is types.MemberDescriptorType for x in members):
        return source.attribute(name)
    slot = slots_of(kind).get(name)
    stored = source.attribute("__dict__").item(name) if slot is None else source.result_of(slot.__get__)
    return stored.spelt(str(source.attribute(name)))
