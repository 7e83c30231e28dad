"""Where a function's source comes from."""

import ast
import codecs
import importlib.util
import linecache
import marshal
import os
import py_compile
import subprocess
import sys
import traceback
import zipfile
from pathlib import Path

import pytest

import oarlock
from oracle import check
from programs import MIXED, module_from

SOURCE = '''def total(größen, 上限):
    """Сумма."""
    σ = 0.0
    for größe in größen:
        if größe > 上限:
            raise ValueError(f"größer als {上限}")
        σ += größe
    print("Σ =", σ)
    return σ


def refused(größe):
    if größe:
        return "π", open(größe)
'''  # noqa: RUF001
VARIANTS = {
    "plain": SOURCE.encode(),
    "crlf": SOURCE.replace("\n", "\r\n").encode(),
    "bom": codecs.BOM_UTF8 + SOURCE.encode(),
    "tabs": SOURCE.replace("    ", "\t").encode(),
    "form feed, no last newline": SOURCE.replace("\n\n\n", "\n\f\n\n").rstrip().encode(),
    "another encoding": ("# coding: gb18030\n" + SOURCE.replace("\n\n\n", "\n\n")).encode("gb18030"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_any_valid_file_compiles_alike(tmp_path, variant):
    (folder := tmp_path / 'my "código" 目录').mkdir()
    module = module_from(folder, VARIANTS[variant], name="maße")
    compiled = check(module.total, (MIXED, 5.0), (MIXED, 1.0))
    with pytest.raises(ValueError, match="größer") as raised:
        compiled(MIXED, 1.0)
    last = traceback.extract_tb(raised.tb)[-1]
    assert last.filename == module.__file__ and last.line.startswith("raise ValueError")
    with pytest.raises(oarlock.CompileError) as refusal:
        oarlock.jit.to_static(module.refused)(1)
    heading, line, carets, _ = str(refusal.value).split("\n")
    assert heading.startswith(f"{module.__file__}:14:")
    assert line[carets.index("^") :] == "open(größe)" and carets.count("^") == len("open(größe)")


BEFORE = """def f(n):
    total = 0.0
    try:
        for i in range(n):
            total += 2
        total *= 3
    finally:
        print(n)
    return total
"""
EDITS = {
    "a number": ("+= 2", "+= 5"),
    "a number's sign": ("0.0", "-0.0"),
    "an operator": ("*=", "-="),
    "indentation": ("        total *=", "            total *="),
    "a line above": ("def f", "\ndef f"),
    "a syntax error": ("return", "return ("),
    "everything": (BEFORE, "pass\n"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_file_is_not_compiled_in_place_of_the_function(tmp_path, edit):
    module = module_from(tmp_path, BEFORE)
    (tmp_path / "written.py").write_text(BEFORE.replace(*EDITS[edit]))
    with pytest.raises(oarlock.CompileError, match="has changed since `f` was imported"):
        oarlock.jit.to_static(module.f)(3)


def test_a_line_moved_out_of_a_branch_is_an_edit(tmp_path):
    source = "def f(n):\n    if n:\n        n += 1\n        n *= 2\n    print(n)\n    return n\n"
    module = module_from(tmp_path, source)
    (tmp_path / "written.py").write_text(source.replace("        n *=", "    n *="))
    with pytest.raises(oarlock.CompileError, match="has changed"):
        oarlock.jit.to_static(module.f)(3)


BRANCHING = """def f(n):
    if n > 2 and n < 9:
        n += 2
    else:
        n -= 5
    return n
"""


def import_with_an_older_pyc(folder, mode):
    """Its `.pyc` has the branches the other way round, as another patch release may lay them out."""
    (path := folder / "written.py").write_text(BRANCHING)
    cache = Path(py_compile.compile(path, invalidation_mode=py_compile.PycInvalidationMode[mode]))
    branch = (tree := ast.parse(BRANCHING)).body[0].body[0]
    branch.test = ast.copy_location(ast.UnaryOp(ast.Not(), branch.test), branch.test)
    branch.body, branch.orelse = branch.orelse, branch.body
    cache.write_bytes(cache.read_bytes()[:16] + marshal.dumps(compile(tree, path, "exec")))
    spec = importlib.util.spec_from_file_location("written", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    assert module.f.__code__.co_code != compile(BRANCHING, path, "exec").co_consts[0].co_code
    return module


@pytest.mark.parametrize("mode", ["TIMESTAMP", "CHECKED_HASH", "UNCHECKED_HASH"])
def test_a_pyc_from_an_earlier_patch_release_is_no_edit(tmp_path, mode):
    check(import_with_an_older_pyc(tmp_path, mode).f, (1,), (3,))


@pytest.mark.parametrize(
    ("mode", "edit", "nanoseconds_later"),
    [
        ("TIMESTAMP", ("and", "or "), 10**9),
        ("TIMESTAMP", ("and", "or "), 2),
        ("TIMESTAMP", ("+= 2", "+= 5"), 0),
        ("TIMESTAMP", ("n > 2 and n < 9", "n < 2 and n > 9"), 0),
        ("UNCHECKED_HASH", ("and", "or "), 0),
    ],
)
def test_an_edit_of_the_same_size_does_not_pass_for_an_old_pyc(tmp_path, mode, edit, nanoseconds_later):
    module, path = import_with_an_older_pyc(tmp_path, mode), tmp_path / "written.py"
    written = int(path.stat().st_mtime) * 10**9
    os.utime(importlib.util.cache_from_source(path), ns=(written + 1,) * 2)
    path.write_text(BRANCHING.replace(*edit))
    os.utime(path, ns=(written + nanoseconds_later,) * 2)
    with pytest.raises(oarlock.CompileError, match="has changed"):
        oarlock.jit.to_static(module.f)(3)


def test_reloaded_and_earlier_functions_each_keep_their_own_source(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    old = module_from(tmp_path, BEFORE).f
    check(old, (3,))
    check(module_from(tmp_path, BEFORE.replace("+= 2", "+= 50")).f, (3,))
    check(old, (4,))


def test_module_in_a_zip_file(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "code.zip", "w") as archive:
        archive.writestr("zipped.py", BEFORE)
    monkeypatch.syspath_prepend(tmp_path / "code.zip")
    check(__import__("zipped").f, (3,))


def test_lambdas_on_one_line():
    for function in (lambda x: x + 1, lambda x: x * 2, (lambda y: lambda x: x - y)(3)):
        check(function, (5,))


def test_without_source_the_error_says_so(tmp_path):
    with pytest.raises(oarlock.CompileError, match="the source of `<lambda>` is not available"):
        oarlock.jit.to_static(eval("lambda x: x"))(1)
    module = module_from(tmp_path, BEFORE)
    (tmp_path / "written.py").unlink()
    linecache.clearcache()
    with pytest.raises(oarlock.CompileError, match="the source of `f` is not available"):
        oarlock.jit.to_static(module.f)(3)


CELLS = [
    "import math, oarlock\n%precision 3\ndef helper(x):\n    return math.sqrt(x)",
    "@oarlock.jit.to_static(full_graph=True)\ndef f(x):\n    print('gives', helper(x))\nf(4.0)",
    "def helper(x):\n    return -x",
    "f(4.0)",
    "def helper(x):\n    return open(x)\ntry:\n    f(4.0)\nexcept oarlock.CompileError as error:\n    print(error)",
]


def test_ipython(tmp_path):
    script = f"""from IPython import InteractiveShell
shell = InteractiveShell.instance(ipython_dir={str(tmp_path)!r})
for cell in {CELLS!r}:
    shell.run_cell(cell, store_history=True).raise_error()"""
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "gives 2.0\n" in printed and "gives -4.0\n" in printed
    assert "2 |     return open(x)\n" in printed
