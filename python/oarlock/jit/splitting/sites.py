"""A place in a skeleton where a piece may begin. It cuts and compiles the piece when a call first gets there."""

from __future__ import annotations

import functools
import inspect
import itertools
import sys
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import gast
from mlir import ir

from oarlock.errors import Refusal
from oarlock.frontend.fragments import Fragment
from oarlock.frontend.state.budget import Ration, weight_of
from oarlock.frontend.state.restarts import AppliedHints
from oarlock.frontend.syntax.liveness import assigned_names
from oarlock.frontend.syntax.tree import Path
from oarlock.jit.compiled import Compiled
from oarlock.jit.mismatches import mismatch
from oarlock.jit.splitting import costs
from oarlock.jit.splitting.attempts import (
    ConvertsTooMuch,
    Declined,
    NotWorthIt,
    OverBudget,
    Unsettled,
    attempt,
)
from oarlock.jit.splitting.outline import Outline, Statement
from oarlock.jit.splitting.pieces import SEQUENCE, WHOLE, Cutter, Interface
from oarlock.jit.splitting.rations import Account, Variety
from oarlock.jit.splitting.sequences import has_list, windows_in
from oarlock.jit.tracing import Terms, traced
from oarlock.runtime import float_errors, heap_shapes
from oarlock.runtime.linking import linker
from oarlock.runtime.plans.meters import Ledger, Meter
from oarlock.runtime.plans.plan import Plan
from oarlock.runtime.signatures import ALL_ITEMS, Signature, Source
from oarlock.runtime.sizes import SizeHistory
from oarlock_dialect.regions import walk
from oarlock_transforms.functions import programs
from oarlock_transforms.program.memory_order import RESULTS_SHOW_ORDER

if TYPE_CHECKING:
    from oarlock.rewrite.passes import RewritePass

SHAPES = 2
"""How many lengths a piece is compiled for, of a short container whose length cannot be left open."""
DECLINED_CALLS = 8
"""A call that a site turns down takes microseconds, so it closes after that many."""
RARE_PATHS = 4
"""From how many places in one statement a loop's piece may leave."""
CREDIT = 200_000
"""The nanoseconds that a loop's piece may lose, by leaving too often, before its iterations are split in its place."""


class Owner(Protocol):
    """What a site needs of the split function that it is in."""

    outline: Outline
    namespace: dict[str, Any]
    passes: Sequence[RewritePass]
    account: Account
    is_root: bool
    refused_paths: dict[Statement, set[Path]]
    unsettled: set[tuple[str, str]]

    @property
    def interpreted(self) -> Mapping[Statement, object]: ...

    def open_gate(self, site: Site, entry: Callable[..., Any] | None) -> None:
        """With `None`, the skeleton passes the site by from now on."""

    def leave(self, statement: Statement, refusal: Refusal) -> None:
        """Leave a statement to the interpreter for good."""

    def note(self, statement: Statement, refusal: Refusal, may_warn: bool = True) -> object:
        """Report why a statement is interpreted this time."""

    def note_over_budget(self, statement: Statement) -> None: ...

    def reconsider(self) -> None:
        """A piece has been given up, so the function may no longer be worth calling through its skeleton."""

    def pass_over(self, statements: Sequence[Statement]) -> None:
        """These compile, but are not worth it."""


class Site(Compiled):
    """Calling it gives the piece's result, or `None` if the interpreter is to run the first statement."""

    def __init__(self, owner: Owner, interface: Interface) -> None:
        self._owner, self.interface, self.is_open = owner, interface, True
        self.__name__ = owner.outline.definition.name
        kind = inspect.Parameter.POSITIONAL_ONLY
        super().__init__(inspect.Signature([inspect.Parameter(name, kind) for name in interface.parameters]))
        self._sizes, self._variety = SizeHistory(exact_builds=0), Variety(SHAPES, owner.unsettled)
        self._statements = [interface.first] if interface.is_loop else interface.first.run
        self._cut: tuple[Fragment, _PieceHints] | None = None
        self.held: list[Statement] = []
        """The statements in its latest piece."""
        self.was_reached = False
        self._declined, self._credit, self._iteration = 0, float(CREDIT), 0.0
        self._round_trip = 0.0
        self._ledger = Ledger(costs.CONVERSION_CREDIT, self._give_up)
        self._protected: Signature | None = None
        """The latest signature that does not fit a call whose inputs lead to the loop's own list."""
        self._not_retried: set[Statement] = set()

    def _begin_chain_with(self, entry: Callable[..., Any]) -> None:
        super()._begin_chain_with(entry)
        self._owner.open_gate(self, entry if self.is_open else None)

    def close(self) -> None:
        self.is_open = False
        self._owner.open_gate(self, None)

    def tally(self, iterations: int, cost: float = 0) -> None:
        """A loop's piece has been left after that many iterations. `cost` is beyond that of the round trip."""
        # The last iteration of a `while` is only its test, or is left halfway.
        saved = (iterations - (not self.interface.has_cursor) / 2) * self._iteration
        self._credit = min(self._credit + saved - self._round_trip - cost, CREDIT)
        if self._credit < 0:
            self.close()

    def _give_up(self, /, *args: Any) -> None:
        """Its calls have converted more than their work repays."""
        self._owner.note(self.interface.first, ConvertsTooMuch().refusal, may_warn=False)
        self.close()
        self._owner.reconsider()

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        self.was_reached = True
        if traps := float_errors.traps():
            return self.decline(Refusal("", 0, float_errors.reason(traps), float_errors.FIX))
        first = self.interface.first
        if not (self.signatures or self._owner.account.size_for_piece(any(x.is_loop for x in first.family))):
            self._owner.note_over_budget(first)
            return self.close()
        with linker.lock:
            plan = self._plan(args)
        return plan and plan.entry(*args)

    def decline(self, refusal: Refusal | None = None) -> None:
        """Leave this call to the interpreter."""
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
                case NotWorthIt(statements=statements) if not self.signatures:
                    self._owner.pass_over(statements)
                    break
                case OverBudget() if not self.signatures:
                    self._owner.note_over_budget(self.interface.first)
                    break
                case NotWorthIt():
                    self.decline()
                    return None
                case Declined(refusal=refusal):
                    self.decline(refusal)
                    return None
                case Refusal() as refusal:
                    self.drop_unbuilt_signatures()
                    self._blame(refusal)
                    self._cut = None
        self.close()
        return None

    def has_piece(self) -> bool:
        if self._cut is None:
            with linker.lock:
                self._cut = self._cut or self._cut_piece()
        return self._cut is not None

    def _cut_piece(self) -> tuple[Fragment, _PieceHints] | None:
        owner = self._owner
        cutter = Cutter(owner.outline, self.interface, owner.interpreted, self._retries())
        is_loop, namespace = self.interface.is_loop, owner.namespace
        fragment = cutter.loop(namespace) if is_loop else cutter.run(self._statements, namespace)
        self.held = cutter.held
        return (fragment, _PieceHints()) if fragment else None

    def _blame(self, refusal: Refusal) -> None:
        owner, first = self._owner, self.interface.first
        outermost = [x for x in self._statements if x in self.held]
        culprit = culprit_of(refusal, owner.outline, self.held, first if self.interface.is_loop else None)
        if culprit in (None, first) and (retried := self._retries()):
            self._not_retried.update(retried)
        elif culprit is None and len(outermost) > 1:  # Halving the run finds the statement.
            self._statements = outermost[: len(outermost) // 2]
        elif refusal.is_too_large and culprit in outermost[1:] and not culprit.is_loop:
            self._statements = outermost[: outermost.index(culprit)]
        else:
            is_placed = culprit is not None and not refusal.variable
            is_new_path = refusal.path and refusal.path not in owner.refused_paths.get(culprit or first, ())
            if not (is_placed and is_new_path) or refusal.is_too_large:
                self._not_retried.add(culprit or first)  # The piece could not leave from there.
            owner.leave(culprit or first, refusal if is_placed else refusal._replace(file="", line=0))
            if self.interface.is_loop and culprit in (first, None):
                self.close()

    def _retries(self) -> dict[Statement, frozenset[Path]]:
        """The interpreted statements in a loop that may be so only on rare paths."""
        first, paths = self.interface.first, self._owner.refused_paths
        inside = first.family[1:] if self.interface.is_loop else []
        return {
            x: frozenset(paths[x])
            for x in inside
            if 0 < len(paths.get(x, ())) <= RARE_PATHS
            and x not in self._not_retried
            and _has_branches(x, paths[x], first)
        }

    def new_signature(self, arguments: dict[str, Any]) -> Signature:
        assert self._cut is not None
        owner, (fragment, hints) = self._owner, self._cut
        reason = str(mismatch(self.signatures[-1], arguments, "compiled")) if self.signatures else ""
        if not self._variety.has_room(arguments.values()):
            raise Unsettled(reason)
        if (size := owner.account.size_for_piece(any(x.is_loop for x in self.held))) is None:
            raise OverBudget
        if self.interface.has_cursor:
            hints.windows = {*windows_in(arguments[SEQUENCE], Source.argument(SEQUENCE))}
        with owner.account.charged(size, self._variety) as ration:
            terms = Terms(ration, functools.partial(self._judge, ration))
            signature = traced(fragment, self.parameters, arguments, hints, {}, owner.passes, True, terms)
        if self.interface.has_cursor and has_list(arguments[SEQUENCE]):
            self._protect_windows(signature, arguments[WHOLE])
        self._variety.note(signature, arguments.values())
        if reason:
            self._reasons[signature] = reason
        return signature

    def _protect_windows(self, signature: Signature, whole: Any) -> None:
        """A loop's piece must not change the lists of which it has copies. On the heap, the entry can tell."""
        if _changes_items(signature):
            raise NotWorthIt
        if heap_shapes.writes_a_list(signature.shapes):
            if self._protected and self._protected.missed_its_call:
                raise NotWorthIt
            signature.apart = [*signature.apart, *windows_in(whole, Source.argument(WHOLE))]
            self._protected = signature

    def _judge(self, ration: Ration, module: ir.Module, signature: Signature) -> None:
        work = costs.work_in(module)
        if not costs.is_worth_compiling(
            work, signature, len(self._owner.outline.statements), not self._owner.is_root
        ):
            ration.ops += int(sum(map(weight_of, walk(module.operation))))  # It will not be built.
            # A loop that is short today, and a branch that constants rule out, may be worth it another time.
            places = {(node.lineno, node.col_offset) for node in ration.statements}
            reached = [x for x in self.held if (x.node.lineno, x.node.col_offset) in places]
            raise NotWorthIt([x for x in reached if not x.is_loop])
        if self._owner.outline.shows_order:
            programs(module)[0].attributes[RESULTS_SHOW_ORDER] = ir.UnitAttr.get()
        if prices := costs.prices_of(work, signature):
            self.meters[signature] = Meter(self._ledger, prices)
        self._iteration = min(work.per_iteration, CREDIT)
        self._round_trip = costs.ROUND_TRIP + costs.entry_cost(signature)


def _changes_items(signature: Signature) -> bool:
    return any(x.key is ALL_ITEMS and (x.is_read or x.is_edited) for x in signature.changes.values())


def _has_branches(statement: Statement, paths: Iterable[Path], loop: Statement) -> bool:
    """Whether it may branch between where a piece could leave before it, and where it is refused."""
    around = itertools.takewhile(lambda x: x is not loop, statement.enclosing())
    is_in_clause = any(isinstance(x.node, gast.Try | gast.Match) for x in around)
    has_own = any(isinstance(x, gast.BoolOp | gast.IfExp) for x in statement.header)
    return is_in_clause or has_own or all(len(path) > 1 for path in paths)


def culprit_of(
    refusal: Refusal, outline: Outline, held: Sequence[Statement], own_loop: Statement | None = None
) -> Statement | None:
    """The statement to leave to the interpreter. A program is seldom too large but for a loop that was unrolled."""
    if refusal.variable:
        return next((x for x in reversed(held) if refusal.variable in assigned_names(x.header)), None)
    found = outline.statement_at(*refusal.entered_at) if refusal.entered_at else None
    if found is None or found not in held:
        return None
    if not refusal.is_too_large:
        return found
    around = [x for x in (found, *found.enclosing()) if x in held]
    return next((x for x in reversed(around) if x.is_loop and x is not own_loop), around[-1])


class _PieceHints(AppliedHints):
    """A piece is entered in the midst of a computation, where floats and lengths seldom stay as they are."""

    windows: Collection[Source] = ()
    """The lists in the sequence of the piece's loop."""

    def has_varied(self, source: Hashable, number: Any) -> bool:
        is_state = isinstance(source, Source) and source.origin.step == "argument"
        return super().has_varied(source, number) or (is_state and isinstance(number, float))

    def count_lengths(self, source: Source, length: Hashable) -> int:
        if source.origin == Source.argument(SEQUENCE):  # The rest of it describes the loop, and is no data.
            return sys.maxsize if source in self.windows else 1
        return super().count_lengths(source, length) + 1
