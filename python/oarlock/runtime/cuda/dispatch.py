"""Finds, or has compiled, the GPU program for a call, and runs it."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np

from oarlock.cuda.device import Device, the_device
from oarlock.runtime import float_errors, reports
from oarlock.runtime.cuda.matching import Arrangement, Candidate, Match, Weights
from oarlock.runtime.cuda.plans import DevicePlan
from oarlock.runtime.cuda.transfers import Transfers
from oarlock.runtime.linking import linker
from oarlock.runtime.linking.linker import Program
from oarlock.runtime.plans.plan import CallForm
from oarlock.runtime.plans.table import Places
from oarlock.runtime.progress import compiling
from oarlock.runtime.signatures import Layout, Signature


class Function(Protocol):
    """What a `DeviceCaller` needs of the dispatcher that it serves."""

    __name__: str
    signatures: list[Signature]
    support: linker.Support

    def bind_arguments(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> tuple[Places, dict[str, Any]]: ...
    def new_signature(self, arguments: dict[str, Any]) -> Signature: ...
    def build_for(self, signature: Signature, layout: Layout) -> Program: ...
    def new_build(self, signature: Signature, layout: Layout) -> Program: ...
    def call_with_traps(
        self, traps: Mapping[str, str], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any: ...


class DeviceCaller:
    """What a `Dispatcher` calls in place of native entries. A call returns once the GPU has finished it.

    `frozen` are arrays that never change, so each is copied to the device only once.
    """

    def __init__(self, function: Function, frozen: Iterable[np.ndarray] = ()) -> None:
        self.function = function
        self._weights = Weights(frozen)
        self._forms: dict[tuple[Any, ...], tuple[Places, dict[Signature, Candidate | None]]] = {}
        """By the number of positional arguments and then the keywords, which is quicker to make than a `CallForm`."""
        self._plans: dict[Any, DevicePlan] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if traps := float_errors.traps():
            return self.function.call_with_traps(traps, args, kwargs)
        with the_device() as device:
            return _run(*self._prepared(device, args, kwargs), args, kwargs)

    def profile(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> reports.Profile:
        with the_device() as device:
            plan, transfers = self._prepared(device, args, kwargs, timed=True)
            start = time.perf_counter()
            result = _run(plan, transfers, args, kwargs)
        kernels = reports.timed_kernels(plan.program.interface, plan.program.counters.tolist())
        return reports.Profile(result, time.perf_counter() - start, kernels)

    def _prepared(
        self, device: Device, args: tuple[Any, ...], kwargs: dict[str, Any], timed: bool = False
    ) -> tuple[DevicePlan, Transfers]:
        try:
            arrangement, arrays, given, stays = self._match(args, kwargs)
            transfers = Transfers(device, arrays, given, arrangement.candidate.signature.written, stays)
            transfers.words = arrangement.words(transfers.views)
            overlapping = arrangement.overlaps(transfers.views)
            if timed:
                return self._plan(arrangement, overlapping, timed), transfers
            if overlapping not in arrangement.plans:
                arrangement.plans[overlapping] = self._plan(arrangement, overlapping, timed)
            return arrangement.plans[overlapping], transfers
        except Exception as error:
            if type(error).__module__ != "oarlock" and not isinstance(error, MemoryError):
                raise
            raise error.with_traceback(None) from None  # Our frames say nothing, and hold device memory.

    def _match(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Match:
        function, given = self.function, (*args, *kwargs.values())
        if (key := (len(args), *kwargs)) not in self._forms:
            self._forms[key] = function.bind_arguments(args, kwargs)[0], {}
        places, candidates = self._forms[key]
        arguments = {name: given[at] if isinstance(at, int) else at.fetch({}) for name, at in places.items()}

        def matched(signature: Signature) -> Match | None:
            if signature not in candidates:
                candidates[signature] = self._candidate(signature, CallForm(len(args), tuple(kwargs)), places)
            candidate = candidates[signature]
            return candidate.match(arguments, args, kwargs) if candidate else None

        for signature in function.signatures:
            if match := matched(signature):
                return match
        with compiling(function.__name__):
            if not (match := matched(signature := function.new_signature(arguments))):
                raise RuntimeError(
                    f"something that {function.__name__} reads changed while it was being compiled"
                )
            function.signatures.append(signature)
        return match

    def _candidate(self, signature: Signature, form: CallForm, places: Places) -> Candidate | None:
        if signature.arguments != tuple(places):
            return None
        with linker.lock:
            return Candidate(signature, form, places, self.function.support.core, self._weights)

    def _plan(self, arrangement: Arrangement, overlapping: bool, timed: bool) -> DevicePlan:
        function, candidate, tensors = self.function, arrangement.candidate, arrangement.tensors
        signature, form = candidate.signature, candidate.form
        layout = dataclasses.replace(arrangement.layout, overlapping=overlapping, timed=timed)
        if (key := (signature, form, tensors, layout)) in self._plans:
            return self._plans[key]
        with compiling(function.__name__) as progress:
            progress.stage = "building for the GPU"
            program = (function.new_build if timed else function.build_for)(signature, layout)
            plan = DevicePlan(signature, form, candidate.places, tensors, program, function.support.core)
            # Another thread may change a number between the test and the call.
            plan.fall_back_to(lambda _, /, *args, **kwargs: self(*args, **kwargs))
        return plan if timed else self._plans.setdefault(key, plan)


def _run(plan: DevicePlan, transfers: Transfers, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    transfers.leaves = plan.leaves
    try:
        return plan.entry(transfers, *args, **kwargs)
    finally:
        transfers.copy_back()
        transfers.device.finish()  # Other libraries may now read, or free, the arrays on any stream.
        transfers.release()
