"""Takes over calls of a function that is compiled whole: those that convert far more of their arguments than they
use, and those in which an int outgrows 64 bits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlir import ir

from oarlock.jit.splitting import costs
from oarlock.jit.splitting.attempts import ConvertsTooMuch, Declined, OutgrowsWord
from oarlock.jit.splitting.program import SplitProgram
from oarlock.jit.splitting.routes import Routes
from oarlock.runtime import heap_shapes
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.linking import linker
from oarlock.runtime.plans.meters import Ledger, Meter
from oarlock.runtime.plans.plan import CallForm
from oarlock.runtime.signatures import Signature
from oarlock_dialect.builder import definition
from oarlock_dialect.ops import effects, foreign, text, warnings
from oarlock_dialect.regions import walk

_SEEN_AT_ONCE = (effects.host, effects.ask, warnings.warn, foreign.c_call, foreign.keep)


def leaves_no_trace(module: ir.Module, signature: Signature) -> bool:
    """Whether all that a call changes waits for its end, so that one which fails can be taken back."""
    if signature.written or heap_shapes.hold_arrays(signature.shapes):
        return False
    ops = {definition(x) for x in walk(module.operation)}
    if text.interpret in ops and (signature.changes or signature.written_on_heap):
        return False  # To show an object, the changes so far are written back.
    return ops.isdisjoint(_SEEN_AT_ONCE)


class Relief:
    def __init__(
        self,
        decorated: Dispatcher,
        original: Callable[..., Any],
        without_pieces: SplitProgram,
        report: Callable[[Declined], None],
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

    def allow_reruns(self, signature: Signature, work: costs.Work) -> None:
        def choose(*args: Any, **kwargs: Any) -> Callable[..., Any]:
            with linker.lock:
                self._report(OutgrowsWord())
                return self._program.entry() if work.is_recursive else self._original

        self._decorated.reruns[signature] = self._decorated.support.core.forwarder(choose)

    def _choose(self, /, *args: Any, **kwargs: Any) -> Callable[..., Any]:
        with linker.lock:
            self._report(ConvertsTooMuch())
            if not self._is_recursive:
                self._ledger.hand_to(self._original)
                return self._original
            form, places = CallForm(len(args), tuple(kwargs)), self._decorated.bind_arguments(args, kwargs)[0]
            self._routes.add(self._program, form, places, (*args, *kwargs.values()), self._choose)
            return self._program.entry()
