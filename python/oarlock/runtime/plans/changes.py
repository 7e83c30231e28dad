"""The steps that prepare for a call which changes outside objects, and the recipes that write the changes."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

from oarlock.runtime.plans.guards import add_guard
from oarlock.runtime.plans.releases import HAS_WATCHERS, VERSION_STEP, WATCHER_BITS
from oarlock.runtime.plans.table import Recipe, TableWriter
from oarlock.runtime.shared_state.following import Follower
from oarlock.runtime.shared_state.write_back import WriteBack, same_items
from oarlock.runtime.signatures import ALL_ITEMS, Guard, Signature, Source
from oarlock.runtime.storage import ABSENT, BY_CLASS, CLASS_DICT
from oarlock.runtime.templates import mentioned

UPDATES = ("set_entry", "set_attribute", "set_items", "extend_items", "published")
_UNSEEN, _SEEN_ABSENT = -1, -2
_MODEL_NUMBER = 1 << 20
"""It has one digit. A small int would not do, since Python 3.14 marks those as immortal beside their size."""


class PlainNumber(NamedTuple):
    """A new value that is a Python `float` or `int` on every path."""

    kind: type
    position: int
    keeper: int
    """The register that keeps its object for its other uses, or -1."""


def take_claim(table: TableWriter, signature: Signature) -> list[Guard]:
    """Wait for other calls that read and change the same things, and copy the lists among those.

    Gives the guards that it has tested for good.
    """
    places = [place for place, change in signature.changes.items() if change.is_read]
    targets = [signature.objects[number] for number, _ in places]
    on_heap = signature.written_on_heap
    if not (places or on_heap):
        return []
    on_the_way = {source for target in (*targets, *(x for x, _ in on_heap)) for source in target.path}
    tested = [x for x in signature.guards if x.test in ("has_type", "has_keys") and x.source in on_the_way]
    for guard in tested:
        add_guard(table, guard)
    claimed = [*zip(targets, (key for _, key in places), strict=True), *on_heap]
    locations = [(table.register(target), hash(key)) for target, key in claimed]
    table.step("claim", len(locations), table.address(*(word for location in locations for word in location)))
    table.forget_registers()  # What was fetched before the wait may have been replaced.
    for place, target in zip(places, targets, strict=True):
        if place[1] is ALL_ITEMS and not signature.changes[place].is_edited:
            table.register(target.result_of(list))
    return [x for x in tested if x.test == "has_type" and x.source.parent is None]


class Changes:
    """Writes a call's changes natively. The `WriteBack` that merges them with others is made only on demand.

    That starts from the very objects that the guards and the inputs saw.
    """

    def __init__(self, table: TableWriter, signature: Signature, sites: Iterable[dict[str, Any]]) -> None:
        self._table, self._signature, changes = table, signature, signature.changes
        self._seen = {
            place: table.registers[source]
            for place, change in changes.items()
            if not change.is_edited
            if (source := change.source.result_of(list) if change.key is ALL_ITEMS else change.source)
            in table.registers
        }
        self._waits = signature.watched is not None
        self._checked = [x for x in changes if (x in self._seen if x[1] is ALL_ITEMS else self._waits)]
        publishes = any(any(mentioned(site.get("action"), kind)) for site in sites for kind in UPDATES)
        is_by_class = any(change.storage is BY_CLASS for change in changes.values())
        self.is_native = not (self._waits or self._checked or publishes or is_by_class)
        """Otherwise the `WriteBack` is made as the call begins, and writes everything."""
        if self.is_native:
            self._register = table.new_register()
            opening = table.called(self._opened, [table.tuple_of(self._ingredients())])
            self.write_back = table.recipe("once", 0, table.address(*opening), self._register)
        else:
            self._register = table.call(self._opened, self._ingredients())
            (self.write_back,) = table.in_registers([self._register])

    def _ingredients(self) -> list[Recipe]:
        table, signature = self._table, self._signature
        sources = [
            *(signature.objects[number] for number, _ in self._checked),
            *map(Source.argument, table.places if self._waits else ()),
            *(x for x in signature.watched or () if isinstance(x, Source)),
        ]
        return [
            table.recipe("claim", 0),
            *table.in_registers([*self._seen.values(), *map(table.register, sources)]),
        ]

    def _opened(self, values: tuple[Any, ...]) -> WriteBack | None:
        changes, claim, given = self._signature.changes, values[0], iter(values[1:])
        found: dict[Any, Any] = dict(zip(self._seen, given, strict=False))
        found |= {place: ABSENT for place, change in changes.items() if change.is_new}
        for place, target in zip(self._checked, given, strict=False):
            if place[1] is not ALL_ITEMS:
                found.setdefault(place, changes[place].storage.get(target, place[1]))
            elif not same_items(found[place], target):  # It changed while the guards were reading it.
                return None
        write_back = WriteBack(changes, found, is_last=self.is_native)
        if self._waits:
            arguments = dict(zip(self._table.places, given, strict=False))
            give_way = functools.partial(self._table.core.call, "give_way", claim) if claim else None
            write_back.follower = Follower(self._signature, arguments, [*given], write_back, give_way)
        return write_back

    def set(self, number: int, key: Any, value: Recipe, plain: PlainNumber | None) -> Recipe:
        table, objects, place = self._table, self._signature.objects, (number, key)
        change, owner = self._signature.changes[place], objects[number]
        seen = _SEEN_ABSENT if change.is_new else self._seen.get(place, _UNSEEN)
        may_be_watched = HAS_WATCHERS and change.storage is CLASS_DICT  # The entry tests only dicts for that.
        in_place: tuple[int, ...] = (0,)
        if plain and seen >= 0 and change.source not in objects and not may_be_watched:
            model = table.keep(plain.kind(_MODEL_NUMBER))
            in_place = model, plain.position, plain.keeper, WATCHER_BITS, VERSION_STEP

        def merge(write_back: WriteBack, target: Any, value: Any) -> None:
            write_back.set(number, target, key, value)

        location = table.address(
            *table.key(key),
            table.register(owner),
            table.storage(change.storage),
            seen,
            id(ABSENT),
            table.address(*self.write_back),
            table.keep(merge),
            *in_place,
        )
        return table.recipe("set", 0, table.address(*value), location)

    def extend(self, number: int, items: Recipe) -> Recipe:
        table = self._table
        return table.recipe(
            "extend", 0, table.address(*items), table.register(self._signature.objects[number])
        )

    def end(self) -> Recipe:
        """Raises if some change could not be merged."""
        ending = self._table.called(WriteBack.end_publication, [self.write_back])
        return self._table.recipe("if_set", 0, self._table.address(*ending), self._register)
