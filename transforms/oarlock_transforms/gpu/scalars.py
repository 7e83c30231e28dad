"""The `offload-scalars` pass."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from mlir import ir

from oarlock_dialect.builder import Instruction, build, definition
from oarlock_dialect.ops import arrays, lowered
from oarlock_dialect.regions import blocks, flows, operations, producer, reached, walk
from oarlock_dialect.types import INT64, PY_INT, Buffer, is_buffer, to_mlir, type_of
from oarlock_transforms.functions import body_of, kernels, name_of, programs, remove_unused_kernels, retype
from oarlock_transforms.gpu import outlining
from oarlock_transforms.gpu.outlining import PURE_DIALECTS, SERIAL, free_values
from oarlock_transforms.gpu.work import Work, steering_nodes
from oarlock_transforms.kernel_ir.kernel import read_kernel
from oarlock_transforms.native.core.builder import word

_CONTROLS = {"scf.if": 1, "scf.condition": 1, "scf.for": 3, "scf.while": 0, "scf.yield": 0}
"""How many leading operands steer each op. It only hands the others on."""

_OBSERVERS = (
    lowered.load,
    lowered.callback,
    lowered.set_checkpoint,
    lowered.exit_,
    lowered.foreign,
    lowered.inner_loop,
    lowered.call_address,
)


def offload_scalars(module: ir.Module) -> None:
    """Keep a scalar that was read from an array on the device, unless the host has to know it.

    The host has to know conditions, sizes, and what it prints or returns. Any other such scalar lives in a
    cell, a buffer of one element that never changes. Kernels of one thread do its arithmetic, and all stores.
    """
    offloader = _Offloader(module)
    for function in programs(module):
        offloader.offload(body_of(function))
    remove_unused_kernels(module)


def _is_pure(step: ir.Operation) -> bool:
    return step.name not in ("scf.yield", "scf.condition") and all(
        x.name.startswith(PURE_DIALECTS) and not any(map(is_buffer, x.operands)) for x in walk(step)
    )


def _steps(block: ir.Block) -> Iterator[ir.Operation]:
    """Every op, but a pure one counts as one with all that is nested in it."""
    for step in operations(block):
        yield step
        if step.regions and not _is_pure(step):
            for nested in blocks(step):
                yield from _steps(nested)


class _Offloader:
    def __init__(self, module: ir.Module) -> None:
        self.module, self.kernels = module, {name_of(kernel): kernel for kernel in kernels(module)}
        self.names = map("scalars_{}".format, itertools.count())
        self._steering, self._variant = (
            functools.cache(self._find_steering),
            functools.cache(self._new_variant),
        )

    def offload(self, body: ir.Block) -> None:
        self.cells: dict[ir.Value, ir.Value] = {}
        self.stand_ins: list[ir.Operation] = []
        self.entry, self.resident = body, self._resident_values(steps := list(_steps(body)))
        for control in [step for step in steps if step.regions and not _is_pure(step)]:
            self._carry_cells(control)
        self._rewrite(body)
        for load in self.stand_ins:
            load.erase()

    def _find_steering(self, name: str) -> list[int]:
        """The positions of the arguments that a kernel's launcher reads."""
        if SERIAL in self.kernels[name].attributes:
            return []
        kernel, parameters = read_kernel(self.kernels[name])
        steering = set(steering_nodes(Work.of(kernel)))
        return [position for position, parameter in enumerate(parameters) if parameter in steering]

    def _resident_values(self, steps: list[ir.Operation]) -> set[ir.Value]:
        sources, users, wanted, loaded = defaultdict(list), defaultdict(list), [], []
        for step in steps:
            op, operands = definition(step), list(step.operands)
            edges: Iterable[tuple[ir.Value, ir.Value]] = ()
            if op is lowered.load or _is_pure(step):
                edges = itertools.product(free_values([step]), step.results)
                loaded += list(step.results) * (op is lowered.load)
            elif step.name in _CONTROLS:
                edges = flows(step)
                wanted += operands[: _CONTROLS[step.name]]
            elif step.name == "func.call":
                wanted += [operands[k] for k in self._steering(step.attributes["callee"].value)]
            elif op is not lowered.store:
                wanted += operands
            for given, taken in edges:
                sources[taken].append(given)
                users[given].append(taken)
        on_host = reached(wanted, sources)
        return reached((value for value in loaded if value not in on_host), users)

    def _carry_cells(self, control: ir.Operation) -> None:
        """Where an `scf` op hands on a scalar of the device, it now hands on its cell."""
        bodies = blocks(control)
        ends = [operations(body)[-1] for body in bodies]
        handovers = [(end, _CONTROLS[end.name], control.results) for end in ends]
        if control.name == "scf.for":
            handovers.append((control, 3, control.results))
        elif control.name == "scf.while":
            handovers[1:] = [(giver, 0, bodies[0].arguments) for giver in (ends[1], control)]
        for giver, skipped, takers in handovers:
            for position, taker in enumerate(takers, skipped):
                if taker in self.resident and (given := giver.operands[position]) not in self.resident:
                    with ir.InsertionPoint(giver), giver.location:
                        giver.operands[position] = cell = outlining.allocate(1, type_of(given).dtype)
                        outlining.store(cell, given)
        for taker in (*control.results, *(x for body in bodies for x in body.arguments)):
            if taker in self.resident:
                self._make_cell(taker)

    def _make_cell(self, taker: ir.Value) -> None:
        """Its users get a load in its place, until each of them is rewritten to take the cell."""
        self.resident.remove(taker)
        taker.set_type(to_mlir(Buffer(type_of(taker).dtype)))
        with ir.InsertionPoint.at_block_begin(self.entry), self.entry.owner.location:
            loaded = outlining.load(taker)
        taker.replace_all_uses_except(loaded, loaded.owner.operation)
        self.resident.add(loaded)
        self._stands_for_cell(loaded.owner.operation)

    def _stands_for_cell(self, load: ir.Operation) -> None:
        self.cells[load.result] = load.operands[0]
        self.stand_ins.append(load)

    def _rewrite(self, block: ir.Block) -> None:
        """Gather the device's steps, up to the next one that must come after them."""
        group: list[ir.Operation] = []
        for step in operations(block):
            op = definition(step)
            if any(result in self.cells for result in step.results):
                continue
            if not step.results and _is_pure(step):
                step.erase()  # An empty branch, whose condition the host may not have.
            elif op is lowered.store or not self.resident.isdisjoint(step.results):
                if op is lowered.load and _reads_a_cell(step):
                    self._stands_for_cell(step)
                else:
                    group.append(step)
            elif not _is_pure(step) and (op is None or op in _OBSERVERS):
                with ir.InsertionPoint(step), (group or [step])[0].location:
                    self._launch(group)
                group = []
                self._pass_cells(step)
                for nested in blocks(step):
                    self._rewrite(nested)

    def _launch(self, group: list[ir.Operation]) -> None:
        inside = {operation for step in group for operation in walk(step)}
        results = [x for step in group for x in step.results]
        for result in (x for x in results if any(use.owner.operation not in inside for use in x.uses)):
            self.cells[result] = outlining.allocate(1, type_of(result).dtype)
            group.append(outlining.store(self.cells[result], result))
        if any(definition(step) is lowered.store for step in group):
            outlining.outline(self.module, next(self.names), group, self.cells.get)
            return
        self.resident.difference_update(results)
        for step in reversed(group):
            step.erase()

    def _pass_cells(self, step: ir.Operation) -> None:
        positions = tuple(k for k, operand in enumerate(step.operands) if operand in self.resident)
        for position in positions:
            step.operands[position] = self.cells[step.operands[position]]
        if positions and step.name == "func.call":
            variant = self._variant(step.attributes["callee"].value, positions)
            step.attributes["callee"] = ir.FlatSymbolRefAttr.get(variant)

    def _new_variant(self, name: str, positions: tuple[int, ...]) -> str:
        """A copy of a kernel, which takes cells for the arguments at `positions`."""
        copy = self.kernels[name].clone(ir.InsertionPoint(self.module.body)).operation
        copy.attributes["sym_name"] = ir.StringAttr.get("_".join([name, "cells", *map(str, positions)]))
        with ir.InsertionPoint.at_block_begin(body := body_of(copy)), copy.location:
            if SERIAL in copy.attributes:
                zero = word(0).value
            else:
                zero = build(arrays.constant, value=np.zeros((), INT64), type=PY_INT)
            for argument in (body.arguments[position] for position in positions):
                scalar = argument.type
                argument.set_type(to_mlir(Buffer(type_of(argument).dtype)))
                loaded = Instruction(lowered.load, [argument, zero], {}).create(scalar)
                argument.replace_all_uses_except(loaded, loaded.owner.operation)
        retype(copy)
        return name_of(copy)


def _reads_a_cell(load: ir.Operation) -> bool:
    """Whether the buffer has one element and is written only before `load`, as a reduction's result is."""
    source = producer(load.operands[0])
    if source is None or definition(source) is not lowered.alloc or source.block != load.block:
        return False
    count, users = producer(source.operands[0]), (use.owner.operation for use in source.result.uses)
    is_single = count is not None and count.name == "arith.constant" and count.attributes["value"].value == 1
    return is_single and all(
        user == load
        or (user.name == "func.call" and user.block == load.block and user.is_before_in_block(load))
        for user in users
    )
