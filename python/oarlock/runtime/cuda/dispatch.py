"""Finds, or has compiled, the GPU program for a call, and runs it."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np

from oarlock.cuda.arrays import DeviceArray, to_device
from oarlock.cuda.device import the_device
from oarlock.cuda.views import View
from oarlock.runtime import float_errors, reports
from oarlock.runtime.cuda.plans import DevicePlan
from oarlock.runtime.cuda.transfers import Transfers
from oarlock.runtime.layouts import overlap_pairs, overlaps_itself
from oarlock.runtime.linking import linker
from oarlock.runtime.linking.linker import Program
from oarlock.runtime.plans.plan import CallForm, Plan
from oarlock.runtime.plans.table import Places
from oarlock.runtime.progress import compiling
from oarlock.runtime.signatures import Input, Layout, Signature
from oarlock.tensor.core import Tensor, storage_of

Storage = np.ndarray | DeviceArray


@dataclasses.dataclass
class _Match:
    """A signature that serves a call, and the call's arrays by the numbers of their inputs."""

    signature: Signature
    objects: dict[int, Any]
    arrays: dict[int, Storage]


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
        self._frozen: dict[int, Storage] = {id(array): array for array in frozen}
        self._places: dict[CallForm, Places] = {}
        self._testers: dict[Any, Plan] = {}
        self._plans: dict[Any, DevicePlan] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if traps := float_errors.traps():
            return self.function.call_with_traps(traps, args, kwargs)
        with the_device():
            return _run(*self._prepared(args, kwargs), args, kwargs)

    def profile(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> reports.Profile:
        with the_device():
            plan, transfers = self._prepared(args, kwargs, timed=True)
            start = time.perf_counter()
            result = _run(plan, transfers, args, kwargs)
        kernels = reports.timed_kernels(plan.program.interface, plan.program.counters.tolist())
        return reports.Profile(result, time.perf_counter() - start, kernels)

    def _prepared(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], timed: bool = False
    ) -> tuple[DevicePlan, Transfers]:
        form = CallForm(len(args), tuple(kwargs))
        try:
            match = self._match(form, args, kwargs)
            transfers = self._transfers(match)
            return self._plan(match, form, _layout(match.signature, transfers.views, timed)), transfers
        except Exception as error:
            if type(error).__module__ != "oarlock" and not isinstance(error, MemoryError):
                raise
            raise error.with_traceback(None) from None  # Our frames say nothing, and hold device memory.

    def _match(self, form: CallForm, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Match:
        function, given = self.function, [*args, *kwargs.values()]
        if form not in self._places:
            self._places[form] = function.bind_arguments(args, kwargs)[0]
        places = self._places[form]
        arguments = {name: given[at] if isinstance(at, int) else at.fetch({}) for name, at in places.items()}

        def matched(signature: Signature) -> _Match | None:
            if signature.arguments != tuple(arguments) or not self._tester(signature, form).entry(
                *args, **kwargs
            ):
                return None
            return _with_arrays(signature, arguments)

        if match := next(filter(None, map(matched, function.signatures)), None):
            return match
        with compiling(function.__name__):
            if not (match := matched(function.new_signature(arguments))):
                raise RuntimeError(
                    f"something that {function.__name__} reads changed while it was being compiled"
                )
            function.signatures.append(match.signature)
        return match

    def _tester(self, signature: Signature, form: CallForm) -> Plan:
        """It tests all but the arrays."""
        if (signature, form) not in self._testers:
            numbers = [given for given in signature.inputs if given.kind != "array"]
            with linker.lock:
                core, part = self.function.support.core, dataclasses.replace(signature, inputs=numbers)
                tester = Plan(part, form, self._places[form], frozenset(), core)
                tester.fall_back_to(lambda *args, **kwargs: False)
            self._testers[signature, form] = tester
        return self._testers[signature, form]

    def _transfers(self, match: _Match) -> Transfers:
        arrays = dict(match.arrays)
        given = {n: arrays[n] if type(thing) is Tensor else thing for n, thing in match.objects.items()}
        stays = any(isinstance(array, DeviceArray) for array in arrays.values())
        for number, array in match.arrays.items():
            if (kept := self._frozen.get(id(array))) is array and isinstance(array, np.ndarray):
                copy = to_device(array)
                kept = self._frozen[id(array)] = DeviceArray(copy.memory._replace(writable=False), copy.owner)
            arrays[number] = array if kept is None else kept
        return Transfers(the_device(), arrays, given, match.signature.written, stays)

    def _plan(self, match: _Match, form: CallForm, layout: Layout) -> DevicePlan:
        signature, function = match.signature, self.function
        tensors = frozenset(number for number, thing in match.objects.items() if type(thing) is Tensor)
        if (key := (signature, form, tensors, layout)) in self._plans:
            return self._plans[key]
        with compiling(function.__name__) as progress:
            progress.stage = "building for the GPU"
            program = (function.new_build if layout.timed else function.build_for)(signature, layout)
            plan = DevicePlan(signature, form, self._places[form], tensors, program, function.support.core)
            # Another thread may change a number between the test and the call.
            plan.fall_back_to(lambda _, /, *args, **kwargs: self(*args, **kwargs))
        return plan if layout.timed else self._plans.setdefault(key, plan)


def _run(plan: DevicePlan, transfers: Transfers, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    transfers.leaves = plan.leaves
    try:
        return plan.entry(transfers, *args, **kwargs)
    finally:
        transfers.copy_back()
        transfers.device.finish()  # Other libraries may now read, or free, the arrays on any stream.
        transfers.release()


def _with_arrays(signature: Signature, arguments: Mapping[str, Any]) -> _Match | None:
    match = _Match(signature, {}, {})
    for number, given in enumerate(signature.inputs):
        if given.kind == "array":
            try:
                thing = given.source.fetch(arguments)
            except (LookupError, TypeError, AttributeError):
                return None
            if (array := storage_of(thing)) is None or not _fits(given, array):
                return None
            if signature.tensors is not None and (number in signature.tensors) != (type(thing) is Tensor):
                return None
            match.objects[number], match.arrays[number] = thing, array
    return match


def _fits(given: Input, array: Storage) -> bool:
    if array.dtype != given.dtype or array.ndim != len(given.shape):
        return False
    return all(size in (None, found) for size, found in zip(given.shape, array.shape, strict=True))


def _layout(signature: Signature, views: Mapping[int, View], timed: bool) -> Layout:
    for number, view in views.items():
        steps = (stride for size, stride in zip(view.shape, view.strides, strict=True) if size > 1)
        if view.address % view.dtype.alignment or any(step % view.dtype.itemsize for step in steps):
            raise ValueError(
                f"`{signature.inputs[number].source}` is not aligned in memory; pass a copy of it"
            )

    def overlap(first: View, second: View) -> bool:
        (low, high), (other_low, other_high) = first.bounds, second.bounds
        return max(low, other_low) < min(high, other_high)

    return Layout(
        strided=tuple(number for number in sorted(views) if not views[number].is_packed),
        read_only=tuple(number for number in signature.written if not views[number].writable),
        overlapping=any(
            overlaps_itself(views[a].shape, views[a].strides) if a == b else overlap(views[a], views[b])
            for a, b in overlap_pairs(signature)
        ),
        timed=timed,
    )
