"""Runs a pass's PDL through MLIR's greedy driver, and serves the callbacks that the PDL names."""

from __future__ import annotations

import contextlib
import functools
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from mlir import ir, rewrite

from oarlock.rewrite.checking.equivalence import Tolerance
from oarlock.rewrite.errors import Declined, RewriteError
from oarlock.rewrite.matching.pdl import add_pattern
from oarlock.rewrite.matching.planner import Plan, Planner, Wrong
from oarlock.rewrite.patterns.graph import Node, computing
from oarlock.rewrite.patterns.rule import Rule
from oarlock_dialect.builder import encode_attribute
from oarlock_dialect.locations import from_location
from oarlock_dialect.regions import walk
from oarlock_dialect.types import to_mlir
from oarlock_transforms.functions import host_functions
from oarlock_transforms.program.remove_dead_code import remove_dead_code

if TYPE_CHECKING:
    from oarlock.frontend.composites.bodies import Body

REWRITES_PER_OP, SPARE_REWRITES = 10, 1000
"""A pass that makes more rewrites than this is taken never to settle."""

_lent_modules: list[ir.Module] = []
"""The bindings abort if a module that a `PDLModule` was made from is freed."""


@dataclass
class _Run:
    planners: dict[Rule, Planner]
    limit: int
    count: int = 0
    admitted: dict[Rule, Plan] = field(default_factory=dict)
    """The driver tries every pattern at an op before it rewrites with the best."""
    current: Plan | None = None
    bodies: dict[str, Body] = field(default_factory=dict)
    failure: BaseException | None = None


@contextlib.contextmanager
def _postponing_interrupts(run: _Run) -> Iterator[None]:
    """Ctrl-C could strike in any callback, and no exception may cross the driver. It becomes the run's failure."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def postpone(number: int, frame: Any) -> None:
        try:
            handler(number, frame)
        except BaseException as error:
            run.failure = error

    signal.signal(signal.SIGINT, postpone)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


class Driver:
    def __init__(self, name: str, rules: Sequence[Rule]) -> None:
        self.name, self.rules = name, rules
        self._module = ir.Module.create()
        names = [name] if len(rules) == 1 else [f"{name}_{position}" for position in range(len(rules))]
        self._callbacks = [
            add_pattern(self._module, names[position], rule, benefit=len(rules) - position)
            for position, rule in enumerate(rules)
        ]
        self._module.operation.verify()
        self.text = str(self._module)
        self._run = _Run({}, 0)

    @functools.cached_property
    def _patterns(self) -> rewrite.FrozenRewritePatternSet:
        _lent_modules.append(self._module)
        patterns = rewrite.PDLModule(self._module)
        for rule, callbacks in zip(self.rules, self._callbacks, strict=True):
            patterns.register_constraint_function(callbacks.admit, functools.partial(self._admit, rule))
            served: dict[str, Callable[..., None]] = {
                callbacks.begin: functools.partial(self._begin, rule),
                callbacks.locate: functools.partial(self._locate, rule),
                **{name: functools.partial(self._derive, *what) for name, what in callbacks.derived.items()},
            }
            for name, function in served.items():
                patterns.register_rewrite_function(name, function)
        return patterns.freeze()

    def run(self, module: ir.Module, tolerance: Tolerance | None) -> int:
        functions = host_functions(module)
        limit = SPARE_REWRITES + REWRITES_PER_OP * sum(len(walk(function)) for function in functions)
        run = self._run = _Run({rule: Planner(rule, tolerance) for rule in self.rules}, limit)
        config = rewrite.GreedyRewriteConfig()
        config.use_top_down_traversal, config.max_iterations = True, limit
        config.enable_folding = config.enable_constant_cse = False
        config.region_simplification_level = rewrite.GreedySimplifyRegionLevel.DISABLED
        with _postponing_interrupts(run):
            for function in functions:
                rewrite.apply_patterns_and_fold_greedily(function, self._patterns, config)
        self._run = _Run({}, 0)
        for body in run.bodies.values():
            body.add_to(module.operation)
        if run.failure is not None:
            raise run.failure
        if run.count:
            remove_dead_code(module)
        return run.count

    def _admit(self, rule: Rule, rewriter: Any, results: Any, values: list[Any]) -> bool:
        """A constraint returns false for success. No exception may cross the driver, so one waits for its end."""
        run = self._run
        if run.failure is not None or rule in run.admitted:
            return True
        match = {
            node: view.operation for node, view in zip(rule.matched, values[len(rule.matched) :], strict=True)
        }
        try:
            plan = run.planners[rule].plan(match)
            if run.count >= run.limit:
                raise Wrong(f"it never settles: after {run.count} rewrites, its replacements still match")
            run.admitted[rule] = plan
            return False
        except Declined:
            pass
        except Wrong as wrong:
            run.failure = RewriteError(
                f"{place_of(match[rule.root])}the pass `{self.name}` is wrong here: {wrong}"
            )
        except BaseException as error:
            run.failure = error
        return True

    def _begin(self, rule: Rule, rewriter: Any, results: Any, values: list[Any]) -> None:
        run = self._run
        plan = run.current = run.admitted[rule]
        run.admitted.clear()
        run.count += 1
        run.bodies |= {body.attributes["body"]: body for body in plan.binding.bodies}
        plan.placement.make_room(plan.match[rule.root])

    def _derive(self, node: Node, attribute: str | None, rewriter: Any, results: Any, values: Any) -> None:
        assert self._run.current is not None
        binding = self._run.current.binding
        if attribute is None:
            results.append(to_mlir(binding.types[node]))
        else:
            results.append(encode_attribute(binding.attributes[node][attribute]))

    def _locate(self, rule: Rule, rewriter: Any, results: Any, values: list[Any]) -> None:
        """A new op takes the line of the first output that it helps to replace."""
        assert self._run.current is not None
        made = dict(zip(rule.made, values, strict=True))
        for output, result in zip(rule.outputs, rule.results, strict=True):
            for node in computing([result]):
                if node in made:
                    made.pop(node).operation.location = self._run.current.match[output].location


def place_of(operation: ir.Operation) -> str:
    """The user's line, as the start of a message."""
    return "".join(f"{p.file}:{p.line}:{p.column}: " for p in from_location(operation.location)[-1:])
