"""Where the ops of a trace go, and which of the user's lines they are said to come from."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.state.path import PathState
from oarlock_dialect import types
from oarlock_dialect.builder import Instruction, build
from oarlock_dialect.locations import Place, to_location
from oarlock_dialect.ops import arrays
from oarlock_dialect.regions import Draft


class Emitter:
    def __init__(self, entry: ir.Block, path: PathState) -> None:
        self.entry = self.block = entry
        self._path = path
        self._integers: dict[tuple[type, int], ir.Value] = {}
        self._inner_places: Sequence[Place] = ()

    def move_to(self, block: ir.Block) -> None:
        self.block = block

    def open_block(self) -> Draft:
        """Go on in a new block, which will become a region of an op in the present one."""
        with ir.InsertionPoint(self.block):
            draft = Draft()
        self.block = draft.block
        return draft

    def add(self, instruction: Instruction, result: Any) -> Any:
        """Add an op whose result type is known, and whose errors have been seen to."""
        with ir.InsertionPoint(self.block), self.location():
            return instruction.create(
                None if result is None or type(result) is tuple else types.to_mlir(result)
            )

    def integer(self, value: int) -> ir.Value:
        """A Python `int` or `bool`. Each is made once, at the start of the program."""
        if (key := (type(value), value)) not in self._integers:
            number = types.PYTHON_NUMBERS[type(value)]
            with ir.InsertionPoint.at_block_begin(self.entry), self.location():
                self._integers[key] = build(
                    arrays.constant, value=np.asarray(value, number.dtype), type=number
                )
        return self._integers[key]

    def call_stack(self) -> list[Place]:
        """The user's lines that led here, outermost first."""
        return [*(frame.place for frame in self._path.frame.users_frames()), *self._inner_places]

    def location(self) -> ir.Location:
        found = to_location(self.call_stack()) if self._inner_places else self._path.frame.location()
        return ir.Location.unknown() if found is None else found

    @contextlib.contextmanager
    def inside(self, places: Sequence[Place]) -> Iterator[None]:
        """Ops that are emitted meanwhile come from these lines of a loaded program."""
        self._inner_places = places
        try:
            yield
        finally:
            self._inner_places = ()
