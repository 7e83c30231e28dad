"""The decorator."""

from __future__ import annotations

import copy
import functools
import inspect
import types
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, overload

import numpy as np

from oarlock.jit.compiled import Compiled, host
from oarlock.jit.mismatches import mismatch
from oarlock.jit.specs import Declaration, Spec
from oarlock.jit.tracing import Terms, traced
from oarlock.nn.layer import Layer
from oarlock.places import Device, device_name
from oarlock.runtime import float_errors, reports
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.linking import linker
from oarlock.runtime.linking.callables import binds_like_a_function
from oarlock.runtime.plans.table import Places
from oarlock.runtime.progress import compiling
from oarlock.runtime.signatures import Signature, Source
from oarlock.runtime.sizes import EXACT_BUILDS, SizeHistory

if TYPE_CHECKING:
    from oarlock.frontend.state.restarts import AppliedHints
    from oarlock.jit.listing import Listing
    from oarlock.jit.program import Program
    from oarlock.jit.splitting.fallback import Fallback
    from oarlock.rewrite.passes import RewritePass

_BUILT_IN = (np.ufunc, types.BuiltinFunctionType, type(np.sum))

_is_enabled = True
_functions: weakref.WeakSet[StaticFunction] = weakref.WeakSet()


@binds_like_a_function
class StaticFunction(Compiled):
    """A function that is compiled at its first call, and again when a call does not fit what it has."""

    is_switched: ClassVar[bool] = True
    """Whether `enable_to_static` applies to it."""

    def __init__(
        self,
        function: Callable[..., Any],
        input_spec: Sequence[Spec] | None = None,
        passes: Sequence[str | RewritePass] | None = None,
        device: Device = None,
        full_graph: bool = False,
    ) -> None:
        if not callable(function):
            raise TypeError(f"to_static needs a function, a method or a layer, not {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self.__name__ = getattr(function, "__name__", type(function).__name__)
        self.__inlined__ = function
        """What a compiled caller inlines in place of this."""
        self.passes: list[RewritePass] = _passes_of(function) if passes is None else _looked_up(passes)
        super().__init__(_parameters(function), device)
        self._declared = Declaration(self.parameters, () if input_spec is None else input_spec)
        self.input_spec = None if input_spec is None else list(input_spec)
        self.full_graph = full_graph
        self._hints: AppliedHints | None = None
        # Whoever declares open dimensions asks for one build that serves all sizes.
        self._sizes = SizeHistory(exact_builds=0 if self._declared.inputs else EXACT_BUILDS)
        self._start_chain()

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<compiled function {self.__name__}>"

    def __copy__(self) -> StaticFunction:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> StaticFunction:
        """As for what it compiles: a function stays itself, and a method or a layer gets a new instance."""
        copied = copy.deepcopy(self.__inlined__, memo)
        return self if copied is self.__inlined__ else StaticFunction(copied, **self.options())

    def options(self) -> dict[str, Any]:
        """The keyword arguments that make another like this one from the same function."""
        return {
            "input_spec": self.input_spec,
            "passes": self.passes or None,
            "device": self.device,
            "full_graph": self.full_graph,
        }

    def default(self, name: str) -> Source:
        """A function's defaults can be replaced, so they are fetched on each call."""
        source, function = _called(Source.root(self.__inlined__), self.__inlined__)
        while isinstance(function, types.MethodType | StaticFunction):
            step = "__func__" if isinstance(function, types.MethodType) else "__inlined__"
            source, function = source.attribute(step), getattr(function, step)
        if not isinstance(function, types.FunctionType) or hasattr(function, "__signature__"):
            return super().default(name)
        code = function.__code__
        if name in (function.__kwdefaults__ or {}):
            return source.attribute("__kwdefaults__").item(name).spelt(name)
        return (
            source.attribute("__defaults__").item(code.co_varnames.index(name) - code.co_argcount).spelt(name)
        )

    def bind_arguments(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> tuple[Places, dict[str, Any]]:
        """A function's code, or a layer's `forward`, may have been replaced by one with other parameters."""
        if _outline(parameters := _parameters(self.__inlined__)) != _outline(self.parameters):
            if self._declared.inputs:
                raise TypeError(
                    f"the parameters of {self.__name__} have changed since `input_spec` described them"
                )
            self.start_afresh(parameters)
        return super().bind_arguments(args, kwargs)

    def start_afresh(self, parameters: inspect.Signature) -> None:
        Dispatcher.__init__(self, parameters, self.device)
        self._sizes = SizeHistory(exact_builds=0 if self._declared.inputs else EXACT_BUILDS)
        self._start_chain()

    def _start_chain(self) -> None:
        """With no plans yet, every call goes to the fallback, if there may be one."""
        self._entry: Callable[..., Any] = self.__call__
        self._fallback: Fallback | None = None
        if not self.full_graph and self.device == "cpu":
            self.end_chain_with((core := self.support.unstarted_core()).forwarder(self.choose))
            self.call_through(core)
        with linker.lock:
            _functions.add(self)
        self.follow_switch()

    def _begin_chain_with(self, entry: Callable[..., Any]) -> None:
        self._entry = entry
        self.follow_switch()

    def follow_switch(self) -> None:
        self.__call__ = self.__inlined__ if self.is_switched and not _is_enabled else self._entry

    def choose(self, /, *args: Any, **kwargs: Any) -> Callable[..., Any]:
        """What is to make a call that fits no plan."""
        if traps := float_errors.traps():  # Only NumPy knows which of its functions signal what.
            self._own_fallback().note_traps(traps)
            return self.__inlined__
        places, arguments = self.bind_arguments(args, kwargs)
        self._declared.require_fit(arguments)
        return self._own_fallback().target(args, kwargs, places, self.choose)

    def _own_fallback(self) -> Fallback:
        if self._fallback is None:
            from oarlock.jit.splitting.fallback import Fallback

            with linker.lock:
                parts = self.__inlined__, self._start, self._declared.inputs, self.passes
                self._fallback = self._fallback or Fallback(self, *parts)
        return self._fallback

    def _start(self) -> tuple[str, int]:
        code = getattr(inspect.unwrap(_called(Source.root(None), self.__inlined__)[1]), "__code__", None)
        return (code.co_filename, code.co_firstlineno) if code else (self.__name__, 0)

    def new_signature(self, arguments: dict[str, Any]) -> Signature:
        self._declared.require_fit(arguments)
        reason = str(mismatch(self.signatures[-1], arguments, "compiled")) if self.signatures else ""
        trace = functools.partial(self.trace, arguments, True)
        signature = self._fallback.bounded(trace, arguments, reason) if self._fallback else trace()
        if reason:
            self._reasons[signature] = reason
        return signature

    def trace(
        self, arguments: dict[str, Any], follows: bool = False, terms: Terms | None = None
    ) -> Signature:
        from oarlock.frontend.state.restarts import AppliedHints

        with linker.lock:
            self._hints = self._hints or AppliedHints.for_device(self.device)
            return self._trace(arguments, self._hints, follows, terms)

    def _trace(
        self,
        arguments: dict[str, Any],
        hints: AppliedHints,
        follows: bool = False,
        terms: Terms | None = None,
    ) -> Signature:
        declared = self._declared.inputs
        hints.take_as_data(self._declared.examples)
        return traced(
            self.__inlined__, self.parameters, arguments, hints, declared, self.passes, follows, terms
        )

    def report(self) -> reports.Report:
        """Also the steps that are left to the interpreter, and the pieces that are compiled around them."""
        with linker.lock:
            report, fallback = super().report(), self._fallback
            return (
                replace(report, interpreted=fallback.steps.report(), pieces=fallback.pieces())
                if fallback
                else report
            )

    def _listing(self) -> Listing:
        from oarlock.jit.listing import Listing, surveyed

        if self._fallback is None and not self.signatures:
            return Listing(self, surveyed(self))
        report, cheap = self.report(), self._fallback.cheap_lines() if self._fallback else {}
        return Listing(self, report.interpreted, cheap, has_pieces=bool(report.pieces))

    def _repr_html_(self) -> str:
        return self._listing().html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self._listing()))

    def skeleton_for_recursion(self) -> Callable[..., Any] | None:
        """What another split function calls in place of this one, if the two call each other."""
        return (
            self._fallback.skeleton_for_recursion() if self._fallback and not self._declared.inputs else None
        )

    def savable_signatures(self) -> list[Signature]:
        """Raises `CompileError` if some call so far has needed the interpreter."""
        return self._fallback.savable_signatures() if self._fallback else self.signatures

    def program(self, /, *args: Any, **kwargs: Any) -> Program:
        """The program for these arguments, after `passes` and before the compiler's own optimisation.

        It has the arguments' exact sizes, unless `input_spec` opens them. With an `input_spec`, the
        arguments may be left out.
        """
        from oarlock.frontend.state.restarts import AppliedHints
        from oarlock.jit.program import Program

        if (self._declared.inputs or self._declared.examples) and not (args or kwargs):
            return Program(self, self.signature_for_spec())
        arguments = self.bind_arguments(args, kwargs)[1]
        self._declared.require_fit(arguments)
        with compiling(self.__name__):
            return Program(self, self._trace(arguments, AppliedHints.for_device(self.device)))

    def signature_for_spec(self, instance: Sequence[object] = ()) -> Signature:
        """The signature that `input_spec` describes. Other parameters must have defaults."""
        args, kwargs = self._declared.call()
        with compiling(self.__name__):
            return self.trace(self.bind_arguments((*instance, *args), kwargs)[1])


class OwnFunction(StaticFunction):
    """One of Oarlock's own, which has no meaning uncompiled."""

    is_switched = False


@functools.cache
def load_compiler() -> None:
    """Once in a process, where a function is decorated, so that no call waits for imports or the core library."""
    with linker.lock:  # A child that is forked during an import would wait for that module forever.
        import oarlock.frontend.trace
        import oarlock.jit.splitting.fallback
        import oarlock.rewrite  # noqa: F401
        from oarlock_dialect.registration import mlir_session

        with mlir_session():
            host.code_of()


def _passes_of(function: Callable[..., Any]) -> list[RewritePass]:
    """A function that is already compiled keeps its passes when it is wrapped again, as `jit.save` does."""
    called = getattr(function, "forward", function)
    inner = getattr(called, "__func__", called)
    return inner.passes if isinstance(inner, StaticFunction) else []


def _looked_up(passes: Sequence[str | RewritePass]) -> list[RewritePass]:
    from oarlock.rewrite.passes import RewritePass, get_pass

    if not isinstance(passes, list | tuple):
        raise TypeError(f"`passes` must be a list of passes or of their names, not {passes!r}")
    return [given if isinstance(given, RewritePass) else get_pass(given) for given in passes]


def _parameters(function: Callable[..., Any]) -> inspect.Signature:
    if isinstance(function, Dispatcher):
        return function.parameters
    _, called = _called(Source.root(function), function)
    # These have no signature, or one with defaults that would pass for options that the caller gave.
    if isinstance(called.func if isinstance(called, functools.partial) else called, _BUILT_IN):
        called = _taking_anything
    if isinstance(called, types.MethodType) and isinstance(called.__func__, StaticFunction):
        called = types.MethodType(called.__func__.__inlined__, called.__self__)
    if isinstance(called, Dispatcher):
        return called.parameters
    try:
        return inspect.signature(called, follow_wrapped=False)
    except ValueError:  # It is written in C, as a cache's wrapper is.
        return inspect.signature(_taking_anything)


def _called(source: Source, function: Any) -> tuple[Source, Any]:
    """What takes a call's arguments, and where it is. A layer hands them on to `forward` as they are."""
    if type(function).__call__ is Layer.__call__:
        return source.attribute("forward"), function.forward
    if isinstance(type(function).__call__, types.FunctionType):
        return source.attribute("__call__"), function.__call__
    return source, function


def _outline(parameters: inspect.Signature) -> list[Any]:
    return [(x.name, x.kind, x.default is x.empty) for x in parameters.parameters.values()]


def _taking_anything(*args: Any, **kwargs: Any) -> None:
    pass


@overload
def to_static(
    function: Callable[..., Any],
    input_spec: Sequence[Spec] | None = None,
    *,
    passes: Sequence[str | RewritePass] | None = None,
    device: Device = None,
    full_graph: bool = False,
) -> StaticFunction: ...
@overload
def to_static(
    *,
    input_spec: Sequence[Spec] | None = None,
    passes: Sequence[str | RewritePass] | None = None,
    device: Device = None,
    full_graph: bool = False,
) -> Callable[[Callable[..., Any]], StaticFunction]: ...
def to_static(
    function: Callable[..., Any] | None = None,
    input_spec: Sequence[Spec] | None = None,
    *,
    passes: Sequence[str | RewritePass] | None = None,
    device: Device = None,
    full_graph: bool = False,
) -> Any:
    """Compile a function, a method or a layer. As a decorator it works bare or with arguments.

    `input_spec` gives the types of the leading parameters, which calls must then have. `passes` lists
    rewrite passes, or their names, to apply in that order. `device="cuda"` compiles for an NVIDIA GPU.
    With `full_graph`, what would be left to the interpreter is a `CompileError`.
    """
    device = device_name(device)
    load_compiler()
    if function is None:
        return functools.partial(
            to_static, input_spec=input_spec, passes=passes, device=device, full_graph=full_graph
        )
    if isinstance(function, staticmethod | classmethod):
        options: dict[str, Any] = {"passes": passes, "device": device, "full_graph": full_graph}
        return type(function)(to_static(function.__func__, input_spec, **options))
    return StaticFunction(function, input_spec, passes, device, full_graph)


def forget_programs() -> None:
    """Have every decorated function traced again at its next call."""
    with linker.lock:
        for function in [x for x in _functions if x.is_switched]:
            function.start_afresh(function.parameters)


def enable_to_static(enabled: bool) -> None:
    """With `False`, every decorated function runs as it is written, with nothing compiled, until this is undone."""
    global _is_enabled
    if type(enabled) is not bool:
        raise TypeError(f"enable_to_static takes True or False, not {enabled!r}")
    with linker.lock:
        _is_enabled = enabled
        for function in list(_functions):
            function.follow_switch()
