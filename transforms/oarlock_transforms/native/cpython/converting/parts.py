"""Defines the whole conversion."""

from __future__ import annotations

from oarlock_transforms.native.core.builder import Unit
from oarlock_transforms.native.cpython.converting import (
    filling,
    giving,
    inputs,
    members,
    outputs,
    renewing_containers,
    renewing_records,
    rewrites,
    sets,
    taking,
    taking_texts,
    twins,
    wide_cells,
)
from oarlock_transforms.target import Target


def define(unit: Unit, target: Target) -> None:
    inwards, outwards = (
        (taking, taking_texts, filling, inputs),
        (giving, renewing_containers, renewing_records, rewrites, outputs),
    )
    for part in (twins, members, *inwards, *outwards, wide_cells, sets):
        part.define(unit, target)
