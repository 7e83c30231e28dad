"""What leaves the machine names no folder above the user's package, and any folder's name will do."""

import importlib
import os
import subprocess
import sys
import sysconfig
import traceback
import zipfile
from pathlib import Path

import numpy as np
import pytest

import oarlock
from oarlock import cli, jit
from oarlock.static import InputSpec
from processes import run

MODEL = """import numpy as np
import oarlock
from oarlock.static import Print

WEIGHTS = np.eye(3)

def pick(x, i):
    if i == 7:
        raise ValueError("seven")
    return x[i]

def f(x, i):
    if i == 8:
        Print(x, first_n=1)
    for _ in range(2):
        x = oarlock.nn.functional.softmax(x @ WEIGHTS)
    return pick(x, i), KeyError("returned")

def sort(x):
    return np.linalg.inv(x)
"""
X, SPEC = np.ones(3), [InputSpec([None], "float64"), int]
NOT_UTF8 = os.fsdecode(b"caf\xe9")


@pytest.fixture
def imported(tmp_path, monkeypatch):
    names = set(sys.modules)

    def imported(folder, name, source=MODEL):
        path = tmp_path.joinpath(folder, *name.split(".")).with_suffix(".py")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
        monkeypatch.syspath_prepend(tmp_path / folder)
        return importlib.import_module(name)

    yield imported
    for name in set(sys.modules) - names:
        if name.startswith(("shop", NOT_UTF8)):
            del sys.modules[name]


def last_lines(function, i):
    with pytest.raises((ValueError, IndexError)) as raised:
        function(X, i)
    return [(frame.filename, frame.lineno, frame.name) for frame in traceback.extract_tb(raised.tb)[-2:]]


def assert_names_no_folder(path, tmp_path):
    for folder in ("secret", tmp_path.name, str(Path(oarlock.__file__).parent), sys.prefix):
        assert folder.encode() not in path.read_bytes()


@pytest.mark.parametrize(
    ("folder", "name"),
    [("secret", "shop"), ("secret", "shop.nets.model"), (f"secret{NOT_UTF8}", f"shop.{NOT_UTF8}")],
)
def test_a_shipped_program_keeps_only_its_packages_folders(tmp_path, imported, monkeypatch, folder, name):
    if NOT_UTF8 in name and sys.platform == "darwin":
        pytest.skip("its file system takes only UTF-8")
    module, out = imported(folder, name), tmp_path / folder / "out"
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(tmp_path / folder / "cache"))
    compiled = jit.to_static(module.f, SPEC)
    jit.save(compiled, out / "f")
    jit.save(loaded := jit.load(out / "f"), out / "again")
    jit.save(lambda x, i: loaded(x, i), out / "inlined", SPEC)
    exported = jit.load_exported(jit.export(compiled, out / "f"))
    for path in out.iterdir():
        assert_names_no_folder(path, tmp_path)
    short = f"{name.replace('.', '/')}.py"
    shipped = [loaded, jit.load(out / "again"), jit.load(out / "inlined"), exported]
    for function, file in [(compiled, module.__file__), *((function, short) for function in shipped)]:
        assert last_lines(function, 7) == [(file, 17, "f"), (file, 9, "pick")]
        assert last_lines(function, 5) == [(file, 17, "f"), (file, 10, "pick")]


def test_a_relative_path_and_a_zip_file_name_no_folder_either(tmp_path):
    (tmp_path / "secret").mkdir()
    (tmp_path / "secret" / "model.py").write_text(MODEL)
    with zipfile.ZipFile(tmp_path / "secret" / "code.zip", "w") as archive:
        archive.writestr("zipped.py", MODEL)
    script = """
        import runpy, sys, numpy as np, oarlock
        sys.path.append("secret/code.zip")
        import zipped
        oarlock.jit.save(zipped.pick, "zipped", [np.ones(3), int])
        oarlock.jit.save(runpy.run_path("secret/model.py")["pick"], "relative", [np.ones(3), int])
    """
    run(script, tmp_path)
    for name in ("zipped", "relative"):
        assert_names_no_folder(tmp_path / f"{name}.mlirbc", tmp_path)


@pytest.mark.parametrize("stage", ["oar", "kernels", "llvm", "asm", "gpu", "ptx"])
def test_no_stage_names_a_folder(tmp_path, imported, stage):
    source = "import numpy as np\ndef f(x, i):\n    assert i != 7\n    return np.exp(x) * x[i]"
    file, output = imported("secret", "shop", source).__file__, tmp_path / "stage"
    line = ["compile", f"{file}:f", "--input=f32[?]", "--input=int", f"--emit={stage}", f"-o{output}"]
    assert cli.execute(line) == 0
    assert_names_no_folder(output, tmp_path)


def test_a_refusal_at_export_shows_the_full_path(tmp_path, imported):
    module = imported("secret", "shop")
    with pytest.raises(oarlock.CompileError) as refusal:
        jit.export(module.sort, tmp_path / "f", [np.eye(3)], device="cuda")
    assert str(refusal.value).startswith(f"{module.__file__}:20:")


def test_prints_in_two_files_of_one_name_count_apart(tmp_path, imported, capsys):
    for folder in ("first", "second"):
        source = f"from oarlock.static import Print\ndef f(x):\n    Print(x, 1, {folder!r})"
        jit.save(imported(folder, "shop", source).f, tmp_path / folder / "f", [X])
        del sys.modules["shop"]
        for _ in range(2):
            jit.load(tmp_path / folder / "f")(X)
        assert capsys.readouterr().out.count(folder) == 1


@pytest.mark.skipif(sys.platform == "darwin", reason="its file system takes only UTF-8")
def test_the_command_line_with_names_that_are_not_utf8(tmp_path):
    (folder := tmp_path / NOT_UTF8).mkdir()
    (folder / f"{NOT_UTF8}.py").write_text(
        "import numpy as np\nW = np.ones(3)\ndef f(x):\n    return x[2] + W"
    )
    np.save(folder / f"{NOT_UTF8}.npy", X)

    def command(line):
        arguments = [sys.executable, "-m", "oarlock", *line.replace("@", NOT_UTF8).split()]
        strict = os.environ | {"PYTHONIOENCODING": "utf-8:strict"}
        done = subprocess.run(arguments, cwd=folder, env=strict, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    command("compile @.py:f --input f64[?] -o @.mlirbc")
    assert b"<svg" in command("inspect @ --svg")
    assert b"oar.kernel" in command("opt @.mlirbc --form-kernels")
    assert command("export @ -o @") == b"caf\xe9.oarx\n"
    command("run @.oarx @.npy -o @/@.npy")
    np.testing.assert_array_equal(np.load(folder / NOT_UTF8 / f"{NOT_UTF8}.npy"), X + 1)


@pytest.mark.skipif(sys.platform == "darwin", reason="its file system takes only UTF-8")
@pytest.mark.parametrize(
    "first",
    [
        "oarlock.jit.to_static(oarlock.sin)(oarlock.ones([1]))",
        "oarlock.jit.load('f')(1.0)",
        "oarlock.ir",
        "cli.execute(['opt', 'f.mlirbc'])",
    ],
)
def test_packages_installed_in_a_folder_that_is_not_utf8(tmp_path, first):
    jit.save(lambda x: x + 1, tmp_path / "f", [float])
    (tmp_path / NOT_UTF8).symlink_to(sysconfig.get_path("platlib"))
    script = f"""
        import os, sys
        sys.path.insert(0, os.path.abspath({NOT_UTF8!a}))
        import oarlock
        from oarlock import cli
        {first}
        print(sys.modules["mlir.dialects.func"].__file__.isprintable())
    """
    assert run(script, tmp_path, OARLOCK_CACHE_DIR=tmp_path / "cache").endswith("False")


@pytest.mark.skipif(sys.platform == "darwin", reason="its file system takes only UTF-8")
def test_a_report_on_a_file_whose_name_is_not_utf8_can_be_printed(imported):
    (compiled := jit.to_static(imported("folder", NOT_UTF8).f))(X, 0)
    assert rb"caf\udce9.py:16" in str(compiled.report()).encode()
