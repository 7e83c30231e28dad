"""Writes the table that the native entry follows for one way of calling one program.

`oarlock_transforms.native.cpython` defines the table's three parts: `entry.Plan`, the steps of `guards`
and the recipes of `boxing`.
"""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.runtime import float_errors, linker
from oarlock.runtime.claims import Turn
from oarlock.runtime.following import Follower
from oarlock.runtime.signatures import (
    ALL_ITEMS,
    Guard,
    Input,
    Layout,
    Signature,
    Source,
    has_keys,
    same_constant,
)
from oarlock.runtime.storage import ABSENT
from oarlock.runtime.templates import (
    Filler,
    builtin_exception,
    callers_at,
    kept_exceptions,
    located,
    mentioned,
)
from oarlock.runtime.write_back import WriteBack, same_items
from oarlock.tensor import Tensor

_C_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400
_NUMBER_BOXES = {"b": "bool", "i": "int", "u": "int", "f": "float", "c": "complex"}
_FUNCTION_PARTS = {"__code__": "code_is", "__globals__": "globals_are"}
Recipe = list[int]


@dataclass(frozen=True)
class CallForm:
    """How a call passes its arguments: what the entry sees before it looks at any of them."""

    positional: int
    keywords: tuple[str, ...]


@dataclass(frozen=True)
class Program:
    """A linked executable."""

    library: linker.Library
    interface: dict[str, Any]
    counters: np.ndarray
    """Where a timed build adds up the runs and the nanoseconds of each kernel."""


def overlap_pairs(signature: Signature) -> list[tuple[int, int]]:
    """The inputs whose overlap a write could show. Each written one is paired with itself too."""
    arrays = [number for number, given in enumerate(signature.inputs) if given.kind == "array"]
    pairs = itertools.combinations_with_replacement(arrays, 2)
    return [pair for pair in pairs if not {*pair}.isdisjoint(signature.written)]


def overlaps_itself(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether two indices may name one element: a step along some axis is within reach of the smaller ones."""
    axes = [(abs(stride), size - 1) for size, stride in zip(shape, strides, strict=True) if size > 1]
    return 0 not in shape and any(
        step <= sum(other * count for other, count in axes if other <= step) - step * steps
        for step, steps in axes
    )


class Plan:
    """`entry` runs the program if a call fits, and otherwise calls the fallback.

    `places` gives each argument's position in the call, or the source of its default. Without a
    program the plan only tests the guards, and returns `True`.
    """

    def __init__(
        self,
        signature: Signature,
        form: CallForm,
        places: Mapping[str, int | Source],
        tensors: frozenset[int],
        layout: Layout | None = None,
        program: Program | None = None,
        core: linker.Core | None = None,
    ) -> None:
        self.signature, self.tensors, self.core = signature, tensors, core or linker.core()
        self._places, self._argument_count = places, form.positional + len(form.keywords)
        self._registers: dict[Source, int] = {}
        self._register_count = self._argument_count
        self._steps: list[int] = []
        self._kept: list[Any] = [program]
        if program:
            self._step("context_passes", *float_errors.STEP_OPERANDS)
        turn = self._take_turn() if program else []
        for guard in signature.guards:
            self._guard(guard)
        input_words = self._take_inputs(layout)
        has_changes = program and (signature.changes or signature.watched is not None)
        self._write_back = [self._open_write_back(turn)] if has_changes else []
        interface: dict[str, Any] = (
            program.interface if program else {"results": [], "sites": [], "output_words": 1}
        )
        result, finish = (
            self._result(interface["results"]) if program else (self._recipe("object", 0, id(True)), None)
        )
        sites = [self._site(site) for site in interface["sites"]]
        self._table = self._words(
            0,
            form.positional,
            self._keep(form.keywords) if form.keywords else 0,
            self._argument_count,
            self._register_count,
            input_words + 1,
            interface["output_words"],
            self._address(*self._steps, 0),
            program.library[interface["symbol"]] if program else 0,
            self._address(*result),
            self._keep(finish) if finish else 0,
            self._address(*(word for recipe, _ in sites for word in recipe)),
            self._address(*(self._keep(handler) for _, handler in sites)),
        )
        self.entry = self.core.entry(ctypes.addressof(self._table), self._kept)

    def fall_back_to(self, function: Callable[..., Any]) -> None:
        self._table[0] = self._keep(function)

    def _keep(self, thing: object) -> int:
        self._kept.append(thing)
        return id(thing)

    def _words(self, *words: int) -> Any:
        self._keep(table := (ctypes.c_int64 * len(words))(*words))
        return table

    def _address(self, *words: int) -> int:
        return ctypes.addressof(self._words(*words))

    def _step(self, name: str, *operands: int) -> None:
        self._steps += [self.core[f"step_{name}"], *operands]

    def _register(self, source: Source) -> int:
        if source.step == "argument":
            place = self._places[source.key]
            return place if isinstance(place, int) else self._register(place)
        if source not in self._registers:
            parent = [] if source.parent is None else [self._register(source.parent)]
            self._registers[source] = self._new_register()
            self._step(source.step, self._registers[source], *parent, self._keep(source.key))
        return self._registers[source]

    def _new_register(self) -> int:
        self._register_count += 1
        return self._register_count - 1

    def _in_registers(self, registers: Sequence[int]) -> list[Recipe]:
        return [self._recipe("register", 0, register) for register in registers]

    def _call(self, function: Callable[..., Any], registers: Sequence[int]) -> int:
        """Add a step that calls `function` with a tuple of what `registers` hold. Gives the result's register."""
        recipe = self._address(*self._tuple(self._in_registers(registers)))
        self._step("call", result := self._new_register(), recipe, self._keep(function))
        return result

    def _take_turn(self) -> list[int]:
        """Wait for other calls that read and change the same things, and copy the lists among those."""
        signature = self.signature
        places = [place for place, change in signature.changes.items() if change.is_read]
        if not places:
            return []
        targets = [signature.objects[number] for number, _ in places]
        on_the_way = {source for target in targets for source in target.path}
        for guard in signature.guards:
            if guard.test in ("has_type", "has_keys") and guard.source in on_the_way:
                self._guard(guard)
        turn = self._call(
            functools.partial(Turn, [key for _, key in places]), [*map(self._register, targets)]
        )
        self._registers.clear()  # What was fetched before the wait may have been replaced.
        for (_, key), target in zip(places, targets, strict=True):
            if key is ALL_ITEMS:
                self._register(target.result_of(list))
        return [turn]

    def _open_write_back(self, turn: list[int]) -> int:
        """The `WriteBack` starts from the very objects that the guards and the inputs saw."""
        signature, changes = self.signature, self.signature.changes
        seen = {
            place: self._registers[source]
            for place, change in changes.items()
            if (source := change.source.result_of(list) if change.key is ALL_ITEMS else change.source)
            in self._registers
        }
        absent = {place: ABSENT for place, change in changes.items() if change.is_new}
        waits = signature.watched is not None
        checked = [place for place in changes if (place in seen if place[1] is ALL_ITEMS else waits)]
        names = [*self._places] if waits else []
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
                arguments, claim = dict(zip(names, given, strict=False)), values[-1].claim if turn else None
                write_back.follower = Follower(signature, arguments, [*given], write_back, claim)
            return write_back

        return self._call(opened, [*seen.values(), *map(self._register, sources), *turn])

    def _guard(self, guard: Guard) -> None:
        test, source, expected = guard.test, guard.source, guard.expected
        holder = source if test == "lacks" else source.parent if source.step == "item" else None
        if test in ("identical", "lacks") and holder and holder.step == "root" and type(holder.key) is dict:
            name, found = (expected, 0) if test == "lacks" else (source.key, self._keep(expected))
            self._step("entry_is", self._keep(holder.key), self._keep(name), found)
        elif test == "identical" and source.step == "attribute" and source.key in _FUNCTION_PARTS:
            assert source.parent is not None
            self._step(_FUNCTION_PARTS[source.key], self._register(source.parent), self._keep(expected))
        elif test in ("same", "distinct"):
            self._step("same", self._register(source), self._register(expected), test == "same")
        elif test == "equal":
            check = functools.partial(same_constant, expected)
            self._step("alike", self._register(source), self._keep(expected), self._keep(check))
        elif test == "has_keys":
            check = functools.partial(has_keys, expected)
            self._step("has_keys", self._register(source), self._keep(expected), self._keep(check))
        else:
            self._step(
                test, self._register(source), expected if test == "has_length" else self._keep(expected)
            )

    def _take_inputs(self, layout: Layout | None) -> int:
        position, arrays, fields_at = 0, {}, {}
        for number, given in enumerate(self.signature.inputs):
            register = self._register(given.source)
            if given.kind == "array":
                if number in self.tensors:
                    self._step("has_type", register, id(Tensor))
                    register = self._register(given.source.attribute("_array"))
                arrays[number], fields_at[number] = register, position + 3
                self._take_array(register, position, number, given, layout)
                position += 3 + 2 * len(given.shape)
                continue
            if given.kind == "number" or given.dtype.kind not in "iu" or given.dtype.itemsize < 8:
                self._step("has_type", register, id(given.python_type))
            else:  # NumPy has two types for each 64-bit integer dtype.
                check = functools.partial(_is_scalar_of, given.dtype)
                self._step(
                    "alike",
                    self._register(given.source.result_of(type)),
                    id(given.python_type),
                    self._keep(check),
                )
            exact = given.kind == "number" and given.dtype.kind != "f"
            step = (
                "complex"
                if given.dtype == np.complex128
                else given.python_type.__name__
                if exact
                else "payload"
            )
            self._step(f"take_{step}", register, position)
            position += _scalar_words(given.dtype)
        for (number, field), size in layout.known if layout else ():
            self._step("word_is", fields_at[number] + field, size)
        for fields in layout.equal if layout else ():
            self._step("words_match", *(fields_at[number] + field for number, field in fields))
        if layout is not None:
            self._test_overlap(layout, arrays)
        return position

    def _test_overlap(self, layout: Layout, registers: Mapping[int, int]) -> None:
        pairs = [(a, b) for a, b in overlap_pairs(self.signature) if a != b or a in layout.strided]
        for a, b in pairs:
            self._step("note_self_overlap" if a == b else "note_overlap", *(registers[n] for n in {a, b}))
        if pairs:
            self._step("overlap_is", layout.overlapping)

    def _take_array(
        self, register: int, position: int, number: int, given: Input, layout: Layout | None
    ) -> None:
        mask = flags = 0
        if layout is not None:
            mask = _ALIGNED | _C_CONTIGUOUS | _WRITEABLE * (number in self.signature.written)
            flags = mask & ~(
                _C_CONTIGUOUS * (number in layout.strided) | _WRITEABLE * (number in layout.read_only)
            )
        sizes = self._address(*(-1 if size is None else size for size in given.shape))
        self._step(
            "take_array", register, position, self._keep(given.dtype), mask, flags, len(given.shape), sizes
        )

    def _recipe(self, name: str, position: int, first: int = 0, second: int = 0) -> Recipe:
        return [self.core[f"box_{name}"], position, first, second]

    def _leaf_recipes(self, leaves: Sequence[list[Any]], array_box: str) -> list[Recipe]:
        recipes, position = [], 0
        for kind, *details in leaves:
            if kind == "list":
                (item,) = self._leaf_recipes(details, array_box)
                recipe, size = self._recipe("list", position, self._address(*item)), 2
            elif kind in ("array", "view"):
                dtype, rank = self._keep(np.dtype(details[0])), details[1]
                box = array_box if kind == "array" else "view"
                recipe, size = self._recipe(box, position, dtype, rank), 4 + 2 * rank
            else:
                scalar = np.dtype(details[0])
                name = "scalar" if kind == "scalar" else _NUMBER_BOXES[scalar.kind]
                recipe, size = self._recipe(name, position, self._keep(scalar)), _scalar_words(scalar)
            recipes.append(recipe)
            position += size
        return recipes

    def _tuple(self, recipes: Sequence[Recipe]) -> Recipe:
        return self._recipe("tuple", 0, self._address(*itertools.chain(*recipes)), len(recipes))

    def _result(self, leaves: Sequence[list[Any]]) -> tuple[Recipe, Callable[..., Any] | None]:
        recipes = self._leaf_recipes(leaves, "array")
        template = self.signature.result
        used = [part[1] for kind in ("value", "array") for part in mentioned(template, kind)]
        direct = self._direct(template, recipes)
        # An array that is returned twice is one object, and each recipe would make its own.
        if (
            direct is None
            or self._write_back
            or any(used.count(n) > 1 and leaves[n][0] in ("array", "view") for n in used)
        ):
            return self._through_template(template, recipes, is_result=True)
        return direct, None

    def _direct(self, template: Any, leaves: Sequence[Recipe]) -> Recipe | None:
        """A recipe for the whole of `template`, if it is simple enough to need no Python."""
        match template:
            case ["value", position] | ["array", position, False, [], *_]:
                return leaves[position]
            case ["array", position, False, inputs, *_] if self.tensors.isdisjoint(inputs):
                return leaves[position]
            case ["tuple", *items]:
                parts = [part for item in items if (part := self._direct(item, leaves)) is not None]
                return self._tuple(parts) if len(parts) == len(items) else None
            case list():
                return None
        return self._recipe("object", 0, self._keep(template))

    def _through_template(
        self, template: Any, leaves: Sequence[Recipe], is_result: bool = False, in_callee: bool = False
    ) -> tuple[Recipe, Callable[..., Any]]:
        """A recipe for the leaves and the live objects of `template`, and the function that fills it."""
        live = self.signature.objects
        objects = sorted({part[1] for part in mentioned(template, "object") if part[1] < len(live)})
        tensors, count = sorted(self.tensors), len(leaves)
        sources = [
            *(live[number] for number in objects),
            *(self.signature.inputs[number].source for number in tensors),
        ]

        def fill(values: tuple[Any, ...], changes: WriteBack | None = None) -> Any:
            extra = iter(values[count:])
            found = dict(zip(objects, extra, strict=False)), dict(zip(tensors, extra, strict=False))
            return Filler(values, *found, changes=changes, callers=values[count - 1] if in_callee else 0)(
                template
            )

        def fill_with_changes(values: tuple[Any, ...]) -> Any:
            changes = values[-1]
            changes.is_last = is_result
            try:
                return fill(values, changes)
            finally:
                if is_result:
                    changes.follower = None  # It holds the arguments, and is in a cycle.
                    changes.end_publication()

        registers = [*map(self._register, sources), *self._write_back]
        return self._tuple(
            [*leaves, *self._in_registers(registers)]
        ), fill_with_changes if self._write_back else fill

    def _site(self, site: dict[str, Any]) -> tuple[Recipe, Callable[..., Any]]:
        leaves = self._leaf_recipes(site["leaves"], "copy")
        if "message" in site:
            return self._tuple(leaves), functools.partial(_fail_check, site)
        return self._through_template(
            site["action"] if "action" in site else ["raise", site["raise"]],
            leaves,
            in_callee="in_callee" in site,
        )


def _scalar_words(dtype: np.dtype) -> int:
    return 2 if dtype.kind == "c" else 1


def _is_scalar_of(dtype: np.dtype, kind: type) -> bool:
    return issubclass(kind, np.integer) and np.dtype(kind) == dtype


def _fail_check(site: dict[str, Any], values: tuple[Any, ...]) -> None:
    where = [*callers_at(values[-1] if "in_callee" in site else 0), *site["where"]]
    error = located(builtin_exception(site["error"])(site["message"].format(*values)), where)
    if "slot" not in site:
        raise error
    kept_exceptions()[site["slot"],] = error
