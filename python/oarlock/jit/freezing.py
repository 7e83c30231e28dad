"""Turns whatever can be saved into signatures, a description and arrays that need no live object."""

from __future__ import annotations

import dataclasses
import json
import types
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.jit.compiled import host
from oarlock.jit.function import StaticFunction
from oarlock.jit.loading import LoadedFunction, description_of
from oarlock.jit.specs import Spec
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.linking import linker
from oarlock.runtime.plans.plan import CallForm, Plan
from oarlock.runtime.signatures import Signature, Source
from oarlock.saving.description import Describer, is_captured


class Snapshot:
    """A function as it is now. Raises `CompileError` if it cannot live without this process."""

    def __init__(self, function: Any, input_spec: Sequence[Spec] | None = None) -> None:
        with linker.lock:
            compiled, captured = _compiled(function)
            self.device = compiled.device
            self._signatures = _signatures(compiled, captured, input_spec)
            self._describer = Describer(compiled, captured)
            self._description = self._describer.describe(self._signatures)
        self.arrays: dict[str, np.ndarray] = self._describer.arrays

    def bytecode(self, arrays_sha256: str | None = None) -> bytes:
        """The sealed program, which `load` is known to accept."""
        from oarlock.jit.backend import combined, sealed_bytecode
        from oarlock_dialect.registration import mlir_session

        description = json.dumps(self._description | {"arrays_sha256": arrays_sha256})
        with linker.lock, mlir_session():
            bytecode = sealed_bytecode(combined(self._signatures, description))
        try:
            description_of(bytecode)
        except ValueError as error:
            raise self._describer.refusal(
                f"it needs a live Python object, or something else that the format lacks ({error})",
                "print, raise and return only arrays, numbers, strings and containers of them",
            ) from None
        return bytecode

    def loaded(self) -> LoadedFunction:
        """What saving and loading would give, except that it shares the arrays."""
        bytecode = self.bytecode()
        return LoadedFunction(bytecode, description_of(bytecode), self.arrays, self.device)


def signatures_of(function: Any, input_spec: Sequence[Spec] | None) -> list[Signature]:
    """Those that `save` would keep, whether or not they can live without this process."""
    with linker.lock:
        return _signatures(*_compiled(function), input_spec)


def _compiled(function: Any) -> tuple[Dispatcher, dict[str, Any]]:
    """The compiled function, and the arguments that are saved with it: a method's instance."""
    if isinstance(function, Dispatcher):
        return function, {}
    if isinstance(forward := getattr(function, "forward", None), Dispatcher):
        return forward, {}
    method = forward if isinstance(forward, types.MethodType) else function
    if isinstance(method, types.MethodType) and isinstance(compiled := method.__func__, StaticFunction):
        return compiled, {next(iter(compiled.parameters.parameters)): method.__self__}
    if not callable(function):
        raise TypeError(
            f"`function` must be a function, a method, a layer or a program, but it is a {type(function).__name__}"
        )
    return StaticFunction(function), {}


def _signatures(
    compiled: Dispatcher, captured: dict[str, Any], input_spec: Sequence[Spec] | None
) -> list[Signature]:
    name = compiled.__name__
    if not all(signature.bytecode for signature in compiled.signatures):
        raise TypeError(f"`{name}` is an exported program, which holds only machine code; use its original")
    is_specified = input_spec is not None or getattr(compiled, "input_spec", None) is not None
    is_as_called = isinstance(compiled, StaticFunction) and not is_specified
    known = compiled.savable_signatures() if is_as_called else compiled.signatures  # type: ignore[attr-defined]
    savable = (signature.without_waits or signature for signature in known)
    signatures = [signature for signature in savable if _is_current(signature, captured)]
    if not isinstance(compiled, StaticFunction):
        if input_spec is not None:
            raise ValueError(f"`input_spec` must be None, as `{name}` is a program whose types are fixed")
        if signatures:
            return signatures
    elif input_spec is not None or (compiled.input_spec is not None and not signatures):
        options = compiled.options()
        options["input_spec"] = compiled.input_spec if input_spec is None else input_spec
        specified = StaticFunction(compiled.__inlined__, **options)
        return [*signatures, specified.signature_for_spec(tuple(captured.values()))]
    if not signatures:
        raise ValueError(
            f"the globals or attributes that `{name}` reads have changed since it was compiled: "
            "call it again, or pass `input_spec=`"
            if compiled.signatures
            else f"the types that `{name}` takes are not known: pass `input_spec=`, or compile and call it first"
        )
    return signatures


def _is_current(signature: Signature, captured: dict[str, Any]) -> bool:
    """Whether the globals and other captured objects are still as the signature found them."""

    def are_captured(*sources: Any) -> bool:
        return all(is_captured(source, captured) for source in sources if isinstance(source, Source))

    inputs = [given for given in signature.inputs if are_captured(given.source)]
    guards = [guard for guard in signature.guards if are_captured(guard.source, guard.expected)]
    on_heap = [given for given in inputs if given.kind == "heap"]
    part = dataclasses.replace(signature, guards=guards, inputs=on_heap, apart=[])
    places = {name: Source.root(value) for name, value in captured.items()}
    plan = Plan(part, CallForm(0, ()), places, frozenset(), host.core)
    plan.fall_back_to(lambda: False)
    try:
        # A plan would turn down an array that is on the GPU.
        return bool(plan.entry()) and not any(
            given.mismatch(given.source.fetch(captured)) for given in inputs
        )
    except (LookupError, TypeError, AttributeError):
        return False
