"""The `offload-element-loops` pass."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from mlir import ir

from oarlock_dialect.builder import build, decode, definition
from oarlock_dialect.lanes import Lanes
from oarlock_dialect.ops import effects, lowered
from oarlock_dialect.regions import blocks, operations, walk
from oarlock_dialect.types import INT64, is_buffer, type_of
from oarlock_transforms.functions import body_of, programs
from oarlock_transforms.gpu.outlining import PURE_DIALECTS, allocate, load, outline, store
from oarlock_transforms.gpu.words import count_words, from_words, to_words
from oarlock_transforms.native.core.builder import when, word

_ACCESSES = (lowered.load, lowered.store)
_POLLS = (effects.poll, lowered.poll_iterations)
_PORTABLE = (*_ACCESSES, *_POLLS, lowered.address, lowered.literal, lowered.exit_)


def offload_element_loops(module: ir.Module) -> None:
    """Make one kernel of each loop that only reads and writes single elements, so it waits for no copies.

    A check that fails leaves its number and its values in a report, from which the host raises the error.
    """
    names = map("loop_{}".format, itertools.count())
    for function in programs(module):
        for loop in list(_element_loops(body_of(function))):
            with loop.location:
                _offload(module, next(names), loop)


def _element_loops(block: ir.Block) -> Iterator[ir.Operation]:
    for step in operations(block):
        if step.name in ("scf.for", "scf.while") and all(map(_is_portable, inside := walk(step))):
            if any(definition(operation) in _ACCESSES for operation in inside):
                yield step
        else:
            for nested in blocks(step):
                yield from _element_loops(nested)


def _is_portable(operation: ir.Operation) -> bool:
    if (op := definition(operation)) is lowered.callback:
        steps = operations(operation.block)
        return definition(steps[steps.index(operation) + 1]) is lowered.exit_
    if op is lowered.stage or operation.name.startswith(PURE_DIALECTS):
        return not any(map(is_buffer, operation.operands))
    return op in _PORTABLE


def _offload(module: ir.Module, name: str, loop: ir.Operation) -> None:
    siblings = operations(loop.block)
    following, inside = siblings[siblings.index(loop) + 1], walk(loop)
    stages = [operation for operation in inside if definition(operation) is lowered.stage]
    callbacks = [operation for operation in inside if definition(operation) is lowered.callback]
    for operation in inside:
        if definition(operation) is lowered.literal:
            operation.move_before(loop)
        elif definition(operation) in _POLLS:
            operation.erase()
    with ir.InsertionPoint(loop):
        cells = [allocate(1, type_of(result).dtype) for result in loop.results]
        steps = [loop]
        if callbacks:
            report = allocate(3 + max((decode(x).attributes["word"] for x in stages), default=0), INT64)
            steps.insert(0, store(report, word(0).value))
    with ir.InsertionPoint(following):
        # The host's loads are made first, so that they take over every use but the kernel's stores.
        loads = [load(cell) for cell in cells]
        for result, loaded in zip(loop.results, loads, strict=True):
            result.replace_all_uses_with(loaded)
        steps += [store(cell, result) for cell, result in zip(cells, loop.results, strict=True)]
    with ir.InsertionPoint(loads[0].owner if loads else following):
        sites = [_report_failure(callback, number, report) for number, callback in enumerate(callbacks, 1)]
        outline(module, name, steps)
        if sites:
            failed = Lanes(load(report), INT64)
            for number, (site, staged) in enumerate(sites, 1):
                with when(failed.eq(number)):
                    _raise_again(site, staged, report)


def _report_failure(callback: ir.Operation, number: int, report: ir.Value) -> tuple[str, dict[int, Any]]:
    """Returns the callback's site, and the dtype that was staged at each word."""
    site, staged = decode(callback).attributes["site"], {}
    with ir.InsertionPoint(callback):
        for stage in (x for x in operations(callback.block) if definition(x) is lowered.stage):
            (value,), position = stage.operands, decode(stage).attributes["word"]
            staged[position] = type_of(value).dtype
            for k, part in enumerate(to_words(Lanes(value, staged[position]))):
                store(report, part.value, 1 + position + k)
            stage.erase()
        store(report, word(number).value)
    callback.erase()
    return site, staged


def _raise_again(site: str, staged: dict[int, Any], report: ir.Value) -> None:
    for position, dtype in staged.items():
        words = [Lanes(load(report, 1 + position + k), INT64) for k in range(count_words(dtype))]
        build(lowered.stage, from_words(words, dtype).value, word=position)
    build(lowered.callback, site=site)
    build(lowered.exit_, word(1).value)
