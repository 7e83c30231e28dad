"""A refusal names what the user wrote, at the user's line, and its help keeps the program's meaning."""

import collections
import logging
import random
import sys
import time

import numpy as np
import pytest
import scipy.linalg
import scipy.ndimage
import scipy.special
from scipy import linalg as la
from scipy.linalg import logm

from programs import MIXED, agrees, module_from, refusal

GENERATOR, LOGGER, SQUARE = random.SystemRandom(), logging.getLogger(__name__), np.eye(2)


class Sampler:
    def __init__(self):
        self.rng = GENERATOR

    def draw(self, x):
        return self.rng.uniform(0, 1)


def closing_over(rng):
    return lambda x: len(rng)


NAMED = [
    (lambda x: np.random.bytes(3), "`np.random.bytes` cannot"),
    (lambda x: scipy.linalg.schur(SQUARE), "`scipy.linalg.schur` is not"),
    (lambda x: la.schur(SQUARE), "`la.schur` (`scipy.linalg.schur`) is not"),
    (lambda x: logm(SQUARE), "`logm` (`scipy.linalg.logm`) is not"),
    (lambda x: scipy.ndimage.median_filter(x, 3), "`scipy.ndimage.median_filter` is not"),
    (lambda x: scipy.special.jn_zeros(0, 3), "`scipy.special.jn_zeros` is not"),
    (lambda x: np.linalg.tensorinv(SQUARE), "`np.linalg.tensorinv` is not"),
    (lambda x: max(x, key=time.sleep), "`time.sleep` cannot"),
    (lambda x: x.sum(colour=1), "`x.sum`"),
    (lambda x: GENERATOR.gauss(), "`GENERATOR.gauss` cannot"),
    (Sampler().draw, "`self.rng.uniform` cannot"),
    (closing_over(GENERATOR), "`rng` has the type `random.SystemRandom`"),
]


@pytest.mark.parametrize("function, name", NAMED, ids=[name for _, name in NAMED])
def test_the_users_dotted_name(function, name):
    assert f": error: {name}" in refusal(function, MIXED).split("\n")[0]


def test_an_installed_packages_code_is_refused_at_the_users_line(tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    source = "import time\ndef tick():\n    return time.time()\ndef call(f):\n    return f()\n"
    monkeypatch.setitem(sys.modules, "clocks", clocks := module_from(folder, source, "clocks"))
    first, *_, note, _, _, _ = refusal(lambda: clocks.tick()).split("\n")
    assert first.startswith(__file__) and "error: `clocks.tick` cannot be compiled" in first
    assert "clocks.py:3:12: note: inside it, `time.time`" in note
    assert ": error: `input` cannot" in refusal(lambda: clocks.call(lambda: input()))


class Tally(collections.UserDict, dict):
    pass


@pytest.mark.parametrize(
    "function, argument, harmful",
    [
        (lambda x: x.mean(), np.ma.masked_less(MIXED, 0), "asarray"),
        (lambda x: x * x, np.eye(2).view(np.matrix), "asarray"),
        (lambda counts: counts[1], Tally(), "dict("),
        (lambda x: LOGGER.debug(x), 1, "print"),
        (lambda x: round(x, 30), 0.5, "np.round"),
        (lambda x: np.quantile(x, 0.5, method="weibull"), MIXED, "linear"),
        (lambda x: x + 2**200, 1, "float"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_the_help_offers_nothing_that_would_change_the_result(function, argument, harmful):
    assert harmful not in refusal(function, argument).partition("\nhelp: ")[2]


HAVE_SCIPY = False


@agrees(MIXED, -MIXED)
def test_a_branch_that_constants_rule_out_is_not_refused(x):
    if x[0] and HAVE_SCIPY:
        input()
    if not (len(x[x > 0]) or not HAVE_SCIPY):
        input()
    if (x[0] > 0) & HAVE_SCIPY or 0 < x[0] > 1 > 2:
        input()
    wanted = x[0] > 0 and HAVE_SCIPY
    while wanted:
        input()
    return wanted, input() if float(x[0]) > 0 and HAVE_SCIPY else 0
