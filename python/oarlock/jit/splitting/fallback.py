"""Decides what runs a call that a decorated function has no program for, and sends later such calls there natively."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from mlir import ir

from oarlock.errors import CompileError, Refusal
from oarlock.jit.splitting import costs
from oarlock.jit.splitting.attempts import Declined, NotWorthIt, Unsettled, attempt
from oarlock.jit.splitting.program import SplitProgram
from oarlock.jit.splitting.rations import WHOLE_FUNCTION, Account, Variety
from oarlock.jit.splitting.relief import Relief, leaves_no_trace
from oarlock.jit.splitting.routes import Routes
from oarlock.jit.splitting.split import Split
from oarlock.jit.splitting.steps import Steps
from oarlock.jit.tracing import Terms
from oarlock.runtime import float_errors, reports
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.linking import linker
from oarlock.runtime.plans.plan import CallForm, Plan
from oarlock.runtime.plans.table import Places
from oarlock.runtime.signatures import Input, Signature, Source

if TYPE_CHECKING:
    from oarlock.rewrite.passes import RewritePass

SHAPES = 5
"""How many lengths the function is compiled for, of a short container whose length cannot be left open."""
REFUSED_TYPES = 16
"""Once calls of so many sets of types have been refused, the whole function is not traced again."""


class Fallback:
    def __init__(
        self,
        decorated: Dispatcher,
        original: Callable[..., Any],
        start: Callable[[], tuple[str, int]],
        declared: Mapping[Source, Input],
        passes: Sequence[RewritePass],
    ) -> None:
        """`start` gives the function's file and first line."""
        self._decorated, self._original, self._start = decorated, original, start
        self._declared, self._passes = declared, passes
        self.steps = Steps(decorated.__name__)
        self._by_types: dict[tuple[Any, ...], SplitProgram] = {}
        self._by_refusal: dict[Hashable, SplitProgram] = {}
        self._routes = Routes(decorated, original, declared, decorated.end_chain_with)
        self._variety, self._account = Variety(SHAPES, set()), Account()
        self._is_attempting = self._was_refused = self._has_met_traps = False
        self._not_worth_it: list[Signature] = []

    def target(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], places: Places, choose: Callable[..., Any]
    ) -> Callable[..., Any]:
        """What is to make this call: a program's entry, a skeleton or the function itself. `choose` has led here."""
        given = (*args, *kwargs.values())
        key = tuple(kwargs), tuple((x.dtype,) if type(x) is np.ndarray else type(x) for x in given)
        with linker.lock:
            if (program := self._by_types.get(key)) is None:
                if len(self._by_types) >= REFUSED_TYPES:
                    program = next(reversed(self._by_types.values()))
                elif isinstance(outcome := self._attempt(args, kwargs), Plan):
                    return outcome.entry
                else:
                    program = self._by_types[key] = self._program_for(outcome)
            entry = program.entry()
            self._routes.add(program, CallForm(len(args), tuple(kwargs)), places, given, choose)
        if not program.is_split:
            self.steps.warn()
        return entry

    def note_traps(self, traps: Mapping[str, str]) -> None:
        """The whole of a call is about to be interpreted."""
        if not self._has_met_traps:
            self._has_met_traps = True
            self.steps.add(Refusal(*self._start(), float_errors.reason(traps), float_errors.FIX))
            self.steps.warn()

    def _attempt(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Plan | Refusal | Declined:
        self._is_attempting, self._account.milliseconds = True, 0
        try:
            return attempt(self._decorated, args, kwargs)
        finally:
            self._is_attempting = False

    def bounded(
        self, trace: Callable[..., Signature], arguments: Mapping[str, Any], reason: str
    ) -> Signature:
        """The signature that `trace` gives, if one more is worth having. `reason` says why it is needed."""
        if not self._is_attempting:  # `profile` needs a whole program at any price.
            return trace()
        if not self._variety.has_room(arguments.values()):
            raise Unsettled(reason)
        found: list[tuple[costs.Work, bool]] = []

        def examine(module: ir.Module, signature: Signature) -> None:
            found.append((costs.work_in(module), leaves_no_trace(module, signature)))

        with self._account.charged(WHOLE_FUNCTION, self._variety) as ration:
            signature = trace(Terms(ration, examine))
        self._variety.note(signature, arguments.values())
        if self._passes:  # The interpreter would not apply them.
            return signature
        work, can_rerun = found[0]
        if costs.is_clear_loss(work, signature):
            self._not_worth_it.append(signature)
            raise NotWorthIt
        if signature.read_whole and not self._declared:  # Only the entry checks declared types.
            self._relief.watch(signature, work)
        if can_rerun and signature.watched is None:
            self._relief.allow_reruns(signature, work)
        return signature

    @functools.cached_property
    def _relief(self) -> Relief:
        program = SplitProgram(self._decorated, self._original, self.steps, (), self._account, False)
        return Relief(self._decorated, self._original, program, self._note_relief)

    def _note_relief(self, why: Declined) -> None:
        file, line = self._start()
        self.steps.add(why.refusal._replace(file=file, line=line), may_warn=False)

    def savable_signatures(self) -> list[Signature]:
        if self._was_refused:
            lines = [f"{x.file}:{x.line}: error: {x.reason}\nhelp: {x.fix}" for x in self.steps.report()]
            title = f"`{self._decorated.__name__}` needs the interpreter, which a saved program does not have"
            error = CompileError("\n".join([title, *lines]))
            error.refusals = tuple(Refusal(x.file, x.line, x.reason, x.fix) for x in self.steps.report())
            raise error
        return [*self._decorated.signatures, *self._not_worth_it]

    def _program_for(self, outcome: Refusal | Declined) -> SplitProgram:
        if isinstance(outcome, Refusal):
            self._decorated.drop_unbuilt_signatures()
            self._was_refused = True
        refusal = outcome.refusal if isinstance(outcome, Declined) else outcome
        if not refusal.line:
            file, line = self._start()
            refusal = refusal._replace(file=file, line=line)
        # What cannot leave compiled code, or is not worth entering it, is no numerical work.
        self.steps.explain_split(
            refusal, refusal.entered_at is not None and not isinstance(outcome, NotWorthIt)
        )
        if (key := (refusal.file, refusal.line, refusal.cause)) not in self._by_refusal:
            made = SplitProgram(self._decorated, self._original, self.steps, self._passes, self._account)
            made.entry()
            made.blame(refusal)
            self._by_refusal[key] = made
        return self._by_refusal[key]

    def skeleton_for_recursion(self) -> Callable[..., Any] | None:
        """Each call through the native entry takes some of the C stack, which a call of Python's does not."""
        return next((x.entry() for x in self._by_refusal.values() if x.is_in_recursion()), None)

    def splits(self) -> Iterator[Split]:
        for program in self._by_refusal.values():
            yield from filter(None, program.splits.values())

    def pieces(self) -> tuple[reports.Piece, ...]:
        return tuple(
            reports.Piece(split.outline.definition.file, lines[0], lines[-1], site.report().signatures)
            for split in self.splits()
            for site in split.sites
            if site.signatures
            for lines in [
                sorted(line for x in site.held for line in x.lines) or [site.interface.first.node.lineno]
            ]
        )

    def cheap_lines(self) -> dict[str, set[int]]:
        """By file, those that compile and are not worth it."""
        found: dict[str, set[int]] = {}
        for split in self.splits():
            found.setdefault(split.outline.definition.file, set()).update(x.node.lineno for x in split.cheap)
        return found
