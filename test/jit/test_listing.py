"""A function's source, with each line marked."""

import functools
import logging
import re
import time
from xml.etree import ElementTree

import numpy as np
import pytest

import oarlock
from oarlock.jit import to_static
from oarlock.jit.listing import Listing, surveyed
from oarlock.jit.splitting import rations
from oarlock.runtime.reports import Interpreted

CALLS = []


def stamp(x):
    return x + time.time()


def double(x):
    return x * 2


def work(x, verbose=False):
    """Two lines
    of text."""
    CALLS.append(x)

    # A comment.
    if verbose:
        logging.info(
            "<b>%s</b> & more",
            time.ctime(),
        )
    while (
        time.time() < 0  # Never.
    ):
        x = double(x)
    return stamp(x)


def marks(listing):
    """The first letter of each numbered line's mark, for each function."""
    sections = str(listing).split("\n\n")
    return ["".join(re.findall(r"^ *\d+  (.)", x, re.MULTILINE)).replace(" ", "-") for x in sections]


def step(function, offset, reason="because"):
    code = function.__code__
    return Interpreted(code.co_firstlineno + offset, reason, "mend it", code.co_filename)


def test_a_simple_statement_is_marked_whole_and_a_compound_one_at_its_header():
    listing = Listing(work, surveyed(to_static(work)))
    assert marks(listing) == ["---n--niiiiiiinn", "-i"] and not CALLS
    assert re.search(r"\|         \)\n.*why: `logging.info`.*\n.*help: .*\n.*why: `time.ctime`", str(listing))
    assert "def double" not in str(listing)


def test_types_and_defaults_are_used_where_there_is_a_spec():
    def by_rank(x, options=None):
        if x.ndim == 2 or options:
            time.sleep(0)
        return getattr(x, f"{x}")

    def lines(*specs):
        first = by_rank.__code__.co_firstlineno
        return [x.line - first for x in surveyed(to_static(by_rank, input_spec=specs or None))]

    assert (lines(), lines(np.ones(2)), lines(np.ones((2, 2))), lines(None)) == ([2], [3], [2, 3], [2])


def test_a_result_that_cannot_be_returned_is_found():
    def closure(x):
        return lambda: x

    (found,) = surveyed(to_static(closure, input_spec=[float]))
    assert "cannot leave it" in found.reason and found.line == closure.__code__.co_firstlineno + 1


def test_what_the_back_end_refuses_is_found():
    def flattened(x):
        y = x.T * 2
        y.reshape(-1)[0] = 1
        return y

    (found,) = surveyed(to_static(flattened, input_spec=[np.ones((2, 3))]))
    assert "another order" in found.reason and found.file == __file__


async def waiting(x):
    return x


def test_a_function_that_cannot_be_entered_is_interpreted_throughout():
    assert marks(Listing(waiting, surveyed(to_static(waiting)))) == ["ii"]
    assert marks(Listing(double, [step(double, 0)], has_pieces=True)) == ["in"]


def test_a_program_that_is_too_large_is_found(monkeypatch):
    def long(x):
        for k in range(1000):
            x = x + x.sum(axis=k % 2, keepdims=True)

    monkeypatch.setattr("oarlock.frontend.survey.SURVEY_STEPS", 200)
    monkeypatch.setattr(rations, "WHOLE_FUNCTION", rations.Size(300, 300))
    (found,) = surveyed(to_static(long, input_spec=[np.ones((2, 2))]))
    assert "too long" in found.reason


def test_the_display_imports_nothing(tmp_path, monkeypatch):
    def plot(x):
        import loud_at_import

        loud_at_import.show(x)

    (tmp_path / "loud_at_import.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    for specs in (None, [float]):
        (found,) = surveyed(to_static(plot, input_spec=specs))
        assert "not been imported" in found.reason


def test_a_run_of_cheap_lines_has_one_note():
    first = work.__code__.co_firstlineno
    listing = Listing(work, [], {__file__: {first + 14, first + 15, double.__code__.co_firstlineno + 1}})
    assert marks(listing) == ["---n--nnnnnnnnii", "-i"] and str(listing).count("cost more") == 2


def test_html_has_the_same_text_escaped():
    listing = Listing(work, [step(work, 8, "<script>&")])
    page = ElementTree.fromstring(listing.html())
    assert {x.tag for x in page.iter()} == {"table", "caption", "tr", "td"}
    cells = [[cell.text or "" for cell in row] for row in page.iter("tr")]
    assert [row[2] for row in cells] == [x.partition("|")[2][1:] for x in str(listing).split("\n")[1:]]
    assert [row[1] for row in cells].count("interpreted") == 4


class Net(oarlock.nn.Layer):
    @to_static
    def forward(self, x):
        return x * time.time()


class Clock:
    def __call__(self, x):
        return x * time.time()


@functools.wraps(stamp)
def wrapper(*args, **kwargs):
    return stamp(*args, **kwargs)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (to_static(stamp), "-i"),
        (wrapper, "-i"),
        (functools.partial(stamp, 1), "-i"),
        (Net(), "--i"),
        (Net.forward, "--i"),
        (Net().forward, "--i"),
        (Clock(), "-i"),
        (lambda x: time.time(), "i"),
        (lambda x: x, "n"),
    ],
)
def test_whatever_can_be_compiled_can_be_listed(function, expected):
    assert marks(Listing(function, surveyed(to_static(function)))) == [expected]


def test_a_function_without_source_has_its_reason():
    text = str(Listing(function := eval("lambda x: x"), surveyed(to_static(function))))
    assert re.search(r"(?s)^<lambda>.*interpreted.*why: the source.*help: define it", text)
    assert "not available" in str(Listing(np.add, []))
