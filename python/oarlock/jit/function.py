"""The decorator."""

from __future__ import annotations

import copy
import functools
import importlib
import inspect
import types
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from oarlock.jit.mismatches import mismatch
from oarlock.jit.specs import Declaration, Spec
from oarlock.places import Device, device_name
from oarlock.runtime import linker
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.progress import compiling
from oarlock.runtime.signatures import Signature, Source
from oarlock.runtime.sizes import EXACT_BUILDS, SizeHistory

if TYPE_CHECKING:
    from oarlock.frontend.hints import Hints
    from oarlock.ir import Program, RewritePass

_BUILT_IN = (np.ufunc, types.BuiltinFunctionType, type(np.sum))


class StaticFunction(Dispatcher):
    """A function that is compiled at its first call, and again when a call does not fit what it has."""

    def __init__(
        self,
        function: Callable[..., Any],
        input_spec: Sequence[Spec] | None = None,
        passes: Sequence[str | RewritePass] | None = None,
        device: Device = None,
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
        self._hints: Hints | None = None
        # Whoever declares open dimensions asks for one build that serves all sizes.
        self._sizes = SizeHistory(exact_builds=0 if self._declared.inputs else EXACT_BUILDS)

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
        return {"input_spec": self.input_spec, "passes": self.passes or None, "device": self.device}

    def default(self, name: str) -> Source:
        """A plain function's defaults can be replaced, so they are fetched on each call."""
        function = self.__inlined__
        if not isinstance(function, types.FunctionType):
            return super().default(name)
        if name in (function.__kwdefaults__ or {}):
            return Source.root(function).attribute("__kwdefaults__").item(name)
        position = function.__code__.co_varnames.index(name) - function.__code__.co_argcount
        return Source.root(function).attribute("__defaults__").item(position)

    def _new_signature(self, arguments: dict[str, Any]) -> Signature:
        self._declared.require_fit(arguments)
        signature = self.trace(arguments)
        if self.signatures:
            self._reasons[signature] = str(mismatch(self.signatures[-1], arguments, "compiled"))
        return signature

    def trace(self, arguments: dict[str, Any]) -> Signature:
        from oarlock.frontend.hints import Hints

        with linker.lock:
            self._hints = self._hints or Hints()
            return self._trace(arguments, self._hints)

    def _trace(self, arguments: dict[str, Any], hints: Hints) -> Signature:
        from oarlock.frontend.trace import trace
        from oarlock.jit.backend import to_bytecode
        from oarlock_dialect.registration import mlir_session

        with linker.lock, mlir_session():
            module, signature = trace(
                self.__inlined__, "main", self.parameters, arguments, hints, self._declared.inputs
            )
            for rewrite in self.passes:
                rewrite.apply_to_module(module)
            signature.bytecode = to_bytecode(module)
        return signature

    def program(self, /, *args: Any, **kwargs: Any) -> Program:
        """The program for these arguments, after `passes` and before the compiler's own optimisation.

        It has the arguments' exact sizes, unless `input_spec` opens them. With an `input_spec`, the
        arguments may be left out.
        """
        from oarlock.frontend.hints import Hints
        from oarlock.ir import Program

        if self._declared.inputs and not (args or kwargs):
            return Program(self, self.signature_for_spec())
        arguments = self._bind(args, kwargs)[1]
        self._declared.require_fit(arguments)
        with compiling(self.__name__):
            return Program(self, self._trace(arguments, Hints()))

    def signature_for_spec(self, instance: Sequence[object] = ()) -> Signature:
        """The signature that `input_spec` describes. Other parameters must have defaults."""
        args, kwargs = self._declared.call()
        with compiling(self.__name__):
            return self.trace(self._bind((*instance, *args), kwargs)[1])


@functools.cache
def _load_compiler() -> None:
    """Once in a process, where a function is decorated, so that no call waits for imports or the core library."""
    with linker.lock:  # A child that is forked during an import would wait for that module forever.
        for name in ("oarlock.frontend.trace", "oarlock.ir.algebra"):
            importlib.import_module(name)
        from oarlock_dialect.registration import mlir_session

        with mlir_session():
            linker.host.code_of()


def _passes_of(function: Callable[..., Any]) -> list[RewritePass]:
    """A function that is already compiled keeps its passes when it is wrapped again, as `jit.save` does."""
    called = getattr(function, "forward", function)
    inner = getattr(called, "__func__", called)
    return inner.passes if isinstance(inner, StaticFunction) else []


def _looked_up(passes: Sequence[str | RewritePass]) -> list[RewritePass]:
    from oarlock.ir import RewritePass, get_pass

    if not isinstance(passes, list | tuple):
        raise TypeError(f"`passes` must be a list of passes or of their names, not {passes!r}")
    return [given if isinstance(given, RewritePass) else get_pass(given) for given in passes]


def _parameters(function: Callable[..., Any]) -> inspect.Signature:
    if isinstance(function, Dispatcher):
        return function.parameters
    called = getattr(function, "forward", function)
    # These have no signature, or one with defaults that would pass for options that the caller gave.
    if isinstance(called.func if isinstance(called, functools.partial) else called, _BUILT_IN):
        called = _taking_anything
    return inspect.signature(called, follow_wrapped=isinstance(getattr(called, "__func__", None), Dispatcher))


def _taking_anything(*args: Any, **kwargs: Any) -> None:
    pass


@overload
def to_static(
    function: Callable[..., Any],
    input_spec: Sequence[Spec] | None = None,
    *,
    passes: Sequence[str | RewritePass] | None = None,
    device: Device = None,
) -> StaticFunction: ...
@overload
def to_static(
    *,
    input_spec: Sequence[Spec] | None = None,
    passes: Sequence[str | RewritePass] | None = None,
    device: Device = None,
) -> Callable[[Callable[..., Any]], StaticFunction]: ...
def to_static(
    function: Callable[..., Any] | None = None,
    input_spec: Sequence[Spec] | None = None,
    *,
    passes: Sequence[str | RewritePass] | None = None,
    device: Device = None,
) -> Any:
    """Compile a function, a method or a layer. As a decorator it works bare or with arguments.

    `input_spec` gives the types of the leading parameters, which calls must then have. `passes` lists
    rewrite passes, or their names, to apply in that order. `device="cuda"` compiles for an NVIDIA GPU.
    """
    device = device_name(device)
    _load_compiler()
    if function is None:
        return functools.partial(to_static, input_spec=input_spec, passes=passes, device=device)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(StaticFunction(function.__func__, input_spec, passes, device))
    return StaticFunction(function, input_spec, passes, device)
