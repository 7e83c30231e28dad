"""What is compared: every program, the models and first calls, all through Oarlock's public interface."""

import functools
import importlib
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import first_call
import models
from harness import engines
from harness.measure import check
from harness.timing import best_seconds
from programs import CASES, Case

Timer = Callable[[], dict[str, float]]
"""Takes one sample, and gives the seconds of each row of the table that the sample counts towards."""

SET_UP = "set-up/import and first decoration"


@dataclass(frozen=True)
class Subject:
    name: str
    prepare: Callable[[str], Timer]
    """Given the name. It or its timer raises if a result is wrong."""
    is_cold: bool = False
    """Whether each sample needs a new process and an empty cache."""


def group_of(name: str) -> str:
    """A family, one model, first calls or set-up. Each of these passes or fails as a whole."""
    return "/".join(name.split("/")[: 2 if name.startswith("models/") else 1])


def _program(case: Case, name: str) -> Timer:
    function, arguments = engines.load("oarlock")(case, case.arguments())
    check("oarlock", case, function(*arguments))
    return lambda: {name: best_seconds(function, *arguments, seconds=0.012, rounds=4)}


def _model(title: str, name: str) -> Timer:
    model, *arguments = models.CASES[title]
    run, (plain, _) = models.runner("oarlock", model), models.example(model)
    models.checked_difference(title, run(*arguments), np.asarray(plain(*arguments)))
    return lambda: {name: best_seconds(run, *arguments, seconds=0.02, rounds=2)}


def _first_call(case: Case, name: str) -> Timer:
    def sample() -> dict[str, float]:
        start = time.perf_counter()
        importlib.import_module("oarlock.jit")
        importing = time.perf_counter() - start
        decorating, calling = first_call.measure("oarlock", case)
        return {name: calling, SET_UP: importing + decorating}

    return sample


def _subjects() -> list[Subject]:
    first_cases: dict[str, Case] = {}
    for case in CASES:
        if case.family != "calls":
            first_cases.setdefault(case.program, case)
    return [
        *(Subject(case.name, functools.partial(_program, case)) for case in CASES),
        *(
            Subject(f"models/{title.replace(', ', '/')}", functools.partial(_model, title))
            for title in models.CASES
        ),
        *(
            Subject(f"first-call/{program}", functools.partial(_first_call, case), is_cold=True)
            for program, case in first_cases.items()
        ),
    ]


SUBJECTS = {subject.name: subject for subject in _subjects()}
