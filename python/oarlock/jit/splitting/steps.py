"""The record of what one decorated function has left to the interpreter, and the warning about it."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

from oarlock.errors import InterpreterWarning, Refusal
from oarlock.jit.splitting.watches import Timer
from oarlock.runtime import reports

_NUMERICAL_STANDARD = frozenset("bisect cmath decimal fractions heapq math random statistics".split())
_FOR_SHOW = frozenset(
    """IPython PIL alive_progress click cycler h5py imageio loguru matplotlib mlflow mpl_toolkits plotly progressbar rich
    seaborn structlog tensorboard tensorboardX tqdm wandb yaml""".split()
)


def is_numerical(refusal: Refusal) -> bool:
    """False for logs, clocks, files, plots and progress bars, which lose nothing in the interpreter."""
    package = refusal.package
    is_plumbing = package in sys.stdlib_module_names and package not in _NUMERICAL_STANDARD
    return not (is_plumbing or package in _FOR_SHOW)


@dataclass(eq=False)
class Step:
    refusal: Refusal
    is_numerical: bool
    timers: list[tuple[Timer, Callable[[], bool]]] = field(default_factory=list)
    """Those of the statements that lead to it, each with a test of whether no callee times it more closely."""

    @property
    def seconds(self) -> float:
        return sum(timer.seconds for timer, is_closest in self.timers if is_closest())


class Steps:
    def __init__(self, name: str) -> None:
        self._name, self._has_warned = name, False
        self._found: dict[tuple[str, int], Step] = {}
        self._whole: list[Step] = []

    def add(self, refusal: Refusal, may_warn: bool = True) -> Step:
        step = Step(refusal, may_warn and is_numerical(refusal))
        return self._found.setdefault((refusal.file, refusal.line), step)

    def explain_split(self, refusal: Refusal, may_warn: bool = True) -> None:
        """Why the function is not compiled whole. Its pieces usually find the very line, and then this is not shown."""
        self._whole = self._whole or [Step(refusal, may_warn and is_numerical(refusal))]

    def report(self) -> tuple[reports.Interpreted, ...]:
        return tuple(
            reports.Interpreted(
                x.refusal.line, x.refusal.cause, x.refusal.fix, x.refusal.file, x.seconds, x.is_numerical
            )
            for x in [step for _, step in sorted(self._found.items())] or self._whole
        )

    @property
    def must_warn(self) -> bool:
        return not self._has_warned and any(step.is_numerical for step in self._found.values() or self._whole)

    def warn(self) -> None:
        if self.must_warn:
            self._has_warned = True
            steps = [step for step in self.report() if step.is_numerical]
            lines = "".join(f"\n  {step.file}:{step.line}: {step.reason}" for step in steps)
            message = (
                f"`{self._name}` leaves numerical work to the interpreter, as its `report()` shows:{lines}"
            )
            warnings.warn_explicit(message, InterpreterWarning, steps[0].file, steps[0].line)
