"""Damaged files, and well-formed ones that Oarlock could not have written, give `LoadError`."""

import hashlib
import json
import re
import shutil

import numpy as np
import pytest
from mlir import ir

from oarlock import LoadError, jit
from oarlock.jit.backend import to_bytecode
from oarlock.runtime.templates import Filler
from oarlock.saving import file_format, grammar
from oarlock.static import InputSpec
from oarlock_dialect.regions import walk
from oarlock_dialect.registration import mlir_session

WEIGHTS = np.arange(3.0)


def weighted(x, n=2):
    for _ in range(n):
        x = x * WEIGHTS
    print("done")
    return x


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    jit.save(weighted, folder / "f", [InputSpec([3], "float64"), int])
    return folder


@pytest.fixture
def path(original, tmp_path):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    return tmp_path / "f.mlirbc"


def rewrite(path, text=lambda text: text, description=lambda description: None, action=None, version=1):
    """Change the file, and seal it again."""
    with mlir_session():
        module = ir.Module.parse(text(str(ir.Module.parse(path.read_bytes()))))
        attributes = module.operation.attributes
        described = json.loads(attributes[file_format.DESCRIPTION].value)
        description(described)
        for operation in walk(module.operation):
            if action is not None and operation.name == "oar.host":
                operation.attributes["action"] = ir.StringAttr.get(action)
        seal = file_format.placeholder_seal(version)
        attributes[file_format.SEAL] = ir.StringAttr.get(seal)
        attributes[file_format.DESCRIPTION] = ir.StringAttr.get(json.dumps(described))
        path.write_bytes(file_format.sealed(to_bytecode(module), seal))


def refused(path, message):
    with pytest.raises(LoadError, match=message):
        jit.load(path)


def test_rewriting_alone_spoils_nothing(path):
    rewrite(path)
    np.testing.assert_array_equal(jit.load(path)(np.ones(3)), WEIGHTS**2)


def test_missing_empty_truncated_and_changed_programs(path):
    whole = path.read_bytes()
    for contents, message in [
        (b"", "is empty"),
        (b"import os", "not a saved Oarlock program"),
        (whole[:-1], "damaged or truncated"),
        (whole + b"\0", "damaged or truncated"),
        (whole.replace(b"done", b"dune"), "damaged or truncated"),
    ]:
        path.write_bytes(contents)
        refused(path, message)
    path.unlink()
    refused(path, "No such file")
    path.mkdir()
    refused(path, "Is a directory")


def test_missing_changed_and_mismatched_parameters(path):
    parameters = path.with_suffix(".safetensors")
    whole = parameters.read_bytes()
    for contents in (b"", whole[:-1], whole[:-1] + b"\1"):
        parameters.write_bytes(contents)
        refused(path, "damaged, or belongs to another program")
    parameters.unlink()
    refused(path, "f.safetensors is missing")


@pytest.mark.parametrize(
    ("change", "message"),
    [(lambda x: b"junk", "not valid"), (lambda x: x.replace(b"F64", b"I64"), "must be a float64 array")],
)
def test_wrong_parameters_with_the_right_digest(path, change, message):
    parameters = path.with_suffix(".safetensors")
    parameters.write_bytes(contents := change(parameters.read_bytes()))
    rewrite(path, description=lambda x: x.update(arrays_sha256=hashlib.sha256(contents).hexdigest()))
    refused(path, message)


def test_text_that_is_not_utf_8_under_the_right_digest(path):
    seal = file_format.placeholder_seal(1)
    contents = re.sub(rb"oarlock-format-1-sha256:\w{64}", seal.encode(), path.read_bytes())
    path.write_bytes(file_format.sealed(contents.replace(b"weighted", b"weight\xffd"), seal))
    refused(path, "not a valid program")


def test_a_newer_format(path):
    rewrite(path, version=6)
    refused(path, "format 6.*upgrade")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    return", "    %foreign = llvm.mlir.zero : !llvm.ptr\n    return"),
        ("    return", '    %lowered = "oar.no_buffer"() : () -> !oar.buffer<f64>\n    return'),
        (
            "    return",
            '    %false = "oar.read"(%arg0) : (!oar.ref<tensor<3xf64>>) -> tensor<9xf64>\n    return',
        ),
        (
            "    return",
            "    %math = arith.addi %arg1, %arg1 : i64\n    return",
        ),
        (
            "    return",
            '    "oar.dim"(%arg1) {axis = 99999999999999999999 : i128} : (i64) -> i64\n    return',
        ),
        ("  func.func", "  func.func private @system(i64)\n  func.func"),
        ("@signature_0", "@main"),
        ("module attributes {", 'module attributes {llvm.module_asm = ["nop"], '),
    ],
)
def test_foreign_ops_and_false_types(path, old, new):
    rewrite(path, text=lambda text: text.replace(old, new, 1))
    refused(path, "not a valid program")


def test_a_loop_whose_step_is_not_known_to_be_positive(path):
    def step_by_argument(text):
        before, after = text.split(" step ")
        return f"{before} step %arg1 {after.partition(' ')[2]}"

    rewrite(path, text=step_by_argument)
    refused(path, "not a valid program: .*step")


PLACE = {"calls": []}
BAD_TEMPLATES = [
    [],
    {"value": 0},
    [["value", 0]],
    ["value", 5],
    ["value", -1],
    ["value", True],
    ["object", 9],
    ["dict", 1],
    ["__class__"],
    ["dtype", "O"],
    ["scalar", "object", 1],
    ["ufunc", "load"],
    ["error_type", "eval"],
    ["python_type", "list"],
    ["instance", ["error_type", "OSError"], ["dict"]],
    ["altered", ["stream", "stdout"], ["dict"]],
    ["set_attribute", ["stream", "stdout"], "write", None],
    ["set_entry", ["stream", "stdout"], 0, 0],
    ["exception", ["ufunc", "add"], ["tuple", 1, 2], False, PLACE],
    ["exception", ["error_type", "OSError"], ["tuple"], False, {"calls": [["f", "f.py", -1, 0]]}],
    ["named", None, {"name": "a;b", "fields": []}],
    ["text", "method", "__class__", "", ["tuple"], ["dict"]],
    ["text", "method", "format", "{0.__class__}", ["tuple", 1], ["dict"]],
    ["text", "method", "format", "{0:{0.__class__}}", ["tuple", 1], ["dict"]],
    ["text", "method", "format", ["text", "join", "{0.", "__class__}"], ["tuple", 1], ["dict"]],
    ["tuple", ["columns", [], ["value", 0]]],
]


@pytest.mark.parametrize("template", BAD_TEMPLATES, ids=json.dumps)
def test_bad_templates(original, path, template):
    rewrite(path, description=lambda x: x["signatures"][0].update(result=template))
    refused(path, "not a template")
    shutil.copy(original / path.name, path)
    rewrite(path, action=json.dumps(template))
    refused(path, "not a template")


@pytest.mark.parametrize("action", ["", "print(1)", "[" * 100_000], ids=["empty", "Python", "deep"])
def test_an_action_that_is_not_json(path, action):
    rewrite(path, action=action)
    refused(path, "not a valid program")


@pytest.mark.parametrize(
    "fields",
    [
        {"name": 1},
        {"extra": 1},
        {"signatures": []},
        {"signatures": [1]},
        {"complex_arrays": ["WEIGHTS"]},
        {"parameters": [{"name": "not a name", "kind": "POSITIONAL_ONLY"}]},
        {"parameters": [{"name": "x", "kind": "ANY"}]},
        {"parameters": [{"name": "x", "kind": "KEYWORD_ONLY", "default": ["array", "absent"]}]},
        {"parameters": [{"name": "x", "kind": "KEYWORD_ONLY", "default": ["constant", ["print", "a", {}]]}]},
    ],
    ids=json.dumps,
)
def test_bad_descriptions(path, fields):
    rewrite(path, description=lambda x: x.update(fields))
    refused(path, "not a valid program")


@pytest.mark.parametrize(
    "fields",
    [
        {"written": []},
        {"inputs": []},
        {"arguments": []},
        {"tensors": [1]},
        {"guards": [["identical", ["argument", "x"], 1]]},
        {"guards": [["has_type", ["argument", "x"], "type"]]},
        {"guards": [["has_length", ["argument", "x"], 2**70]]},
        {"objects": [["attribute", "__class__", ["argument", "x"]]]},
    ],
    ids=json.dumps,
)
def test_bad_signatures(path, fields):
    rewrite(path, description=lambda x: x["signatures"][0].update(fields))
    refused(path, "not a valid program")


def test_a_description_that_understates_an_input(path):
    rewrite(path, description=lambda x: x["signatures"][0]["inputs"][0].__setitem__(3, [1]))
    refused(path, "does not match the program's arguments")


def test_the_grammar_has_decided_on_every_kind_of_template():
    kinds = {name.removeprefix("fill_") for name in vars(Filler) if name.startswith("fill_")}
    live = "attributes begin follow followed published warn"
    assert kinds == grammar.TEMPLATE_KINDS | {"bytes", "dataclass"} | {*live.split()}
