"""Where a function's source comes from."""

import codecs
import linecache
import subprocess
import sys
import traceback
import zipfile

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
    "@oarlock.jit.to_static\ndef f(x):\n    print('gives', helper(x))\nf(4.0)",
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
