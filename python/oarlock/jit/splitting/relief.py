"""Takes over the calls of a compiled function that convert far more of their arguments than they use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock.jit.splitting import costs
from oarlock.jit.splitting.program import SplitProgram
from oarlock.jit.splitting.routes import Routes
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.linking import linker
from oarlock.runtime.plans.meters import Ledger, Meter
from oarlock.runtime.plans.plan import CallForm
from oarlock.runtime.signatures import Signature


class Relief:
    def __init__(
        self,
        decorated: Dispatcher,
        original: Callable[..., Any],
        without_pieces: SplitProgram,
        report: Callable[[], object],
    ) -> None:
        """A recursion runs in the skeletons of `without_pieces`, which call one another and not the entry."""
        self._decorated, self._original = decorated, original
        self._program, self._report = without_pieces, report
        self._ledger = Ledger(costs.CONVERSION_CREDIT, decorated.support.core.forwarder(self._choose))
        self._routes = Routes(decorated, original, {}, self._ledger.hand_to)
        self._is_recursive = False

    def watch(self, signature: Signature, work: costs.Work) -> None:
        if prices := costs.prices_of(work, signature):
            self._decorated.meters[signature] = Meter(self._ledger, prices)
            self._is_recursive |= work.is_recursive

    def _choose(self, /, *args: Any, **kwargs: Any) -> Callable[..., Any]:
        with linker.lock:
            self._report()
            if not self._is_recursive:
                self._ledger.hand_to(self._original)
                return self._original
            form, places = CallForm(len(args), tuple(kwargs)), self._decorated.bind_arguments(args, kwargs)[0]
            self._routes.add(self._program, form, places, (*args, *kwargs.values()), self._choose)
            return self._program.entry()
