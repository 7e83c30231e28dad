"""Finds, or has compiled, the program for a call, and makes the next such call a native one."""

from __future__ import annotations

import inspect
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from oarlock.cuda.dlpack import is_on_gpu
from oarlock.places import Device, device_name
from oarlock.runtime import float_errors, reports
from oarlock.runtime.layouts import layout_of
from oarlock.runtime.linking import linker, routines
from oarlock.runtime.linking.cache import cached
from oarlock.runtime.linking.callables import NativeCallable
from oarlock.runtime.linking.linker import Program
from oarlock.runtime.plans.meters import Meter
from oarlock.runtime.plans.plan import CallForm, Plan
from oarlock.runtime.plans.table import Places
from oarlock.runtime.progress import BUILDING, compiling
from oarlock.runtime.signatures import Layout, Signature, Source
from oarlock.runtime.sizes import SizeHistory
from oarlock.tensor.core import Tensor

CHAIN_LENGTH = 64
"""Each entry calls the next, which takes room on the stack. So `_miss` tries further chains."""
COMPILATIONS_IN_A_RACE = 8
"""Another thread may change what a trace has just read. A few traces on, that is no longer taken for a constant."""
_NO_FIT = object()


class WrongDevice(TypeError):
    """A program for the CPU is given an array that is on the GPU."""


def flattened(bound: inspect.BoundArguments) -> dict[str, Any]:
    """Arguments by name. Those that `*args` collects are `*0`, `*1`, ..., and `**kwargs` gives `**name`."""
    flat: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        kind = bound.signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_POSITIONAL:
            flat |= {f"*{position}": item for position, item in enumerate(value)}
        elif kind is inspect.Parameter.VAR_KEYWORD:
            flat |= {f"**{key}": item for key, item in value.items()}
        else:
            flat[name] = value
    return flat


class Dispatcher(NativeCallable):
    """A callable whose `__call__` is the first of a chain of native entries. The last calls `_miss`.

    A subclass supplies the compiler: `support`, `new_signature` and `_compile`.
    """

    __name__: str
    support: linker.Support

    def __init__(
        self, parameters: inspect.Signature, device: Device = None, frozen: Iterable[np.ndarray] = ()
    ) -> None:
        """`frozen` are arrays that never change, which a GPU can keep."""
        self.device = device_name(device)
        self.signatures: list[Signature] = []
        self.parameters = parameters
        self._sizes: SizeHistory | None = SizeHistory(exact_builds=0)
        self._testers: dict[Any, Plan] = {}
        self._programs: dict[tuple[Signature, Layout], Program] = {}
        self._plans: dict[Any, Plan] = {}
        self._further_chains: list[Callable[..., Any]] = []
        self._reasons: dict[Signature, str] = {}
        self.meters: dict[Signature, Meter] = {}
        """For the signatures whose calls can be left to the interpreter, if converting their inputs costs too much."""
        self.reruns: dict[Signature, Callable[..., Any]] = {}
        """For those whose calls the interpreter can make again from the start, if an int outgrows 64 bits."""
        self.__call__: Callable[..., Any] = self._miss
        self._tail: Callable[..., Any] = self._miss
        if self.device == "cuda":
            from oarlock.runtime.cuda.dispatch import DeviceCaller

            self.__call__ = DeviceCaller(self, frozen)

    def new_signature(self, arguments: dict[str, Any]) -> Signature:
        """A signature that serves a call which none of `signatures` does."""
        raise NotImplementedError

    def _compile(self, signature: Signature, layout: Layout) -> tuple[bytes, Any]:
        """The object code and the interface of a build that the cache lacks."""
        raise NotImplementedError

    def call_with_traps(self, traps: Mapping[str, str], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Make a call for which NumPy is set to act on floating-point errors."""
        raise float_errors.refusal(self.__name__, traps)

    def default(self, name: str) -> Source:
        return Source.root(self.parameters.parameters[name].default)

    def report(self) -> reports.Report:
        """The signatures so far, why each was needed, and their kernels with the source lines in each."""

        def version(signature: Signature) -> reports.Version:
            builds = tuple(
                reports.Build(reports.layout_text(signature, layout), reports.kernels_of(program.interface))
                for (built, layout), program in self._programs.items()
                if built is signature
            )
            return reports.Version(reports.taken_by(signature), self._reasons.get(signature), builds)

        with linker.lock:
            return reports.Report(self.__name__, tuple(map(version, self.signatures)))

    def profile(self, /, *args: Any, **kwargs: Any) -> reports.Profile:
        """Make one call, through a build of its own that times each kernel."""
        if self.device == "cuda":
            return self.__call__.profile(args, kwargs)  # type: ignore[attr-defined]
        with compiling(self.__name__) as progress:
            form, (places, arguments) = CallForm(len(args), tuple(kwargs)), self.bind_arguments(args, kwargs)
            signature = self._signature_for(args, kwargs)
            layout = replace(self._layout_for(signature, arguments), timed=True)
            progress.stage = BUILDING
            program = self.new_build(signature, layout)
            tensors = tensor_inputs(signature, arguments)
            plan = Plan(signature, form, places, tensors, self.support.core, layout, program)
            plan.fall_back_to(self._miss)
        start = time.perf_counter()
        result = plan.entry(*args, **kwargs)
        seconds = time.perf_counter() - start
        return reports.Profile(
            result, seconds, reports.timed_kernels(program.interface, program.counters.tolist())
        )

    def bind_arguments(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> tuple[Places, dict[str, Any]]:
        numbered = {name: len(args) + position for position, name in enumerate(kwargs)}
        try:
            bound = self.parameters.bind(*range(len(args)), **numbered)
        except TypeError as error:
            raise TypeError(f"{self.__name__}(): {error}") from None
        passed = set(bound.arguments)
        bound.apply_defaults()
        places = {
            name: at if name in passed or name[0] == "*" else self.default(name)
            for name, at in flattened(bound).items()
        }
        given = [*args, *kwargs.values()]
        return places, {
            name: given[at] if isinstance(at, int) else at.fetch({}) for name, at in places.items()
        }

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        if traps := float_errors.traps():
            return self.call_with_traps(traps, args, kwargs)
        for chain in self._further_chains:
            if (result := chain(*args, **kwargs)) is not _NO_FIT:
                return result
        try:
            plan = self.plan_for_call(args, kwargs)
        except Exception as error:
            if type(error).__module__ != "oarlock":
                raise
            raise error.with_traceback(None) from None  # A refusal says it all, without our frames.
        result = plan.entry(*args, **kwargs)
        return self._miss(*args, **kwargs) if result is _NO_FIT else result

    def plan_for_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Plan:
        with compiling(self.__name__) as progress:
            signature = self._signature_for(args, kwargs)
            progress.stage = BUILDING
            return self._plan_for(signature, args, kwargs)

    @property
    def plan_count(self) -> int:
        return len(self._plans)

    def drop_unbuilt_signatures(self) -> None:
        """Forget those that the back end has refused, so that such calls are traced again."""
        built = {signature for signature, _ in self._programs}
        self.signatures[:] = [signature for signature in self.signatures if signature in built]

    def end_chain_with(self, tail: Callable[..., Any]) -> None:
        """Send the calls that fit no plan there, and not to `_miss`. There must be no further chains."""
        self._tail = tail
        if self._plans:
            next(reversed(self._plans.values())).fall_back_to(tail)
        else:
            self._begin_chain_with(tail)

    def _begin_chain_with(self, entry: Callable[..., Any]) -> None:
        self.__call__ = entry

    def _signature_for(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Signature:
        form, (places, arguments) = CallForm(len(args), tuple(kwargs)), self.bind_arguments(args, kwargs)

        def fits(signature: Signature) -> bool:
            if signature.arguments != tuple(arguments):
                return False
            key = (signature, form, tensors := tensor_inputs(signature, arguments))
            if key not in self._testers:
                self._testers[key] = Plan(signature, form, places, tensors, self.support.core)
                self._testers[key].fall_back_to(lambda *args, **kwargs: False)
            return bool(self._testers[key].entry(*args, **kwargs))

        signature = next(filter(fits, self.signatures), None)
        for _ in range(COMPILATIONS_IN_A_RACE if signature is None else 0):
            if fits(new := self.new_signature(arguments)):
                self.signatures.append(signature := new)
                break
            refuse_device_arrays(new, arguments)
            (new.without_waits or new).missed_its_call = True
        if signature is None:
            raise RuntimeError(f"something that {self.__name__} reads changed while it was being compiled")
        return signature

    def _plan_for(self, signature: Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Plan:
        form, (places, arguments) = CallForm(len(args), tuple(kwargs)), self.bind_arguments(args, kwargs)
        layout, tensors = self._layout_for(signature, arguments), tensor_inputs(signature, arguments)
        if (key := (signature, form, tensors, layout)) not in self._plans:
            program = self.build_for(signature, layout)
            core, meter, rerun = self.support.core, self.meters.get(signature), self.reruns.get(signature)
            plan = Plan(signature, form, places, tensors, core, layout, program, meter=meter, rerun=rerun)
            self._chain(plan)
            plan.overtake(self._plans.values())
            self.call_through(self.support.core)
            self._plans[key] = plan
        return self._plans[key]

    def _chain(self, plan: Plan) -> None:
        """Older plans stay in front: theirs are the exact sizes, which run faster than open ones."""
        chain, position = divmod(len(self._plans), CHAIN_LENGTH)
        plan.fall_back_to((lambda *args, **kwargs: _NO_FIT) if chain else self._tail)
        if position:
            next(reversed(self._plans.values())).fall_back_to(plan.entry)
        elif chain:
            self._further_chains.append(plan.entry)
        else:
            self._begin_chain_with(plan.entry)

    def _layout_for(self, signature: Signature, arguments: Mapping[str, Any]) -> Layout:
        inputs = enumerate(signature.inputs)
        arrays = {
            n: np.asarray(given.source.fetch(arguments)) for n, given in inputs if given.kind == "array"
        }
        layout = layout_of(signature, arrays)
        return self._sizes.narrowed(layout, signature, arrays) if self._sizes else layout

    def build_for(self, signature: Signature, layout: Layout) -> Program:
        if (signature, layout) not in self._programs:
            self._programs[signature, layout] = self.new_build(signature, layout)
        return self._programs[signature, layout]

    def new_build(self, signature: Signature, layout: Layout) -> Program:
        key = f"{signature.function} {layout} {self.device}".encode() + signature.bytecode
        return link_program(*cached(key, lambda: self._compile(signature, layout)), self.support)


def link_program(code: bytes, interface: dict[str, Any], support: linker.Support) -> Program:
    if "ptx" in interface:
        from oarlock.runtime.cuda import linking

        return linking.link_program(code, interface, support)
    libraries = [support.core.library]
    counters = np.zeros((len(interface["kernels"]), 2), np.int64)
    imports = routines.addresses(interface["routines"]) | {"oar_kernel_counters": counters.ctypes.data}
    return Program(linker.link(code, [interface["symbol"]], libraries, imports), interface, counters)


def tensor_inputs(signature: Signature, arguments: Mapping[str, Any]) -> frozenset[int]:
    if signature.tensors is not None:
        return signature.tensors

    def is_tensor(source: Source) -> bool:
        try:
            return isinstance(source.fetch(arguments), Tensor)
        except (LookupError, TypeError, AttributeError):  # The guards will turn the call down.
            return False

    return frozenset(
        n for n, given in enumerate(signature.inputs) if given.kind == "array" and is_tensor(given.source)
    )


def refuse_device_arrays(signature: Signature, arguments: Mapping[str, Any]) -> None:
    """Raise if a program for the CPU is given an array that is on the GPU."""
    for given in signature.inputs:
        try:
            found = given.source.fetch(arguments)
        except (LookupError, TypeError, AttributeError):
            continue
        if is_on_gpu(found):
            raise WrongDevice(f'`{given.source}` is on the GPU: copy it to the host, or pass `device="cuda"`')
