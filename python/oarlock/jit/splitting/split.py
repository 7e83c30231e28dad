"""One function that is split: what is known of its statements so far, and the skeleton that follows from that."""

from __future__ import annotations

import ast
import builtins
import functools
import itertools
import sys
import time
import types
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import gast

from oarlock.errors import Refusal
from oarlock.frontend.fragments import UNCHANGED
from oarlock.frontend.provenance import is_library_module
from oarlock.frontend.syntax.tree import Path
from oarlock.jit.splitting import costs, sequences, skeleton
from oarlock.jit.splitting.attempts import OverBudget
from oarlock.jit.splitting.cursors import Cursor
from oarlock.jit.splitting.extents import can_resume, suspends
from oarlock.jit.splitting.outline import Outline, Statement
from oarlock.jit.splitting.pieces import interface_at
from oarlock.jit.splitting.rations import Account
from oarlock.jit.splitting.sites import Site
from oarlock.jit.splitting.steps import Step, Steps
from oarlock.jit.splitting.watches import CallHook, Kept, Timer
from oarlock.runtime.linking import linker
from oarlock.runtime.storage import ABSENT

if TYPE_CHECKING:
    from oarlock.rewrite.passes import RewritePass

PATIENCE = 20
"""A skeleton with closed gates is written again once that would add a twentieth to the time since they closed."""
HOPEFUL_CALLS = 256
"""For so many calls, a function is split on the chance that a call which it has not yet made leads to a loop."""
_TRIVIAL = (gast.Pass, gast.Global, gast.Nonlocal, gast.Break, gast.Continue)
_DECLARATIONS = (
    gast.ClassDef,
    gast.FunctionDef,
    gast.AsyncFunctionDef,
    gast.Import,
    gast.ImportFrom,
    gast.Raise,
)


class Program(Protocol):
    """What the split functions under one decorated function share."""

    steps: Steps
    account: Account
    has_pieces: bool
    passes: Sequence[RewritePass]
    decorated: Callable[..., Any]

    def stand_in(self, callee: Any, hook: CallHook | None) -> Any: ...

    def note_news(self) -> None: ...

    def note_return(self, split: Split) -> None: ...


class Hooks:
    """The one object that a skeleton reads. A `Split` adds a gate or a function for each addition."""

    def __init__(
        self, refresh: Callable[[], None], code: types.CodeType, decorated: Callable[..., Any]
    ) -> None:
        self.absent, self.unchanged, self.clock = ABSENT, UNCHANGED, time.perf_counter
        self.range, self.starmap, self.combined = range, itertools.starmap, sequences.combined
        self.trim = functools.partial(_trim, code.co_name, code.co_filename)
        self.is_stale, self.refresh = True, refresh
        self.decorated = self.itself = decorated


def _trim(*function: str) -> None:
    """An error from a piece has a frame for the function at the very line, which replaces the skeleton's."""
    error = sys.exception()
    assert error is not None and error.__traceback__ is not None
    entry = error.__traceback__.tb_next
    while (
        entry is not None and (entry.tb_frame.f_code.co_name, entry.tb_frame.f_code.co_filename) != function
    ):
        entry = entry.tb_next
    if entry is not None:
        error.__traceback__ = entry


class Split:
    def __init__(self, program: Program, outline: Outline, namespace: dict[str, Any]) -> None:
        self._program, self.outline, self.namespace, self.passes = program, outline, namespace, program.passes
        self.account = program.account
        self.unsettled: set[tuple[str, str]] = set()
        self.hooks = Hooks(self._refresh, outline.code, program.decorated)
        self._cell = types.CellType(self.hooks)
        self.interpreted: dict[Statement, Step | None] = dict.fromkeys(filter(suspends, outline.statements))
        self.refused_paths: dict[Statement, set[Path]] = {}
        self._over_budget: Step | None = None
        self.cheap: set[Statement] = set()
        self.sites: list[Site] = []
        self._timers: dict[Statement, Timer] = {}
        self._calls: dict[Statement, dict[ast.Call, tuple[int, CallHook]]] = {}
        self._recursive: set[ast.Call] = set()
        numbers = itertools.count()
        for statement in outline.statements:
            if program.has_pieces:
                self._add_sites(statement)
            self._add_watches(statement, numbers)
        self.is_wanted, self._entries, self._review_at = True, 0, 2
        self.is_settled = False
        """Whether its callers may go straight to its skeleton from now on."""
        self.kept: Kept | None = None
        self.is_root = False
        """Whether it is the decorated function."""
        self._additions: skeleton.Additions | None = None
        self._write()
        self._rewrite_at: float | None = 0.0  # The first call settles most gates.
        self.hooks.is_stale = True

    # The additions.

    def _add_sites(self, statement: Statement) -> None:
        node = statement.node
        is_trivial = isinstance(node, _TRIVIAL) or (
            isinstance(node, gast.Expr | gast.Return)
            and isinstance(node.value, gast.Constant | gast.Name | None)
        )
        if not (is_trivial or statement in self.interpreted):
            self._add_site(Site(self, interface_at(self.outline, statement, False)))
        if can_resume(statement) and not (statement in self.interpreted and isinstance(node, gast.While)):
            self._add_site(site := Site(self, interface_at(self.outline, statement, True)))
            setattr(self.hooks, f"open_{statement.number}", functools.partial(_open_loop, site))
            setattr(self.hooks, f"tally_{statement.number}", site.tally)

    def _add_site(self, site: Site) -> None:
        self.sites.append(site)
        self.open_gate(site, site.__call__)

    def _add_watches(self, statement: Statement, numbers: Iterator[int]) -> None:
        update = functools.partial(self._update_watch, statement)
        calls = self._calls[statement] = {}
        for call in filter(self._may_call_users_code, skeleton.calls_in(statement)):
            hook = CallHook(functools.partial(self._stand_in, call), update)
            calls[call] = (number := next(numbers), hook)
            setattr(self.hooks, f"call_{number}", hook.__call__)
        if skeleton.can_be_timed(statement) and not suspends(statement):
            timer = self._timers[statement] = Timer(functools.partial(self._is_own_step, statement), update)
            setattr(self.hooks, f"time_{statement.number}", timer.add)
        update()

    def _may_call_users_code(self, call: ast.Call) -> bool:
        """False for `len(x)` and `np.sum(x)`. A wrong guess only leaves a callee in the interpreter."""
        root = call.func
        while isinstance(root, ast.Attribute):
            root = root.value
        if not isinstance(root, ast.Name) or root.id in self.outline.private | self.outline.shared:
            return True
        if isinstance(found := self.namespace.get(root.id), types.ModuleType):
            return not is_library_module(found.__name__)
        return root.id in self.namespace or root.id not in vars(builtins)

    def _stand_in(self, call: ast.Call, callee: Any, hook: CallHook) -> Any:
        found = self._program.stand_in(callee, hook)
        if callee is self.hooks.decorated and isinstance(call.func, ast.Name) and hook.is_on:
            self.hooks.itself = found
            self._recursive.add(call)
            self.hooks.is_stale = True
        return found

    def _is_own_step(self, statement: Statement) -> bool:
        """A step in a callee that is split is timed there."""
        callees = {callee for _, hook in self._calls[statement].values() for callee in hook.callees}
        return self.interpreted.get(statement) is not None and not any(x.is_wanted for x in callees - {self})

    def _update_watch(self, statement: Statement) -> None:
        watches = [self._timers.get(statement), *(hook for _, hook in self._calls[statement].values())]
        setattr(self.hooks, f"watch_{statement.number}", any(x is not None and x.is_on for x in watches))
        self.hooks.is_stale = True

    # What its sites tell it.

    def open_gate(self, site: Site, entry: Callable[..., Any] | None) -> None:
        setattr(self.hooks, skeleton.gate_of(site.interface), entry)
        self.hooks.is_stale |= entry is None
        self._program.note_news()

    def leave(self, statement: Statement, refusal: Refusal) -> None:
        if refusal.path and not refusal.is_too_large and not refusal.variable:
            self.refused_paths.setdefault(statement, set()).add(refusal.path)
        if self.interpreted.get(statement) is None:
            step = self.interpreted[statement] = self.note(statement, refusal)
            if statement in self._timers:
                step.timers.append((self._timers[statement], functools.partial(self._is_own_step, statement)))

    def note(self, statement: Statement, refusal: Refusal, may_warn: bool = True) -> Step:
        if not refusal.line:
            refusal = refusal._replace(file=self.outline.definition.file, line=statement.node.lineno)
        is_bookkeeping = refusal.variable is not None or isinstance(statement.node, _DECLARATIONS)
        step = self._program.steps.add(refusal, may_warn and not is_bookkeeping)
        self._program.note_news()
        return step

    def note_over_budget(self, statement: Statement) -> None:
        """It holds for the rest of the function, so only the first such statement is a step."""
        self._over_budget = self._over_budget or self.note(statement, OverBudget().refusal)

    def reconsider(self) -> None:
        if self.kept and not self.is_root:
            self.kept.expire()
        self.is_settled, self._review_at = False, self._entries + 1

    def pass_over(self, statements: Sequence[Statement]) -> None:
        self.cheap.update(statements)
        for site in self.sites:
            if site.interface.first in statements and not site.signatures:
                site.close()

    # The skeleton.

    def _write(self) -> None:
        began = time.perf_counter()
        sites = [site.interface for site in self.sites if site.is_open]
        calls = {call: pair for found in self._calls.values() for call, pair in found.items()}
        additions = skeleton.Additions(
            runs={x.first: x for x in sites if not x.is_loop},
            loops={x.first: x for x in sites if x.is_loop},
            timed={statement for statement, timer in self._timers.items() if timer.is_on},
            hooked={
                call: n for call, (n, hook) in calls.items() if hook.is_on and call not in self._recursive
            },
            recursive=set(self._recursive),
        )
        if additions != self._additions:
            self._code, self._additions = skeleton.compiled(self.outline, additions), additions
            self._writing = time.perf_counter() - began
        if self.kept:
            self.kept.skeleton.__code__ = self._code
        self._rewrite_at, self.hooks.is_stale = None, False

    def _refresh(self) -> None:
        """The skeleton calls this as it returns, while `is_stale` is set."""
        now = time.perf_counter()
        self._rewrite_at = due = (
            now + PATIENCE * self._writing if self._rewrite_at is None else self._rewrite_at
        )
        if now >= due and linker.lock.acquire(blocking=False):
            try:
                self._write()
            except RecursionError:
                pass  # The function may be deep in a recursion, and its result must not be lost.
            finally:
                linker.lock.release()
        self._program.note_return(self)

    def skeleton_of(self, function: types.FunctionType) -> types.FunctionType:
        """`function` has this split's code and globals."""
        if (kept := self.kept) and kept.function is function and kept.is_current():
            return kept.skeleton
        cells = dict(zip(self.outline.code.co_freevars, function.__closure__ or (), strict=True))
        closure = tuple([cells.get(name, self._cell) for name in self._code.co_freevars])
        made = types.FunctionType(
            self._code, self.namespace, function.__name__, function.__defaults__, closure
        )
        made.__kwdefaults__, made.__qualname__ = function.__kwdefaults__, function.__qualname__
        # A function that is made on each call must be free to go, with all that its cells hold.
        if (
            "<locals>" not in self.outline.code.co_qualname
            or not cells.keys() - {"__class__"}
            or self.is_root
        ):
            self.kept = Kept(function, made)
        return made

    def count_entry(self) -> None:
        """A callee that leads to no piece is called as it is, which is quicker."""
        self._entries += 1
        if self._entries >= self._review_at:
            self._review_at *= 2
            reached = [self]
            for split in reached:
                reached += {x for hook in split.open_hooks() for x in hook.callees}.difference(reached)
            self.is_wanted = any(split.has_promise() for split in reached)
            self.is_settled = self.has_piece()

    def open_hooks(self) -> list[CallHook]:
        return [hook for calls in self._calls.values() for _, hook in calls.values() if hook.is_on]

    def has_piece(self) -> bool:
        return any(site.is_open and site.signatures for site in self.sites)

    def has_promise(self) -> bool:
        """Whether it has a piece, or may yet get one."""
        if self.has_piece() or any(
            x.is_open and x.interface.first.is_loop and not x.was_reached for x in self.sites
        ):
            return True
        is_unexplored = any(x.is_open and not x.was_reached for x in self.sites) or not all(
            hook.was_reached for hook in self.open_hooks()
        )
        return is_unexplored and self._entries < HOPEFUL_CALLS


def _open_loop(site: Site, iterable: Any) -> tuple[Any, Cursor | None]:
    """What the interpreter's loop is to take its items from, and the cursor if a piece can take turns with it."""
    if not site.has_piece():
        site.close()
    if not site.is_open or (described := sequences.described(iterable)) is None:
        site.decline()
        return sequences.as_iterable(iterable), None
    site.tally(0, costs.NEW_CURSOR)
    cursor = Cursor(described, site.tally)
    return cursor.items(lambda: site.is_open), cursor
