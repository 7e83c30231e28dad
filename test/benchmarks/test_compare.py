"""`benchmarks/compare.py`. Its clock is replaced, so nothing here depends on how long anything takes."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import processes

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"

PROJECT = """
[project]
dependencies = []
[tool.hatch.build.targets.wheel]
packages = ["python/oarlock"]
"""

TIMING = """
def wait_for_idle_threads():
    pass
def best_seconds(function, *arguments, **options):
    return function.seconds
def readable(seconds):
    return f"{seconds} s"
"""

JIT = """
import os
def to_static(source):
    def function(*arguments):
        assert not any(name.startswith("OPENBLAS_") for name in os.environ)
        assert os.environ["OARLOCK_CACHE_DIR"] != "the user's"
        print("a program may print")
        return {result}
    function.seconds = {seconds}
    return function
"""

TANH, BOTH = "calls/tanh/decorated/float32", "calls/.*/decorated/float32"


def version(seconds=1.0, result="source(*arguments)"):
    """The source of an `oarlock.jit` whose functions claim to take `seconds`."""
    return JIT.format(seconds=seconds, result=result)


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """Commits `base`, leaves `tree` uncommitted, and runs the command."""
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    monkeypatch.setenv("OARLOCK_CACHE_DIR", "the user's")
    shutil.copytree(BENCHMARKS, tmp_path / "benchmarks", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "benchmarks" / "harness" / "timing.py").write_text(TIMING)
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    (package := tmp_path / "python" / "oarlock").mkdir(parents=True)
    (package / "__init__.py").touch()

    def run(base, tree, *arguments):
        (package / "jit.py").write_text(base)
        git = [
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "-c",
            "commit.gpgsign=false",
        ]
        for command in ("init", "add python pyproject.toml", "commit -m base"):
            subprocess.run([*git, *command.split()], cwd=tmp_path, check=True, capture_output=True)
        (package / "jit.py").write_text(tree)
        command = [sys.executable, tmp_path / "benchmarks" / "compare.py", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    return run


def test_a_small_loss_passes(compare):
    done = compare(version(1.0), version(1.02), "HEAD", TANH)
    assert done.returncode == 0, done.stderr
    assert re.search(rf"{TANH} +1.0 s +1.02 s +1.020  1.02 to 1.02 in 3\n", done.stdout)


def test_a_slower_family_fails(compare):
    slower = version("1.21 if source.__name__ == 'add' else 1.0")
    done = compare(version(), slower, "HEAD", BOTH, "--minutes", "0")
    assert done.returncode == 1
    assert re.search(r"\ncalls +1.100  SLOWER\n", done.stdout)
    assert done.stderr.endswith("error: calls is 10.0% slower\n")


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        ("source(*arguments) + 1", "the result is off by 1"),
        ("os._exit(7)", "the process ended with status 7"),
    ],
)
def test_a_wrong_result_or_a_crash_fails_and_the_rest_is_measured(compare, result, reason):
    broken = version(result=f"{result} if source.__name__ == 'tanh' else source(*arguments)")
    done = compare(version(), broken, "HEAD", BOTH)
    assert done.returncode == 1
    assert re.search(f"error: {TANH} failed: .*{reason}", done.stderr)
    assert re.search(r"calls/add/decorated/float32 .* 1.000", done.stdout)


def test_a_base_that_runs_nothing_does_not_pass(compare):
    done = compare(version(result="1 / 0"), version(), "HEAD", TANH)
    assert f"Not compared, as it fails at the base: {TANH}: ZeroDivisionError" in done.stdout
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "error: nothing was compared")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "is not a commit"),
        (["HEAD", "absent"], "no case matches"),
        (["HEAD", "("], "is not a regex"),
    ],
)
def test_a_wrong_command_line_is_refused(compare, arguments, message):
    done = compare(version(), version(), *arguments)
    assert done.returncode == 2 and message in done.stderr


def test_each_model_is_judged_alone_and_doubts_are_measured_again():
    script = """
        from comparison.subjects import SET_UP
        from comparison.verdict import BASE, TREE, Measurements

        measurements = Measurements()

        def add(*ratios, rows):
            measurements.add([{BASE: dict.fromkeys(rows, 2.0), TREE: dict.fromkeys(rows, 2 * x)} for x in ratios])

        for _ in range(3):
            add(1.35, rows=["models/distilgpt2/24 new tokens"])
            add(0.5, rows=["models/MiniLM/8 tokens"])
            add(1.0, 1.0, 3.0, rows=["models/MiniLM/16 tokens"])  # One disturbed sample.
            add(1.04, rows=["first-call/softmax", SET_UP])
        for ratio in (1.0, 3.0, 1.0):  # One disturbed process.
            add(ratio, ratio, rows=["models/ResNet-18/1 image"])
        print(measurements.problems(), measurements.doubtful(), sep="\\n")
    """
    assert processes.run(script, BENCHMARKS).splitlines() == [
        "['models/distilgpt2 is 35.0% slower']",
        "['models/MiniLM/8 tokens', 'models/distilgpt2/24 new tokens', 'first-call/softmax']",
    ]
