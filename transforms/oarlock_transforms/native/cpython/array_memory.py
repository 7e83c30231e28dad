"""Blocks that NumPy arrays own: the functions of a `PyDataMem_Handler`, which frees and resizes our results."""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes, lesser
from oarlock_transforms.native.core.builder import WORD, Unit, return_if
from oarlock_transforms.native.core.frame import BLOCK_WORDS, Block
from oarlock_transforms.target import Target


def define(unit: Unit, target: Target) -> None:
    def block_of(data: Lanes) -> Block:
        return Block(data - BLOCK_WORDS * WORD)

    @unit.function
    def handler_malloc(context: Lanes, size: Lanes) -> Lanes:
        block = Block(unit.call("oar_new_block", size))
        return_if(block.address.eq(0))
        return block.data

    @unit.function
    def handler_calloc(context: Lanes, count: Lanes, size: Lanes) -> Lanes:
        data = handler_malloc(context, count * size)
        return_if(data.eq(0))
        return unit.call("memset", data, 0, count * size)

    @unit.function
    def handler_free(context: Lanes, data: Lanes, size: Lanes) -> None:
        unit.call("oar_drop_block", block_of(data).address)

    @unit.function
    def handler_realloc(context: Lanes, data: Lanes, size: Lanes) -> Lanes:
        moved = handler_malloc(context, size)
        return_if(moved.eq(0))
        unit.call("memmove", moved, data, lesser(size, block_of(data).capacity))
        handler_free(context, data, 0)
        return moved

    @unit.function
    def drop_owner(owner: Lanes) -> None:
        unit.call("Py_DecRef", owner)
