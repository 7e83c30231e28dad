"""One traced program: something to print, count, rewrite, call and save."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

from mlir import ir

from oarlock.jit.backend import fused, module_of, to_bytecode
from oarlock.jit.compiled import Compiled
from oarlock.jit.mismatches import mismatch
from oarlock.rewrite.matching.normalisation import normalise
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.linking import linker
from oarlock.runtime.signatures import Signature, Source
from oarlock_dialect.builder import definition
from oarlock_dialect.regions import walk
from oarlock_dialect.registration import mlir_session
from oarlock_transforms.functions import host_functions


class Program(Compiled):
    """What a compiled function does for arguments of one set of types. `function.program(*args)` makes one."""

    def __init__(self, function: Dispatcher, signature: Signature) -> None:
        self.__name__, self._function = function.__name__, function
        self._hold(signature)
        with self.module() as module:
            normalise(module)
            self.replace(module)

    def _hold(self, signature: Signature) -> None:
        """Starting the dispatcher afresh drops the machine code of the program that was held before."""
        super().__init__(self._function.parameters, self._function.device)
        self.signatures.append(signature)

    def __copy__(self) -> Program:
        return Program(self._function, self.signatures[0])

    def __deepcopy__(self, memo: dict[int, Any]) -> Program:
        return self.__copy__()

    def default(self, name: str) -> Source:
        return self._function.default(name)

    def new_signature(self, arguments: dict[str, Any]) -> Signature:
        error = mismatch(self.signatures[0], arguments, "traced")
        raise type(error)(f"this program of `{self.__name__}` is for other arguments or globals: {error}")

    @contextlib.contextmanager
    def module(self) -> Iterator[ir.Module]:
        """A copy of the program's MLIR. `replace` keeps the changes to it."""
        with linker.lock, mlir_session():
            yield module_of(self.signatures[0])

    def replace(self, module: ir.Module) -> None:
        self._hold(dataclasses.replace(self.signatures[0], bytecode=to_bytecode(module)))

    def op_counts(self) -> dict[str, int]:
        """How many of each `oar` op the program has, in loops, branches and callees too. A composite counts as one."""
        with self.module() as module:
            found = [
                definition(operation) for function in host_functions(module) for operation in walk(function)
            ]
        return dict(collections.Counter(op.name for op in found if op is not None))

    def __str__(self) -> str:
        with self.module() as module:
            return str(module)

    def __repr__(self) -> str:
        return f"<program of {self.__name__}>"

    def _repr_svg_(self) -> str:
        return picture_of(self.signatures[0])


def picture_of(signature: Signature) -> str:
    from oarlock.drawing import svg

    with linker.lock, mlir_session():
        return svg(fused(signature), signature)
