"""A place in a skeleton where a piece may begin. It cuts and compiles the piece when a call first gets there."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from mlir import ir

from oarlock.errors import Refusal
from oarlock.frontend.fragments import Fragment
from oarlock.frontend.state.restarts import AppliedHints
from oarlock.frontend.syntax.liveness import assigned_names
from oarlock.jit.compiled import Compiled
from oarlock.jit.mismatches import mismatch
from oarlock.jit.splitting import costs
from oarlock.jit.splitting.attempts import Allowance, Declined, NotWorthIt, Unsettled, attempt
from oarlock.jit.splitting.outline import Outline, Statement
from oarlock.jit.splitting.pieces import Cutter, Interface
from oarlock.jit.tracing import traced
from oarlock.runtime import float_errors
from oarlock.runtime.linking import linker
from oarlock.runtime.plans.plan import Plan
from oarlock.runtime.signatures import Signature
from oarlock.runtime.sizes import EXACT_BUILDS, SizeHistory

if TYPE_CHECKING:
    from oarlock.rewrite.passes import RewritePass

DECLINED_CALLS = 32
"""A call that a site turns down takes microseconds, so it closes after that many."""
CREDIT = 200_000
"""The nanoseconds that a loop's piece may lose, by leaving too often, before its iterations are split in its place."""


class Owner(Protocol):
    """What a site needs of the split function that it is in."""

    outline: Outline
    namespace: dict[str, Any]
    passes: Sequence[RewritePass]

    @property
    def interpreted(self) -> Mapping[Statement, object]: ...

    def open_gate(self, site: Site, entry: Callable[..., Any] | None) -> None:
        """With `None`, the skeleton passes the site by from now on."""

    def leave(self, statement: Statement, refusal: Refusal) -> None:
        """Leave a statement to the interpreter for good."""

    def note(self, statement: Statement, refusal: Refusal) -> object:
        """Report why a statement is interpreted this time."""

    def pass_over(self, statements: Sequence[Statement]) -> None:
        """These compile, but are not worth it."""


class Site(Compiled):
    """Calling it gives the piece's result, or `None` if the interpreter is to run the first statement."""

    def __init__(self, owner: Owner, interface: Interface) -> None:
        self._owner, self.interface, self.is_open = owner, interface, True
        self.__name__ = owner.outline.definition.name
        kind = inspect.Parameter.POSITIONAL_ONLY
        super().__init__(inspect.Signature([inspect.Parameter(name, kind) for name in interface.parameters]))
        self._sizes, self._allowance = SizeHistory(EXACT_BUILDS), Allowance()
        self._statements = [interface.first] if interface.is_loop else interface.first.run
        self._cut: tuple[Fragment, AppliedHints] | None = None
        self.held: list[Statement] = []
        """The statements in its latest piece."""
        self.was_reached = False
        self._declined, self._credit, self._iteration = 0, float(CREDIT), 0.0

    def _begin_chain_with(self, entry: Callable[..., Any]) -> None:
        super()._begin_chain_with(entry)
        self._owner.open_gate(self, entry if self.is_open else None)

    def close(self) -> None:
        self.is_open = False
        self._owner.open_gate(self, None)

    def tally(self, iterations: int) -> None:
        """A loop's piece has been left after that many iterations."""
        self._credit = min(self._credit + iterations * self._iteration - costs.ROUND_TRIP, CREDIT)
        if self._credit < 0:
            self.close()

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        self.was_reached = True
        if traps := float_errors.traps():
            return self._decline(Refusal("", 0, float_errors.reason(traps), float_errors.FIX))
        with linker.lock:
            plan = self._plan(args)
        return plan and plan.entry(*args)

    def _decline(self, refusal: Refusal | None) -> None:
        if refusal is not None:
            self._owner.note(self.interface.first, refusal)
        self._declined += 1
        if self._declined >= DECLINED_CALLS:
            self.close()

    def _plan(self, args: tuple[Any, ...]) -> Plan | None:
        """Each refusal makes the piece smaller, until it compiles or nothing is left."""
        while self.is_open and self.has_piece():
            match attempt(self, args, {}):
                case Plan() as plan:
                    return plan
                case NotWorthIt() if not self.signatures:
                    self._owner.pass_over(self.held)
                case NotWorthIt():
                    self._decline(None)
                    return None
                case Declined(refusal=refusal):
                    self._decline(refusal)
                    return None
                case Refusal() as refusal:
                    self.drop_unbuilt_signatures()
                    self._blame(refusal)
                    self._cut = None
        self.close()
        return None

    def has_piece(self) -> bool:
        if self._cut is not None:
            return True
        owner = self._owner
        cutter = Cutter(owner.outline, self.interface, owner.interpreted)
        is_loop, namespace = self.interface.is_loop, owner.namespace
        fragment = cutter.loop(namespace) if is_loop else cutter.run(self._statements, namespace)
        self._cut, self.held = (fragment, AppliedHints()) if fragment else None, cutter.held
        return fragment is not None

    def _blame(self, refusal: Refusal) -> None:
        owner, first = self._owner, self.interface.first
        culprit = refusal.entered_at and owner.outline.statement_at(*refusal.entered_at)
        if refusal.variable:
            culprit = next(
                (x for x in reversed(self.held) if refusal.variable in assigned_names(x.header)), None
            )
        outermost = [x for x in self._statements if x in self.held]
        if culprit not in self.held and len(outermost) > 1:  # Halving the run finds the statement.
            self._statements = outermost[: len(outermost) // 2]
            return
        if culprit not in self.held or refusal.variable:
            refusal = refusal._replace(file="", line=0)
        owner.leave(culprit if culprit and culprit in self.held else first, refusal)
        if self.interface.is_loop and (culprit is first or culprit not in self.held):
            self.close()

    def new_signature(self, arguments: dict[str, Any]) -> Signature:
        assert self._cut is not None
        reason = str(mismatch(self.signatures[-1], arguments, "compiled")) if self.signatures else ""
        if not self._allowance.has_room(arguments.values()):
            raise Unsettled(reason)
        fragment, hints = self._cut
        signature = traced(
            fragment,
            self.parameters,
            arguments,
            hints,
            {},
            self._owner.passes,
            follows=True,
            judge=self._judge,
        )
        self._allowance.spend(arguments.values())
        if reason:
            self._reasons[signature] = reason
        return signature

    def _judge(self, module: ir.Module, signature: Signature) -> None:
        work = costs.work_in(module)
        if work.in_all < costs.entry_cost(signature) + costs.LEAST_SAVING:
            raise NotWorthIt
        self._iteration = min(work.per_iteration, CREDIT)
