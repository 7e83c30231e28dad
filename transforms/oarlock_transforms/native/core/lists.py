"""Lists that change length at run time."""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes
from oarlock_transforms.native.core.builder import WORD, Unit, leave, return_if, when
from oarlock_transforms.native.core.frame import Block, Frame, Records
from oarlock_transforms.target import Target


def define(unit: Unit, target: Target) -> None:
    @unit.function
    def records_new(frame: Lanes, words: Lanes, counted: Lanes) -> Lanes:
        block = Block(unit.call("oar_allocate", frame, 6 * WORD))
        return_if(block.address.eq(0))
        block.holds_records, records = 1, Records(block.data)
        records.first, records.length, records.end = 0, 0, 0
        records.record_bytes, records.counted = words * WORD, counted
        records.storage = Frame(frame).permanent_block.address
        return block.address

    @unit.function
    def records_insert(frame: Lanes, address: Lanes, position: Lanes) -> None:
        """Open a gap for one record. Returns 1 if there is no memory."""
        records = Records(address)
        size = records.record_bytes
        used = records.length * size
        with when(~records.has_room):
            grown = Block(unit.call("oar_allocate", frame, 2 * (used + size)))
            return_if(grown.address.eq(0), 1)
            unit.call("memmove", grown.data, records.first, used)
            Block(records.storage).release(unit, Frame(frame))
            records.storage, records.first, records.end = (
                grown.address,
                grown.data,
                grown.data + grown.capacity,
            )
        gap = records.record(position)
        with when(position < records.length):
            unit.call("memmove", gap.address + size, gap.address, used - position * size)
        records.add_blank(position, Frame(frame))

    @unit.function
    def records_remove(frame: Lanes, address: Lanes, position: Lanes) -> None:
        records = Records(address)
        size, gap = records.record_bytes, records.record(position)
        with when(records.counted.ne(0)):
            Block(gap[0]).release(unit, Frame(frame))
        records.length -= 1
        with when(position.eq(0)):
            records.first += size
            leave()
        unit.call("memmove", gap.address, gap.address + size, (records.length - position) * size)
