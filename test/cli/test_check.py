"""`oarlock check`."""

import io
import re
import shlex
import sys
from pathlib import Path

import pytest

from oarlock import cli

SOURCE = """\
import time
import oarlock

def plain(x):
    raise SystemExit("it was called")

def timed(x, größe=2):
    y = x * größe  # π
    return "é", y + time.time()

def by_type(x):
    return x.sum(axis=int(x[0]))

@oarlock.jit.to_static(input_spec=[oarlock.static.InputSpec([3])], full_graph=True)
def declared(x):
    return x.sum(axis=int(x[0]))

class Net(oarlock.nn.Layer):
    @oarlock.jit.to_static(input_spec=[oarlock.static.InputSpec([3])])
    def forward(self, x):
        return self.encode(x).sum(axis=int(x[0]))

    def encode(self, x):
        time.sleep(0)
        return x

net = Net()
short = lambda x: timed(x)
"""


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("model.py").write_text(SOURCE, encoding="utf-8")

    def check(line, code=0):
        got, printed = cli.execute(["check", *shlex.split(line)]), capsys.readouterr()
        assert got == code, printed.err
        return printed.out + printed.err

    return check


def interpreted(text):
    return [int(line) for line in re.findall(r"^ *(\d+)  interpreted", text, re.MULTILINE)]


def test_the_whole_output(check):
    assert check("model.py:timed").split("\n") == [
        f"{Path('model.py').absolute()}: timed",
        "    7              | def timed(x, größe=2):",
        "    8  native      |     y = x * größe  # π",
        '    9  interpreted |     return "é", y + time.time()',
        "                   |       why: `time.time` cannot be compiled: it may have effects, "
        "or give another result on each call",
        "                   |       help: call it outside the compiled function, and pass its result in",
        "",
        "1 line is left to the interpreter",
        "the arguments' types may add more: give one --input for each",
        "",
    ]


@pytest.mark.parametrize(
    ("line", "lines", "has_types"),
    [
        ("plain", [], False),
        ("plain --input int", [], True),
        ("timed --input 'f32[?]'", [9], True),
        ("by_type", [], False),
        ("by_type --input 'f32[?]'", [12], True),
        ("declared", [16], True),
        ("net", [21, 24], True),
        ("net.forward", [21, 24], True),
        ("net.encode", [24], False),
        ("Net.encode", [24], False),
        ("Net.encode --input float", [24], False),
        ("short", [9], False),
    ],
)
def test_lines_and_exit_codes(check, line, lines, has_types):
    text = check(f"model.py:{line}")
    assert interpreted(text) == lines and ("may add more" in text) != has_types
    assert check(f"model.py:{line} --full-graph", code=int(bool(lines))).startswith(text)


@pytest.mark.parametrize(
    "encoded",
    [
        SOURCE.replace("\n", "\r\n").encode(),
        SOURCE.encode("utf-8-sig"),
        SOURCE.replace("    ", "\t").encode(),
        SOURCE.replace("import time", "import time\f").rstrip().encode(),
    ],
    ids=["CRLF", "BOM", "tabs", "form feed"],
)
def test_the_form_of_the_file_changes_nothing(check, encoded):
    Path("other.py").write_bytes(encoded)
    assert check("other.py:short") == check("model.py:short").replace("model.py", "other.py")


def test_an_ascii_terminal_gets_escapes(check, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii"))
    check("model.py:timed")
    assert rb"# \u03c0" in written.getvalue()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("model.py", "name the function"),
        ("model.py:absent", "does not define"),
        ("model.py:Net", "must be a function"),
        ("model.py:plain --input int --input int", "--input has 2 entries"),
        ("out/saved", "FILE.py:function"),
    ],
)
def test_errors(check, line, message):
    assert message in check(line, code=1)
