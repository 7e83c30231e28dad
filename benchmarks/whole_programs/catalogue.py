"""Finds the programs, makes a copy of one with a given decorator, and compares two copies."""

import contextlib
import importlib
import importlib.util
import io
import itertools
import sys
import warnings
from unittest import mock

import numpy as np

import oarlock
from whole_programs import marks

THEMES = ("fitting", "filters", "planning", "simulation", "learning", "sampling", "signals", "tables")
TOLERANCE = 1e-6
"""Of an array's largest element. Sums may round differently, and solvers carry that along."""

PROGRAMS = {
    name: theme
    for theme in THEMES
    for name, value in vars(importlib.import_module(f"whole_programs.{theme}")).items()
    if hasattr(value, "sizes")
}
_copies = itertools.count()


class Program:
    """One program in a module of its own, so that copies share no class, cache or compiled code."""

    def __init__(self, name, size, decorator=marks.accelerate):
        self.decorated = []

        def accelerate(function):
            self.decorated.append(decorator(function))
            return self.decorated[-1]

        original = sys.modules[f"whole_programs.{PROGRAMS[name]}"]
        spec = importlib.util.spec_from_file_location(
            f"{original.__name__}{next(_copies)}", original.__file__
        )
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        with mock.patch.object(marks, "accelerate", accelerate):
            spec.loader.exec_module(module)
        self.driver = getattr(module, name)
        self.size = self.driver.sizes[size]

    def run(self):
        """All that its user sees, but for Oarlock's own warning."""
        with (
            contextlib.redirect_stdout(io.StringIO()) as printed,
            warnings.catch_warnings(record=True) as seen,
        ):
            warnings.simplefilter("always")
            result = self.driver(self.size)
        own = [
            f"{x.category.__name__}: {x.message}"
            for x in seen
            if x.category is not oarlock.InterpreterWarning
        ]
        return {"result": result, "printed": printed.getvalue(), "warnings": own}

    def interpreted(self):
        return [step for function in self.decorated for step in function.report().interpreted]


def assert_agree(got, want, where="outcome"):
    """Types are exact, and floats agree within `TOLERANCE`."""
    assert type(got) is type(want), f"{where} is a {type(got).__name__}, not a {type(want).__name__}"
    if isinstance(want, dict):
        assert list(got) == list(want), f"{where} has the keys {list(got)}, not {list(want)}"
        for key in want:
            assert_agree(got[key], want[key], f"{where}[{key!r}]")
    elif isinstance(want, list | tuple):
        assert len(got) == len(want), f"{where} has {len(got)} items, not {len(want)}"
        for position, pair in enumerate(zip(got, want, strict=True)):
            assert_agree(*pair, f"{where}[{position}]")
    elif isinstance(want, np.ma.MaskedArray):
        assert_agree(
            (np.ma.getmaskarray(got), got.filled(0)), (np.ma.getmaskarray(want), want.filled(0)), where
        )
    elif isinstance(want, float | np.ndarray | np.inexact) and np.asarray(want).dtype.kind in "fc":
        scale = np.abs(np.asarray(want)[np.isfinite(want)]).max(initial=0)
        np.testing.assert_allclose(
            got, want, rtol=0, atol=TOLERANCE * scale + 1e-12, err_msg=where, strict=True
        )
    elif isinstance(want, np.ndarray):
        np.testing.assert_array_equal(got, want, err_msg=where, strict=True)
    else:
        assert got == want, f"{where} is {got!r}, not {want!r}"
