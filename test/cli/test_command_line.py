import os
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from oarlock import cli, jit

SOURCE = """
import numpy as np

WEIGHTS = np.eye(6, dtype="float32") / 2

def settle(x, steps=2):
    for _ in range(steps):
        x = np.tanh(x @ WEIGHTS)
    return x, x.sum()

def counted(x):
    global calls
    calls = 1
    return x[3], None

def product(x):
    return x @ WEIGHTS

def timed(x):
    import time
    return x * time.time()
"""
PASSES = """
from neighbour import np
from oarlock import ir

@ir.RegisterPass
def through_exp():
    return lambda x: np.tanh(x), lambda x: 1 - 2 / (np.exp(2 * x) + 1)
"""
SETTLE = "model.py:settle --input 'f32[?,6]' --input int"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("model.py").write_text(SOURCE)
    Path("leaving.py").write_text("raise SystemExit('no')")
    Path("empty.mlirbc").touch()
    np.save("x.npy", np.ones((2, 6), "float32"))

    def command(line, code=0):
        capsys.readouterr()
        got, printed = cli.execute(shlex.split(line)), capsys.readouterr()
        assert got == code and "Traceback" not in printed.err, printed.err
        return printed.out + printed.err

    return command


@pytest.mark.parametrize("name", ["", "opt", "compile", "inspect", "run", "export"])
def test_help(command, name):
    assert f"usage: oarlock {name}" in command(f"{name} --help")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "tensor<?x6xf32>"),
        ("--emit=kernels", "oar.kernel"),
        ("--emit=llvm", "define "),
        ("--emit=asm --target avx2", "ymm"),
        ("--emit=asm --target neon", "fmla"),
    ],
)
def test_compile_shows_each_stage(command, options, expected):
    assert expected in command(f"compile {SETTLE} {options}")


def test_save_inspect_export_and_run(command):
    command(f"compile {SETTLE} --emit=bytecode -o out/f")
    report = command("inspect out/f.mlirbc")
    for line in (
        "settle(x, steps=2)",
        "x: f32[?,6]",
        "steps: int",
        "tanh 1",
        "scf.for 1",
        "WEIGHTS: f32[6,6]",
    ):
        assert line in report
    assert command("export out/f") == "settle.oarx\n"
    assert "target: host" in command("inspect settle.oarx")
    for program in ("model.py:settle", "out/f", "settle.oarx"):
        command(f"run {program} x.npy steps=1 -o y.npy")
        np.testing.assert_allclose(np.load("y.0.npy"), np.full((2, 6), np.tanh(0.5)), rtol=1e-6)
        Path("y.0.npy").unlink()
    assert "np.float32(12.0)" in command("run out/f x.npy 0")


def test_a_function_that_cannot_be_saved_still_shows_its_stages(command):
    assert "define " in command("compile model.py:counted --input 'f32[?]' --emit=llvm")
    assert "<svg" in command("inspect --svg model.py:counted --input 'f32[?]'")


def test_run_takes_options_anywhere_and_any_byte_order(command):
    np.save("order=big.npy", np.arange(4, dtype=">f8"))
    command("run model.py:counted -o new/y.npy order=big.npy")
    assert [np.load(path) for path in Path("new").iterdir()] == [3]


def test_opt_rewrites_a_saved_program_into_another(command):
    Path("passes").mkdir()
    Path("passes/mine.py").write_text(PASSES)
    Path("passes/neighbour.py").write_text("import numpy as np")
    command(f"compile {SETTLE} --emit=bytecode")
    command("opt --load-passes passes/mine.py --through-exp settle.mlirbc -o rewritten.mlirbc")
    assert "exp 1" in command("inspect rewritten")
    x = np.load("x.npy")
    np.testing.assert_allclose(jit.load("rewritten")(x)[0], jit.load("settle")(x)[0], rtol=1e-5)
    assert "must stop before" in command("opt settle.mlirbc --form-kernels -o lowered.mlirbc", code=1)


def test_the_drawing_has_the_fused_kernel_inside_its_loop(command):
    picture = ElementTree.fromstring(command(f"inspect {SETTLE} --svg"))
    boxes = {" ".join(x.itertext()): x[0].attrib for x in picture.iter() if x.get("class")}
    (loop,) = (box for text, box in boxes.items() if text.startswith("for (model.py:7)"))
    (kernel,) = (box for text, box in boxes.items() if "tanh" in text)
    for start, size in (("x", "width"), ("y", "height")):
        assert 0 < float(kernel[start]) - float(loop[start]) < float(loop[size]) - float(kernel[size])


def test_users_text_stays_text_in_a_drawing():
    key = "</text><script>&\"'"
    program = jit.to_static(lambda inputs: inputs[key] + 1).program({key: np.ones(2)})
    picture = ElementTree.fromstring(program._repr_svg_())
    assert "</text><script>&" in "".join(picture.itertext())
    assert not [element for element in picture.iter() if element.tag.endswith("script")]


def test_opt_runs_the_pipeline_on_bytecode_and_text(command):
    command(f"compile {SETTLE} -o settle.mlirbc")
    printed = command("opt settle.mlirbc --pipeline --timing --print-after-all")
    assert "llvm.func" in printed and "// IR after plan-buffers" in printed and "ms  lower-host" in printed
    command("opt settle.mlirbc --form-kernels -o kernels.mlir")
    assert "llvm.func" in command(
        "opt kernels.mlir --plan-buffers --emit-cpu-kernels --lower-host --convert-to-llvm"
    )


@pytest.mark.parametrize(
    ("passes", "message"),
    [
        ("--plan-buffers", "--plan-buffers expects kernels"),
        ("--convert-to-llvm", "--convert-to-llvm expects native functions"),
        ("--form-kernels --form-kernels", "--form-kernels expects a program"),
        ("--form-kernels --lower-host", "--lower-host expects loops"),
        ("--form-kernels --plan-buffers --plan-buffers", "only once"),
        ("--form-kernels --emit-cpu-kernels --plan-buffers", "--plan-buffers expects kernels"),
        ("--pipeline --remove-dead-code", "but got the LLVM dialect"),
    ],
)
def test_passes_in_a_wrong_order(command, passes, message):
    command(f"compile {SETTLE} -o f.mlir")
    assert message in command(f"opt f.mlir {passes}", code=1)


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("", 2, "COMMAND"),
        ("opt absent.mlir", 1, "absent.mlir: No such file"),
        ("opt empty.mlirbc", 1, "empty.mlirbc is empty"),
        ("opt model.py", 1, "model.py:2:"),
        ("opt x.npy", 1, "neither MLIR text nor"),
        ("opt model.py --no-such-pass", 2, "--no-such-pass"),
        ("compile model.py", 1, "model.py:function"),
        ("compile absent.py:f", 1, "No such file"),
        ("compile model.py:absent", 1, "does not define `absent`"),
        ("compile model.py:WEIGHTS", 1, "must be a function or a layer"),
        ("compile model.py:settle", 1, "one --input for each argument"),
        ("compile model.py:settle --input 'f33[2]'", 2, "is not a type"),
        ("compile model.py:settle --input 'f32[2,,3]'", 2, "is not a type"),
        ("compile model.py:timed --input float", 1, "model.py:2"),
        ("compile leaving.py:f", 1, "leaving.py:1: SystemExit: no"),
        ("opt --load-passes leaving.py", 1, "leaving.py:1: SystemExit: no"),
        ("compile model.py:product --input 'f32[2]'", 1, "model.py:17: ValueError: matmul"),
        ("run model.py:counted x.npy", 1, "model.py:14: IndexError: index 3"),
        ("run model.py:settle x.npy -1e3", 1, "float"),
        ("inspect --svg", 2, "PROGRAM"),
        ("inspect absent", 1, "cannot read absent.mlirbc"),
        ("run model.py:settle absent.npy", 1, "absent.npy: No such file"),
        ("run model.py:settle model.py", 1, "neither a .npy file nor a Python literal"),
        ("run model.py:settle x.npy steps=1 steps=2", 2, "`steps` is given twice"),
        ("run model.py:settle x.npy fast", 1, """write a string as "'fast'\""""),
        ("run model.py:settle x.npy -o out/", 2, "does not end in a name"),
        (f"export {SETTLE} -o -", 2, "does not end in a name"),
        (f"compile {SETTLE} --emit=asm -o f.mlirbc", 2, "names a saved program"),
        ("run model.py:settle", 1, "missing a required argument"),
        (f"export {SETTLE} --target z80", 2, "invalid choice"),
    ],
)
def test_errors_are_plain(command, line, code, message):
    assert message in command(line, code)


def contents_of_files():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


WRAPPER = """
import numpy as np
import helper_of_wrapper

SCALE = np.load("scale.npy")

def scaled(x):
    return x * SCALE

def pair(x):
    return x + 1, x + 2

def keyed(first, second):
    return {first: 1.0, second: 2.0}
"""


@pytest.fixture
def inputs(command, monkeypatch):
    monkeypatch.delitem(sys.modules, "helper_of_wrapper", raising=False)
    Path("wrapper.py").write_text(WRAPPER)
    Path("helper_of_wrapper.py").write_text("# The only copy.")
    for name in ("scale", "y.1"):
        np.save(f"{name}.npy", np.full(6, 7, "float32"))
    os.symlink("x.npy", "soft.npy")
    os.link("x.npy", "hard.npy")
    command(f"compile {SETTLE} -o f.mlir")
    command(f"compile {SETTLE} -o settle.mlirbc")
    os.symlink("settle.safetensors", "weights.npy")
    os.symlink("settle.mlirbc", "program.npy")
    os.symlink("twin.0.npy", "twin.1.npy")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run wrapper.py:scaled x.npy -o x.npy", "x.npy is an input"),
        ("run wrapper.py:scaled x=x.npy -o ./x", "x.npy is an input"),
        ("run wrapper.py:scaled x.npy -o new/../x.npy", "x.npy is an input"),
        ("run wrapper.py:scaled x.npy -o soft.npy", "soft.npy is an input"),
        ("run wrapper.py:scaled x.npy -o hard.npy", "hard.npy is an input"),
        ("run wrapper.py:scaled x.npy -o scale.npy", "scale.npy is an input"),
        ("run wrapper.py:pair y.1.npy -o y.npy", "y.1.npy is an input"),
        ("run wrapper.py:scaled x.npy -o weights.npy", "would overwrite weights"),
        ("run wrapper.py:pair x.npy -o twin.npy", "one file, twin.0.npy and twin.1.npy"),
        ("""run wrapper.py:keyed "'a/b'" "'a_b'" -o y.npy""", "one file, y.a_b.npy"),
        ("""run wrapper.py:keyed None "'None'" -o y.npy""", "one file, y.None.npy"),
        ("compile wrapper.py:pair --input float -o wrapper.py", "is an input"),
        ("compile wrapper.py:pair --input float -o helper_of_wrapper.py", "is an input"),
        ("compile wrapper.py:pair --input float -o settle.safetensors", "would overwrite weights"),
        ("compile settle --emit=bytecode", "settle.mlirbc is an input"),
        ("compile settle -o program.npy", "is an input"),
        ("inspect settle --svg settle.mlirbc", "is an input"),
        ("opt f.mlir --form-kernels -o f.mlir", "is an input"),
        ("opt settle.mlirbc -o settle.mlirbc", "is an input"),
        ("opt --load-passes helper_of_wrapper.py f.mlir -o helper_of_wrapper.py", "is an input"),
    ],
)
def test_a_refused_output_changes_no_file(command, inputs, line, message):
    before = contents_of_files()
    assert message in command(line, code=1)
    assert contents_of_files() == before


def test_an_earlier_output_is_replaced(command):
    for steps in (1, 0):
        command(f"run model.py:settle x.npy {steps} -o y.npy")
        command(f"compile {SETTLE} -o f.mlirbc")
        command("export f")
    assert np.load("y.1.npy") == 12
    assert command("compile f -o /dev/null") == ""


def test_a_suffix_in_capitals(command):
    Path("model.py").rename("MODEL.PY")
    Path("x.npy").rename("X.NPY")
    assert "np.float32(12.0)" in command("run MODEL.PY:settle X.NPY 0")
    assert "MODEL.PY:function" in command("run MODEL.PY", code=1)


def test_opt_does_not_overwrite_its_standard_input(tmp_path):
    (path := tmp_path / "f.mlir").write_text(text := "// A comment.\nfunc.func @f() { return }")
    with open(path) as file:
        done = subprocess.run([sys.executable, "-m", "oarlock", "opt", "-o", path], stdin=file)
    assert done.returncode == 1 and path.read_text() == text


def test_the_installed_command_reads_standard_input():
    def opt(contents):
        return subprocess.run(
            [Path(sys.executable).with_name("oarlock"), "opt"], input=contents, capture_output=True
        )

    assert b"func.func @f" in opt(b"func.func @f() { return }").stdout
    done = opt(b"ML\xefR" + bytes(range(1, 200)))
    assert done.returncode == 1 and b"oarlock: error: " in done.stderr
