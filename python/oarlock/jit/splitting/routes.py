"""Chains of native entries that test only the types of a call's arguments, and hand it to a skeleton."""

from __future__ import annotations

import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.jit.splitting.program import SplitProgram
from oarlock.runtime.dispatch import Dispatcher, tensor_inputs
from oarlock.runtime.plans.plan import CallForm, Plan
from oarlock.runtime.plans.table import Places
from oarlock.runtime.signatures import Guard, Input, Signature, Source

ROUTES = 32
"""The ways of calling that are sent to a skeleton natively. Others get there through Python."""


class Routes:
    def __init__(
        self,
        decorated: Dispatcher,
        original: Callable[..., Any],
        declared: Mapping[Source, Input],
        begin_at: Callable[[Callable[..., Any]], None],
    ) -> None:
        """`begin_at` is given each new first entry of the chain."""
        self._decorated, self._original = decorated, original
        self._declared, self._begin_at = declared, begin_at
        self._plans: list[Plan] = []

    def add(
        self,
        program: SplitProgram,
        form: CallForm,
        places: Places,
        given: Sequence[Any],
        choose: Callable[..., Any],
    ) -> None:
        """Send calls like this one to the program. `choose` deals with those that fit no route."""
        if len(self._plans) >= ROUTES:
            return
        core, entry = self._decorated.support.core, program.entry()
        passed = {name: at for name, at in places.items() if isinstance(at, int)}
        guards = [
            guard for name, at in passed.items() for guard in _type_guards(Source.argument(name), given[at])
        ]
        function = getattr(self._original, "__func__", self._original)
        if type(function) is types.FunctionType:
            defaults = ("__defaults__", "__kwdefaults__") if len(passed) < len(places) else ()
            parts = [Source.root(function).attribute(name) for name in ("__code__", *defaults)]
            guards += [Guard("identical", part, part.fetch({})) for part in parts]
        elif entry is not self._original:  # What an instance or a partial calls may change.
            entry = core.forwarder(lambda *args, **kwargs: program.entry())
        signature = Signature(tuple(places), guards, [*self._declared.values()], [], [], None, b"", "")
        arguments = {name: given[at] if isinstance(at, int) else at.fetch({}) for name, at in places.items()}
        route = Plan(signature, form, places, tensor_inputs(signature, arguments), core, hands_to=entry)
        route.fall_back_to(self._plans[-1].entry if self._plans else core.forwarder(choose))
        self._plans.append(route)
        self._begin_at(route.entry)
        self._decorated.call_through(core)


def _type_guards(source: Source, value: Any) -> Iterator[Guard]:
    yield Guard("has_type", source, type(value))
    if type(value) is np.ndarray:
        yield Guard("equal", source.attribute("dtype"), value.dtype)
