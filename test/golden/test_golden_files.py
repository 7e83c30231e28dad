"""Every release must load the files of every format, and they must cover all that the format can hold."""

import copy
import dataclasses
import re
from pathlib import Path

import pytest
from golden_calls import all_calls
from mlir import ir

from oarlock import jit
from oarlock.runtime import heap_shapes
from oarlock.runtime.templates import mentioned
from oarlock.saving import grammar, shapes
from oarlock.saving.calls import template_of
from oarlock_dialect.regions import walk
from oarlock_dialect.registration import mlir_session
from oarlock_dialect.schema import OPS
from oracle import assert_same, observe

CALLS = all_calls()
FILES = sorted(Path(__file__).parent.glob("format*/*.mlirbc"), key=lambda path: path.stem)


def plain(value):
    """A loaded program makes a class of its own for a named tuple or a dataclass."""
    if dataclasses.is_dataclass(value):
        return type(value).__name__, plain(vars(value))
    if isinstance(value, dict):
        return type(value).__name__, {key: plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return type(value).__name__, getattr(value, "_fields", None), [*map(plain, value)]
    return value


@pytest.mark.parametrize("function", CALLS, ids=lambda function: function.__name__)
def test_it_loads_and_gives_numpys_results(function):
    loaded = jit.load(next(path for path in FILES if path.stem == function.__name__))
    for call in CALLS[function]:
        got, want = observe(loaded, copy.deepcopy(call)), observe(function, copy.deepcopy(call))
        assert repr(got[1]) == repr(want[1]) or type(got[1]) is type(want[1]) is ZeroDivisionError
        for part in (0, 2, 3):
            assert_same(plain(got[part]), plain(want[part]))


@pytest.fixture(scope="module")
def contents():
    """The names of the ops in the files, and all their JSON."""
    names, templates = set(), [jit.load(path).description for path in FILES]
    with mlir_session():
        for module in [ir.Module.parse(path.read_bytes()) for path in FILES]:
            for operation in walk(module.operation):
                names.add(operation.name)
                templates += template_of(operation)
    return names, templates


def test_every_op_has_a_golden_file(contents):
    wanted = {f"oar.{name}" for name, op in OPS.items() if op.first_format and not op.lowered} | {
        "func.call",
        "scf.if",
        "scf.for",
        "scf.while",
    }
    assert sorted(wanted - contents[0]) == [], "add a function to a *_programs.py, and run make.py"


def test_every_kind_of_template_has_a_golden_file(contents):
    def as_lists(value):
        parts = value.values() if isinstance(value, dict) else value
        return [*map(as_lists, parts)] if isinstance(value, dict | list) else value

    templates, kinds = as_lists(contents[1]), grammar.TEMPLATE_KINDS | grammar.CONSTANT_KINDS
    assert sorted(kind for kind in kinds if not any(mentioned(templates, kind))) == []


def test_every_kind_of_shape_and_cell_has_a_golden_file(contents):
    descriptions = contents[1][: len(FILES)]
    found = [
        shape for x in descriptions for signature in x["signatures"] for shape in signature.get("shapes", ())
    ]
    assert {shape["kind"] for shape in found} == {*shapes.FIELDS_OF_KINDS}
    cells = "array choice constant never number reference scalar text tuple wide"
    assert {cell[0] for shape in found for cell in heap_shapes.cells_of(shape)} == {*cells.split()}


def test_each_file_has_a_source_and_no_absolute_path():
    assert [path.stem for path in FILES] == sorted(function.__name__ for function in CALLS)
    assert [path.name for path in FILES if re.search(rb"/[\w./-]+\.py", path.read_bytes())] == []


def test_each_file_is_sealed_with_the_format_of_its_folder():
    for path in FILES:
        assert path.parent.name.replace("format", "oarlock-format-").encode() in path.read_bytes(), path
