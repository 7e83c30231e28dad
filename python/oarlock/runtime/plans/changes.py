"""The steps that prepare for a call which changes outside objects."""

from __future__ import annotations

import functools
from typing import Any

from oarlock.runtime.plans.guards import add_guard
from oarlock.runtime.plans.table import TableWriter
from oarlock.runtime.shared_state.claims import Lease
from oarlock.runtime.shared_state.following import Follower
from oarlock.runtime.shared_state.write_back import WriteBack, same_items
from oarlock.runtime.signatures import (
    ALL_ITEMS,
    Signature,
    Source,
)
from oarlock.runtime.storage import ABSENT


def take_lease(table: TableWriter, signature: Signature) -> list[int]:
    """Wait for other calls that read and change the same things, and copy the lists among those."""
    places = [place for place, change in signature.changes.items() if change.is_read]
    if not places:
        return []
    targets = [signature.objects[number] for number, _ in places]
    on_the_way = {source for target in targets for source in target.path}
    for guard in signature.guards:
        if guard.test in ("has_type", "has_keys") and guard.source in on_the_way:
            add_guard(table, guard)
    lease = table.call(functools.partial(Lease, [key for _, key in places]), [*map(table.register, targets)])
    table.forget_registers()  # What was fetched before the wait may have been replaced.
    for (_, key), target in zip(places, targets, strict=True):
        if key is ALL_ITEMS:
            table.register(target.result_of(list))
    return [lease]


def open_write_back(table: TableWriter, signature: Signature, lease: list[int]) -> int:
    """The `WriteBack` starts from the very objects that the guards and the inputs saw."""
    changes = signature.changes
    seen = {
        place: table.registers[source]
        for place, change in changes.items()
        if (source := change.source.result_of(list) if change.key is ALL_ITEMS else change.source)
        in table.registers
    }
    absent = {place: ABSENT for place, change in changes.items() if change.is_new}
    waits = signature.watched is not None
    checked = [place for place in changes if (place in seen if place[1] is ALL_ITEMS else waits)]
    names = [*table.places] if waits else []
    sources = [
        *(signature.objects[number] for number, _ in checked),
        *map(Source.argument, names),
        *(x for x in signature.watched or () if isinstance(x, Source)),
    ]

    def opened(values: tuple[Any, ...]) -> WriteBack | None:
        given = iter(values)
        found: dict[Any, Any] = dict(zip(seen, given, strict=False)) | absent
        for place, target in zip(checked, given, strict=False):
            if place[1] is not ALL_ITEMS:
                found.setdefault(place, changes[place].storage.get(target, place[1]))
            elif not same_items(found[place], target):  # It changed while the guards were reading it.
                return None
        write_back = WriteBack(changes, found)
        if waits:
            arguments, claim = dict(zip(names, given, strict=False)), values[-1].claim if lease else None
            write_back.follower = Follower(signature, arguments, [*given], write_back, claim)
        return write_back

    return table.call(opened, [*seen.values(), *map(table.register, sources), *lease])
