"""A refusal lists every line that cannot be compiled, and no other. In these functions, `# refused` marks each."""

import collections
import copy
import dataclasses
import functools
import inspect
import json
import logging
import secrets
import threading
import time
import warnings
from fractions import Fraction

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given, settings
from hypothesis import strategies as st

import oarlock
from oarlock.frontend import survey
from oarlock.frontend.state.budget import Budget
from oarlock.jit.listing import surveyed
from programs import module_from

LOG, LOCK, TOO_LONG = logging.getLogger(__name__), threading.Lock(), ("a", 1) * 5000
DEBUG, SETTINGS, X = False, {"verbose": False, "scale": 2.0}, np.ones((3, 4))
UNSEEN = eval("lambda: None")


def error_of(function, *args, **options):
    with pytest.raises(oarlock.CompileError) as raised:
        oarlock.jit.to_static(function, full_graph=True, **options)(*args)
    return raised.value


def marked(*functions):
    sources = map(inspect.getsourcelines, functions)
    return sorted(first + k for lines, first in sources for k, x in enumerate(lines) if "# refused" in x)


CASES = {}


def case(*helpers, needs_types=False):
    return lambda function: CASES.setdefault(function.__name__, (function, helpers, needs_types))[0]


@case()
def smooth_then_count(image):
    smooth = scipy.ndimage.median_filter(image, 3)  # refused
    peaks = 0
    for i in range(1, smooth.shape[0]):
        for j in range(smooth.shape[1]):
            peaks += smooth[i, j] > smooth[i - 1, j]
    return Fraction(int(peaks), smooth.size)  # refused


@case()
def ruled_out_by_constants(x):
    started = time.time()  # refused
    text = json.dumps(SETTINGS)  # refused
    if DEBUG or SETTINGS["verbose"]:
        LOG.info(text)
    while time.time() < started:  # refused
        mode = "quiet"
        if mode == "loud":
            LOG.info(text)
        for _ in ():
            LOG.info(text)
        started = LOG.info(text) if DEBUG else DEBUG and LOG.info(text)
        if started:
            continue
        warnings.warn("late", stacklevel=1)  # refused
    return x
    LOG.info(text)


@case(needs_types=True)
def decided_by_types(x):
    n = secrets.randbelow(3)  # refused
    for _ in range(n):
        if x.ndim == 3:
            LOG.info("a volume")
        x.sum(axis=int(x[0, 0]))  # refused
    return np.zeros(1, f"{x}")  # refused


@case()
def following_from_a_refusal(x):
    n = secrets.randbelow(2)  # refused
    axis = 0 if n else 1
    options = {"axis": n}
    sizes = [k + 1 for k in range(n)]
    a, *rest = sizes
    try:
        y = x.sum(axis=axis) + x.sum(axis=n) + x.sum(**options) + np.zeros(*sizes) + getattr(x, f"a{n}")
    except n:
        raise n from None
    with y as entered:
        print(entered, rest, a, f"{x:{n}}")
    match n:
        case [first]:
            time.sleep(first)  # refused
        case {"delay": delay} | Model(started=delay):
            time.sleep(delay)  # refused
        case 0:
            time.sleep(0)  # refused
        case None:
            time.sleep(0)  # refused
    time.sleep(*rest)  # refused
    Fraction(**options)  # refused
    raise y


@case()
def through_containers(x):
    times, queue = [], collections.deque()
    times.append(time.time())  # refused
    queue.append(times[0])
    if times and queue.pop():
        LOG.info("timed")  # refused
    return max(times), [time.ctime(t) for t in times]  # refused


@dataclasses.dataclass
class Event:
    when: float


@case()
def through_a_run_time_list(x):
    events = []
    for _ in x[x > 0]:
        events.append(Event(time.time()))  # refused
    return copy.deepcopy(events[:2])


def stamp(y, quiet=True):
    if not quiet:
        LOG.info("stamping")
    return y + time.time()  # refused


def ticks(n):
    for _ in range(n):
        yield time.monotonic()  # refused


def descend(n):
    if n > 0:
        return descend(n - 1) + descend(n - 2)
    return secrets.randbits(8)  # refused


@case(stamp, ticks, descend)
def through_helpers(x):
    y = stamp(x)
    z = functools.partial(stamp, quiet=True)(y)
    return sum(ticks(z)), max(ticks(3)), descend(z)


@case()
def in_blocks(x):
    class Local:  # refused
        x = LOG.info("this is part of the statement")

    with LOCK:  # refused
        LOG.info("%s", Local)  # refused
    with open("data") as file:  # refused
        for line in file:
            if not line:
                break
            LOG.info(line)  # refused
    try:
        x = scipy.ndimage.median_filter(x, 3)  # refused
    except ValueError as error:
        LOG.info(error.args[3].upper())  # refused
    finally:
        time.sleep(0)  # refused
    for handler in LOCK:  # refused
        if handler:
            continue
        LOG.info(handler)  # refused


@case()
def with_a_result_that_cannot_leave(x):
    time.sleep(0)  # refused
    return lambda: x  # refused


def test_a_result_is_refused_once():
    def closure(x):
        return lambda: x

    assert len(error_of(closure, X).refusals) == 1


class Shown:
    def __str__(self):
        return time.ctime()


@case()
def with_text_that_the_interpreter_makes(x):
    time.sleep(0)  # refused
    print(SHOWN)


SHOWN = Shown()


@dataclasses.dataclass
class Model:
    verbose: bool = False
    started: float = 0.0

    def fit(self, x):
        self.started = time.time()  # refused
        if self.verbose:
            LOG.info("fitting")
        if self.started:
            self.report(x)

    def report(self, x):
        LOG.info("%s %s", self, x)  # refused
        if self.verbose:
            LOG.info("reported")


class Noisy(oarlock.nn.Layer):
    def forward(self, x):
        return x + time.process_time()  # refused


def passing_on(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@passing_on
def wrapped(x):
    return time.process_time()  # refused


MODEL, NET = Model(), oarlock.nn.Sequential(Noisy(), oarlock.nn.ReLU(), Noisy())


@case(Model, Noisy, wrapped)
def through_objects(x):
    y = scipy.ndimage.median_filter(x, 3)  # refused
    MODEL.fit(y)
    Model().fit(y)
    return NET(y), wrapped(*y)


class Link:
    def __init__(self, value, rest=None):
        self.value, self.rest = value, rest


@case()
def what_a_list_holds_is_unknown(x):
    rows = [[] for _ in range(int(x[0, 0]))]
    for i in range(len(rows)):
        rows[i // 2].append(time.time())  # refused
    for row in rows:
        for seconds in row:
            time.sleep(seconds)  # refused
    LOG.info("done")  # refused


def stamps(depth):
    if depth < 2:
        return time.time()  # refused
    total = stamps(depth - 1) + stamps(depth - 2)
    time.sleep(0)  # refused
    return total


@case(stamps)
def what_a_recursion_gives_is_unknown(x):
    LOG.info(stamps(int(x[0, 0])))  # refused


@case()
def refused_with_and_without_the_heap(x):
    groups = {}
    for i in range(int(x[0, 0])):
        groups.setdefault(i % 5, []).append(Link(i))
    UNSEEN()  # refused
    for links in groups.values():
        if links[0].value > 3:
            UNSEEN()  # refused
    LOG.info("done")  # refused


def test_text_that_is_data_is_not_listed():
    def count_words(text):
        time.sleep(0)  # refused
        return len(text.lower().split()) + len(text)

    assert [x.line for x in error_of(count_words, "row the boat " * 500).refusals] == marked(count_words)


@pytest.mark.parametrize("name", CASES)
def test_every_refused_line_is_listed_and_no_other(name):
    function, helpers, _ = CASES[name]
    assert sorted(x.line for x in error_of(function, X).refusals) == marked(function, *helpers)


@pytest.mark.parametrize("name", [name for name, (*_, needs_types) in CASES.items() if not needs_types])
def test_most_need_no_types(name):
    function, helpers, _ = CASES[name]
    found = surveyed(oarlock.jit.to_static(function), imports=True)
    assert sorted(x.line for x in found) == marked(function, *helpers)


def test_the_message_has_each_line_as_it_would_be_alone(tmp_path):
    source = "import time\ndef f(x):\n    {}\n    {}\n"
    first, second = "y = time.time() + time.time()", "return getattr(x, f'{x}')"

    def message(name, *lines):
        module = module_from(tmp_path, source.format(*lines), name)
        return str(error_of(module.f, X)).replace(module.__file__, "FILE")

    assert message("both", first, second) == message("a", first, "") + "\n\n" + message("b", "", second)


def test_saving_exporting_and_the_gpu_list_them_too(tmp_path):
    attempts = (
        lambda: oarlock.jit.save(smooth_then_count, tmp_path / "f", input_spec=[X]),
        lambda: oarlock.jit.export(smooth_then_count, tmp_path / "f", input_spec=[X]),
        lambda: oarlock.jit.to_static(smooth_then_count, device="cuda").program(X),
    )
    for attempt in attempts:
        with pytest.raises(oarlock.CompileError, match=r"(?s)median_filter.*Fraction") as raised:
            attempt()
        assert raised.value.refusal == raised.value.refusals[0] and len(raised.value.refusals) == 2


def test_an_argument_that_is_refused_hides_no_line():
    def scaled(x):
        y = x * 2  # refused
        return y * time.time()  # refused

    assert [x.line for x in error_of(scaled, np.ones(2, ">f8")).refusals] == marked(scaled)


@pytest.mark.parametrize("fault", [RuntimeError, RecursionError, KeyError])
def test_a_fault_in_the_survey_leaves_the_first_refusal(monkeypatch, fault):
    def failing(*args):
        raise fault

    monkeypatch.setattr(survey.Surveyor, "execute", failing)
    assert [x.line for x in error_of(smooth_then_count, X).refusals] == marked(smooth_then_count)[:1]


def test_the_survey_has_a_limit(monkeypatch):
    def long(x):
        time.sleep(0)
        for k in range(1000):
            x = x + x.sum(axis=k % 2, keepdims=True)
        time.sleep(0)

    spent, spend = [], Budget.spend
    monkeypatch.setattr(survey, "SURVEY_STEPS", 500)
    monkeypatch.setattr(Budget, "spend", lambda *args: (spent.append(1), spend(*args)))
    assert len(error_of(long, X).refusals) == 1 and len(spent) < 600


def test_nothing_is_surveyed_after_a_size_limit(monkeypatch):
    def long(x):
        for k in range(1000):
            x = x + x.sum(axis=k % 2, keepdims=True)

    surveys = []
    monkeypatch.setattr("oarlock.frontend.state.budget.MAX_STEPS", 500)
    monkeypatch.setattr("oarlock.frontend.trace.survey", lambda *args: surveys.append(args) or [])
    assert "steps" in str(error_of(long, X)) and not surveys


PLAIN = [
    "y = y * 2 + n",
    "n += 1",
    "kept.append(n)",
    "y = y - y.sum(axis=0)",
    "print(n, kept)",
    "n = len(kept)",
]
REFUSED = ["n = secrets.randbelow(n + 1)", "y = secrets.choice([y])", "kept.append(time.time_ns())"]
HEADERS = [
    "if y[0, 0] > 0:",
    "for k in range(3):",
    "while y[0, 0] > n:",
    "with contextlib.suppress(KeyError):",
]
REFUSED_HEADERS = ["if time.time() > n:", "for k in secrets.token_bytes(n):", "with open('f') as f:"]
BLOCKS = st.recursive(
    st.lists(st.sampled_from(PLAIN + REFUSED), min_size=1, max_size=3),
    lambda inner: st.lists(
        st.sampled_from(PLAIN + REFUSED)
        | st.tuples(st.sampled_from([*HEADERS, *REFUSED_HEADERS, "if False:"]), inner),
        min_size=1,
        max_size=4,
    ),
    max_leaves=8,
)


def lines_of(block, depth=1, is_live=True):
    for statement in block:
        text, body = (statement, []) if isinstance(statement, str) else statement
        yield "    " * depth + text, is_live and text in REFUSED + REFUSED_HEADERS
        yield from lines_of(body, depth + 1, is_live and text != "if False:")


@settings(max_examples=60)
@given(BLOCKS)
def test_refused_statements_are_found_wherever_they_are(tmp_path_factory, block):
    head = ["import contextlib, secrets, time", "def f(y):", "    n, kept = 0, []"]
    lines = [*((x, False) for x in head), *lines_of(block), ("    return y, n, time.time()", True)]
    module = module_from(tmp_path_factory.mktemp("survey"), "\n".join(text for text, _ in lines))
    expected = [number for number, (_, is_refused) in enumerate(lines, 1) if is_refused]
    assert sorted(x.line for x in error_of(module.f, X).refusals) == expected
    assert sorted(x.line for x in surveyed(oarlock.jit.to_static(module.f))) == expected
