"""`jit.save`."""

from __future__ import annotations

import contextlib
import dataclasses
import fcntl
import hashlib
import json
import os
import types
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.jit import file_format
from oarlock.jit.description import Describer
from oarlock.jit.file_format import Files
from oarlock.jit.function import Spec, StaticFunction
from oarlock.runtime import linker
from oarlock.runtime.dispatch import Dispatcher, tensor_inputs
from oarlock.runtime.plans import CallForm, Plan
from oarlock.runtime.signatures import Signature, Source


def save(function: Any, path: str | os.PathLike[str], input_spec: Sequence[Spec] | None = None) -> None:
    """Write `path.mlirbc` and, if the function captures arrays, `path.safetensors`.

    Without `input_spec`, the function must be a compiled one that has been called or has its own.
    Whatever happens, the path afterwards holds either the old program or the new one.
    """
    with linker.lock:
        compiled, captured = _compiled(function, input_spec)
        signatures = [signature for signature in compiled.signatures if _is_current(signature, captured)]
        if not signatures and isinstance(compiled, StaticFunction) and compiled.input_spec is not None:
            signatures = [compiled.signature_for_spec(tuple(captured.values()))]
        if not signatures:
            raise ValueError(
                f"call the compiled `{compiled.__name__}` before saving it, or pass `input_spec=`"
            )
        describer = Describer(compiled, captured)
        description = describer.describe(signatures)
    _write(
        Files.at(path),
        describer.arrays,
        lambda digest: _bytecode(signatures, {**description, "parameters_sha256": digest}),
    )


def _compiled(function: Any, input_spec: Sequence[Spec] | None) -> tuple[Dispatcher, dict[str, Any]]:
    """The compiled function, and the arguments that are saved with it: a method's instance."""
    if isinstance(getattr(getattr(function, "forward", None), "__func__", None), StaticFunction):
        function = function.forward
    if (
        isinstance(function, types.MethodType)
        and isinstance(method := function.__func__, StaticFunction)
        and input_spec is None
    ):
        return method, {next(iter(method.parameters.parameters)): function.__self__}
    if isinstance(function, Dispatcher) and input_spec is None:
        return function, {}
    return StaticFunction(function, input_spec), {}


def _is_current(signature: Signature, captured: dict[str, Any]) -> bool:
    """Whether the globals and other captured objects are still as the signature found them."""

    def is_captured(*sources: Any) -> bool:
        return all(
            s.origin.step == "root" or s.origin.key in captured for s in sources if isinstance(s, Source)
        )

    numbers = [number for number, given in enumerate(signature.inputs) if is_captured(given.source)]
    guards = [guard for guard in signature.guards if is_captured(guard.source, guard.expected)]
    part = dataclasses.replace(
        signature, guards=guards, inputs=[signature.inputs[number] for number in numbers]
    )
    tensors = frozenset(new for new, old in enumerate(numbers) if old in tensor_inputs(signature, captured))
    plan = Plan(
        part, CallForm(0, ()), {name: Source.root(value) for name, value in captured.items()}, tensors
    )
    plan.fall_back_to(lambda: False)
    return bool(plan.entry())


def _bytecode(signatures: Sequence[Signature], description: dict[str, Any]) -> bytes:
    from mlir import ir

    from oarlock.jit.backend import combined, to_bytecode
    from oarlock_dialect.registration import mlir_session

    with linker.lock, mlir_session():
        module, seal = combined(signatures), file_format.placeholder_seal()
        module.operation.attributes[file_format.SEAL] = ir.StringAttr.get(seal)
        module.operation.attributes[file_format.DESCRIPTION] = ir.StringAttr.get(json.dumps(description))
        return file_format.sealed(to_bytecode(module), seal)


def _write(files: Files, arrays: dict[str, np.ndarray], program: Callable[[str | None], bytes]) -> None:
    """Two files cannot be replaced at once. Renaming the program commits, and `load` knows the staged name."""
    import safetensors.numpy

    parameters = safetensors.numpy.save(arrays) if arrays else None
    digest = parameters and hashlib.sha256(parameters).hexdigest()
    contents = program(digest or None)
    files.stem.parent.mkdir(parents=True, exist_ok=True)
    with _locked(files.stem.parent) as folder:
        if parameters and digest:
            _replace(files, files.staged_parameters(digest), parameters, folder)
        _replace(files, files.program, contents, folder)
        if digest:
            os.replace(files.staged_parameters(digest), files.parameters)
        else:
            files.parameters.unlink(missing_ok=True)
        for leftover in files.leftovers():
            leftover.unlink()


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[int]:
    """Saves into one folder take turns, so that none removes another's staged files."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)


def _replace(files: Files, target: Path, contents: bytes, folder: int) -> None:
    partial = files.partial()
    try:
        with open(partial, "wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)
    os.fsync(folder)
