"""Saved and exported programs that take, change and give containers, dataclasses and text."""

import collections
import dataclasses
import enum
import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mlir import ir

import oarlock
from oarlock.jit import backend
from oarlock.jit.loading import LoadedFunction
from oarlock.saving.file_format import DESCRIPTION
from oarlock.saving.validation import checked_description
from oarlock_dialect.registration import mlir_session

MANY = 300
Span = collections.namedtuple("Span", "low high")


@dataclasses.dataclass
class Bead:
    place: float
    span: Span
    link: object = None


def look_alike(name="Bead", fields=("place", "span", "link")):
    return dataclasses.make_dataclass(name, fields, slots=True)


def beads(count=MANY, kind=Bead, span=Span):
    return [kind(n / 4, span(n, n + 2), None) for n in range(count)]


def thread(beads, step):
    made = []
    for bead in beads:
        bead.place += step
        if bead.span.high % 2:
            bead.link = Bead(-bead.place, Span(0, bead.span.low))
            made.append(bead)
    return made


def as_plain(value):
    return [dataclasses.astuple(item) for item in value]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "thread"
    oarlock.jit.save(thread, path, input_spec=[beads(2), float])
    return path


@pytest.mark.parametrize("kind", [Bead, look_alike()])
def test_a_loaded_program_takes_any_dataclass_of_that_name_and_those_fields(saved, kind):
    loaded, other_span = oarlock.jit.load(saved), collections.namedtuple("Span", "low high")
    for count in (0, 3, MANY):
        got, want = beads(count, kind, other_span) + beads(count), beads(count) + beads(count)
        made = loaded(got, 0.5)
        assert as_plain(made) == as_plain(thread(want, 0.5)) and as_plain(got) == as_plain(want)
        assert all(any(bead is given for given in got) for bead in made)
    assert repr(new := made[0].link) == "Bead(place=-0.75, span=Span(low=0, high=1), link=None)"
    assert pickle.loads(pickle.dumps(new)) == new


def test_an_exported_program_does_too(saved, tmp_path):
    exported = oarlock.jit.load_exported(oarlock.jit.export(oarlock.jit.load(saved), tmp_path / "thread"))
    assert as_plain(exported(beads(), 1.0)) == as_plain(thread(beads(), 1.0))


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (look_alike("Pearl")(1.0, Span(1, 2), None), r"`beads\[3\]` must be `Bead`, but it is a Pearl"),
        (look_alike(fields=("place", "span"))(1.0, Span(1, 2)), r"`beads\[3\]` must be `Bead`"),
        (Bead(1, Span(1, 2)), r"`beads\[3\].place` must be `float`, but it is an int"),
        (Bead(1.0, (1, 2)), r"`beads\[3\].span` must be `Span`, but it is a tuple of 2 items"),
    ],
)
def test_a_loaded_program_says_which_part_does_not_fit(saved, wrong, words):
    given = [*beads(3), wrong]
    with pytest.raises(TypeError, match=words):
        oarlock.jit.load(saved)(given, 1.0)
    assert given[:3] == beads(3)


def test_compiled_code_cannot_call_it(saved):
    loaded = oarlock.jit.load(saved)
    with pytest.raises(oarlock.CompileError, match="data of run-time size"):
        oarlock.jit.to_static(lambda items: loaded(items, 1.0))(beads(2))


@dataclasses.dataclass(frozen=True)
class Options:
    scale: float


@dataclasses.dataclass
class State:
    x: np.ndarray
    steps: int


def advance(state, options):
    state.x = state.x * options.scale
    state.steps += 1
    print(options)
    return State(state.x + 1, 0), Options(2.0), state


def test_dataclasses_in_small_structures_are_saved_too(tmp_path, capsys):
    compiled = oarlock.jit.to_static(advance)
    for steps in (1, 2):
        compiled(State(np.ones(2), steps), Options(3.0))
    oarlock.jit.save(compiled, tmp_path / "advance")
    loaded = oarlock.jit.load(tmp_path / "advance")
    for kind in (State, look_alike("State", ("x", "steps"))):
        capsys.readouterr()
        new, options, same = loaded(state := kind(np.ones(2), 7), Options(3.0))
        assert same is state and (state.x.tolist(), state.steps) == ([3, 3], 8)
        assert (type(new).__name__, new.x.tolist(), new.steps) == ("State", [4, 4], 0)
        assert repr(options) == "Options(scale=2.0)" and options in {options}
        assert capsys.readouterr().out == "Options(scale=3.0)\n"
    with pytest.raises(
        TypeError, match=r"`state` must be a dataclass State\(x, steps\), but it is a Options"
    ):
        loaded(Options(1.0), Options(3.0))


class Plain:
    def __init__(self, value):
        self.value = value


class Colour(enum.Enum):
    RED = 1


TABLE = [[Bead(n / 2, Span(n, n), np.full(n % 3, n))] * (n % 3) for n in range(MANY)]
LOG = [[n] for n in range(MANY)]


def look_up(row):
    total = 0.0
    for bead in TABLE[row]:
        total += bead.place + bead.link.sum() + (bead is TABLE[row][0])
    return total


def add_up(things):
    return sum(thing.value for thing in things)


def count_red(colours):
    return sum(colour is Colour.RED for colour in colours)


def tally(text, table, extra):
    for word in text.split():
        table[word] = table.get(word, 0) + extra[0]
    return text[::2], max(table, key=table.get)


def test_an_example_stands_for_data_of_any_size(tmp_path):
    oarlock.jit.save(tally, tmp_path / "tally", input_spec=["a b", {"a": 1}, [1]])
    loaded = oarlock.jit.load(tmp_path / "tally")
    for text in ("up Down down up up", "é " * MANY):
        got, want = {}, {}
        assert loaded(text, got, [2, 3]) == tally(text, want, [2, 3]) and got == want
    with pytest.raises(TypeError, match="`text` must be `str`, but it is a bytes"):
        loaded(b"a", {}, [1])


def note(count):
    for row in LOG:
        row.append(count)


def test_captured_data_that_is_only_read_is_saved(tmp_path):
    oarlock.jit.save(look_up, tmp_path / "table", input_spec=[int])
    loaded = oarlock.jit.load(tmp_path / "table")
    assert loaded.signatures[0].shapes and [*map(loaded, range(MANY))] == [*map(look_up, range(MANY))]


@pytest.mark.parametrize(
    ("function", "spec", "words"),
    [
        (add_up, [[Plain(1.0)]], "the class `Plain` is a live Python object"),
        (count_red, [[Colour.RED]], r"live Python object \(Colour\)"),
        (note, [int], "it may write to `LOG`"),
    ],
)
def test_what_needs_this_process_is_refused(tmp_path, function, spec, words):
    with pytest.raises(oarlock.CompileError, match=words):
        oarlock.jit.save(function, tmp_path / "refused", input_spec=spec)
    assert not [*tmp_path.iterdir()]


def with_description(bytecode, description):
    with mlir_session():
        module = ir.Module.parse(bytecode)
        module.operation.attributes[DESCRIPTION] = ir.StringAttr.get(json.dumps(description))
        return backend.sealed_bytecode(module)


def places_in(part):
    for key in part if isinstance(part, dict) else range(len(part)) if isinstance(part, list) else ():
        yield part, key
        yield from places_in(part[key])


@pytest.fixture(scope="module")
def original(saved):
    loaded = oarlock.jit.load(saved)
    loaded(beads(), 1.0)
    with mlir_session():
        return loaded, ir.Module.parse(loaded.bytecode).operation.attributes[DESCRIPTION].value


STRANGE = [
    -8,
    0,
    1,
    2,
    4,
    8,
    16,
    24,
    2**15,
    2**40,
    True,
    None,
    "list",
    "__class__",
    [],
    ["never"],
    ["value", 0],
]


@settings(max_examples=100)
@given(st.data())
def test_a_changed_shape_is_refused_or_does_no_harm(original, data):
    """The machine code is the same whatever the shapes say, so one build serves them all."""
    loaded, text = original
    (signature,) = (description := json.loads(text))["signatures"]
    parts = {name: signature[name] for name in ("shapes", "result", "inputs")}
    holder, key = data.draw(st.sampled_from([x for part in parts.values() for x in places_in(part)]))
    holder[key] = data.draw(st.sampled_from(STRANGE))
    try:
        changed = LoadedFunction(
            loaded.bytecode, checked_description(with_description(loaded.bytecode, description)), {}
        )
    except (ValueError, TypeError, LookupError):
        return
    changed.new_build = lambda _, layout: loaded.build_for(loaded.signatures[0], layout)
    given = beads(20)
    try:
        repr(changed(given, 1.0))
    except (RuntimeError, TypeError, ValueError, AttributeError):
        pass
    assert len(given) == 20 and all(type(bead) is Bead for bead in given)
