"""`RegisterPass`, and the passes that it has made."""

from __future__ import annotations

import difflib
import functools
import math
import os
import runpy
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Protocol, overload, runtime_checkable

from mlir import ir

from oarlock.rewrite.checking.equivalence import Tolerance
from oarlock.rewrite.checking.reference_ops import has_reference
from oarlock.rewrite.errors import RewriteError
from oarlock.rewrite.matching.driver import Driver
from oarlock.rewrite.matching.explaining import explanations
from oarlock.rewrite.matching.normalisation import normalise
from oarlock.rewrite.matching.planner import Planner
from oarlock.rewrite.patterns.rule import Rule
from oarlock.static import InputSpec
from oarlock_dialect.registration import mlir_session
from oarlock_dialect.schema import Unsupported, supported
from oarlock_dialect.types import PYTHON_NUMBERS

Specs = Mapping[str, InputSpec | type]

_registered: dict[str, RewritePass] = {}


@runtime_checkable
class Rewritable(Protocol):
    """What a pass needs of an `ir.Program`."""

    def module(self) -> AbstractContextManager[ir.Module]: ...
    def replace(self, module: ir.Module) -> None: ...


class RewritePass:
    """Rules that are applied together, until none matches. Where several match, the first wins."""

    def __init__(
        self, function: Callable[[], Any], input_specs: Specs | None, tolerance: Tolerance, check: bool
    ) -> None:
        if not callable(function) or not hasattr(function, "__name__"):
            raise RewriteError(
                f"RegisterPass decorates a function, not {function!r}; give options by keyword"
            )
        self.name, self.__doc__, self.check = function.__name__, function.__doc__, check
        self._recipe = function, input_specs, tolerance, check
        try:
            self.tolerance, specs = _checked_tolerance(tolerance), _checked_specs(input_specs or {})
            self.rules = [Rule(pattern, replace, specs) for pattern, replace in _pairs(function)]
            self._check_rules(specs)
        except (RewriteError, Unsupported) as error:
            raise RewriteError(f"the pass `{self.name}` is malformed: {error}") from error.__cause__

    def _check_rules(self, specs: Specs) -> None:
        for name in specs:
            if not any(name in rule.parameters for rule in self.rules):
                raise RewriteError(f"`input_specs` names `{name}`, which is not a parameter of the pattern")
        for node in (node for rule in self.rules for node in (*rule.matched, *rule.made)):
            if self.check and node.op is not None and not has_reference(node.op):
                raise RewriteError(
                    f"`{node.name}` has no meaning in NumPy to check against; pass `check=False`"
                )

    @functools.cached_property
    def _driver(self) -> Driver:
        return Driver(self.name, self.rules)

    @property
    def pdl(self) -> str:
        with mlir_session():
            return self._driver.text

    def apply(self, program: Rewritable, check: bool | None = None) -> int:
        """Rewrite `program` in place, and return the number of matches. After an error it is as it was."""
        with _required_program(program).module() as module:
            if count := self.run(module, check):
                program.replace(module)
        return count

    def apply_to_module(self, module: ir.Module) -> int:
        """As `apply`, but an error leaves the rewrites that came before it."""
        normalise(module)
        return self.run(module)

    def run(self, module: ir.Module, check: bool | None = None) -> int:
        """As `apply_to_module`, on the ops as they stand."""
        with mlir_session():
            return self._driver.run(
                module, self.tolerance if (self.check if check is None else check) else None
            )

    def explain(self, program: Rewritable) -> str:
        """A line for each op that a pattern could end with: that it matches, or why it does not."""
        lines = []
        with _required_program(program).module() as module:
            for position, rule in enumerate(self.rules):
                planner = Planner(rule, self.tolerance if self.check else None)
                found = list(explanations(module, planner)) or [f"the program has no `{rule.root.name}`"]
                lines += [f"pattern {position}: {line}" if len(self.rules) > 1 else line for line in found]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<rewrite pass {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return RewritePass, self._recipe


def _required_program(program: Any) -> Rewritable:
    if not isinstance(program, Rewritable):
        raise TypeError(f"a pass applies to `to_static(function).program(*args)`, not to {program!r}")
    return program


def _checked_tolerance(tolerance: Tolerance) -> Tolerance:
    rtol, atol = tolerance.rtol, tolerance.atol
    if not all(isinstance(x, int | float) and 0 <= x < math.inf for x in (rtol, atol)):
        raise RewriteError(f"`rtol` and `atol` must be finite and not negative, not {rtol!r} and {atol!r}")
    return tolerance


def _checked_specs(specs: Any) -> Specs:
    if not isinstance(specs, Mapping):
        raise RewriteError(f"`input_specs` must be a dict from parameter names to InputSpec, not {specs!r}")
    for name, spec in specs.items():
        if isinstance(spec, InputSpec):
            supported(spec.dtype)
        elif not any(spec is kind for kind in PYTHON_NUMBERS):
            raise RewriteError(f"the spec of `{name}` must be an InputSpec, int, float or bool, not {spec!r}")
    return specs


def _pairs(function: Callable[[], Any]) -> list[Any]:
    try:
        returned = function()
    except TypeError as error:
        raise RewriteError(f"calling it with no arguments raised TypeError: {error}") from error

    def is_pair(value: Any) -> bool:
        return isinstance(value, list | tuple) and len(value) == 2 and all(map(callable, value))

    if is_pair(returned):
        return [returned]
    if not (isinstance(returned, list | tuple) and returned and all(map(is_pair, returned))):
        raise RewriteError(f"it must return (pattern, replace) or a list of such pairs, not {returned!r}")
    return list(returned)


@overload
def RegisterPass(function: Callable[[], Any], /) -> RewritePass: ...
@overload
def RegisterPass(
    *,
    input_specs: Specs | None = None,
    rtol: float = 0.0,
    atol: float = 0.0,
    special_values: bool = False,
    check: bool = True,
) -> Callable[[Callable[[], Any]], RewritePass]: ...
def RegisterPass(
    function: Callable[[], Any] | None = None,
    /,
    *,
    input_specs: Specs | None = None,
    rtol: float = 0.0,
    atol: float = 0.0,
    special_values: bool = False,
    check: bool = True,
) -> Any:
    """Make a pass, under the function's name, from the `(pattern, replace)` pairs that it returns.

    `input_specs` limits the types that the pattern's parameters match. Unless `check` is false, each
    rewrite is tested in NumPy before it is kept; `rtol` and `atol` admit a deliberate approximation.
    With `special_values`, it must also keep NaN, infinities and the sign of zero.
    """

    def register(function: Callable[[], Any]) -> RewritePass:
        made = RewritePass(function, input_specs, Tolerance(rtol, atol, bool(special_values)), check)
        _registered[made.name] = made
        return made

    return register if function is None else register(function)


def get_pass(name: str) -> RewritePass:
    """The pass that was last registered under `name`."""
    if not isinstance(name, str) or name not in _registered:
        close = "".join(
            f"; did you mean `{x}`?" for x in difflib.get_close_matches(str(name), _registered, 1)
        )
        raise RewriteError(f"no pass is registered as {name!r}{close}")
    return _registered[name]


def load_passes(path: str | os.PathLike[str]) -> dict[str, RewritePass]:
    """Run a Python file, and return the passes that it registers."""
    before = dict(_registered)
    runpy.run_path(os.fspath(path), run_name="oarlock_passes")
    return {name: made for name, made in _registered.items() if before.get(name) is not made}
