"""`report`, `profile` and the progress line."""

import contextlib
import os
import pty
import time

import numpy as np
import pytest

import oarlock
from oarlock.jit import backend
from oarlock.runtime import progress

SCALE = 2.0


def steps(x, count, mode="plain"):
    for _ in range(count):
        y = np.exp(x) * SCALE
        x[:] = y - y.max()
    return np.sort(x) if mode == "sorted" else x @ x


FIRST_LINE = steps.__code__.co_firstlineno


def lines_of(kernel, saved=False):
    assert {file for file, _ in kernel.lines} == {"test_inspecting.py" if saved else __file__}
    return [line - FIRST_LINE for _, line in kernel.lines]


def test_the_report_says_why_each_signature_was_needed(monkeypatch):
    compiled = oarlock.jit.to_static(steps)
    assert str(compiled.report()) == "steps has not been compiled"
    compiled(np.ones(3), 1)
    compiled(np.ones(4), 1)
    compiled(np.ones(10)[::2], 2)
    compiled(np.ones(4), 1, "sorted")
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    compiled(np.ones(4), 1, "sorted")
    report = compiled.report()
    assert [signature.reason for signature in report.signatures] == [
        None,
        "`x` must be a float64 array of shape (3,), but it is a float64 array of shape (4,)",
        "`mode` must be 'plain', as it was when compiled, but it is 'sorted'",
        "`SCALE` must be 2.0, as it was when compiled, but it is 3.0",
    ]
    opened = report.signatures[1]
    assert {"x: a float64 array of shape (None,), written", "count: a Python int", "SCALE == 2.0"} < {
        *opened.takes
    }
    assert [build.layout for build in opened.builds] == [
        "contiguous arrays, where x.shape[0] is 4",
        "strided `x`, where x.shape[0] is 5",
    ]
    assert f"test_inspecting.py:{FIRST_LINE + 2}  y = np.exp(x) * SCALE" in str(report)


def test_a_replaced_function_is_a_reason():
    def apply(x):
        return function(x)

    compiled = oarlock.jit.to_static(apply)
    for function in (np.abs, np.sign):  # noqa: B007
        compiled(np.ones(2))
    assert "the object that it was when compiled" in compiled.report().signatures[1].reason


def test_a_kernel_lists_every_line_that_was_fused_into_it():
    def fused(x):
        y = x + 1
        z = y * y
        return z - 2

    compiled = oarlock.jit.to_static(fused)
    compiled(np.ones(100))
    (kernel,) = compiled.report().signatures[0].builds[0].kernels
    assert [line - fused.__code__.co_firstlineno for _, line in kernel.lines] == [1, 2, 3]


@pytest.mark.parametrize("saved", [False, True])
def test_a_profile_is_one_call_with_the_runs_and_time_of_each_kernel(tmp_path, saved):
    compiled, x, want = oarlock.jit.to_static(steps), np.linspace(1, 0, 999), np.linspace(1, 0, 999)
    compiled(x.copy(), 1, "sorted")
    if saved:
        oarlock.jit.save(compiled, tmp_path / "steps")
        compiled = oarlock.jit.load(tmp_path / "steps")
    entry = compiled.__call__
    profile = compiled.profile(x, 7, mode="sorted")
    np.testing.assert_allclose(profile.result, steps(want, 7, "sorted"))
    np.testing.assert_allclose(x, want)
    assert {kernel.runs for kernel in profile.kernels if {2, 3} & {*lines_of(kernel, saved)}} == {7}
    assert [(x.runs, lines_of(x, saved)) for x in profile.kernels if x.name.startswith("sort")] == [(1, [4])]
    assert 0 < sum(kernel.seconds for kernel in profile.kernels) < profile.seconds
    assert "x[:] = y - y.max()" in str(profile)
    assert compiled.__call__ == entry


def test_ordinary_code_has_no_timers():
    compiled = oarlock.jit.to_static(steps)
    compiled(np.ones(3), 1)
    assert b"clock_gettime" not in backend.build_program(*next(iter(compiled._programs)))[0]


@pytest.mark.parametrize("exporting", [False, True])
def test_only_a_terminal_is_shown_progress(monkeypatch, capsys, tmp_path, exporting):
    def double(x):
        return 2 * x

    def compile_for(size):
        x = np.ones(size)
        oarlock.jit.export(double, tmp_path / "f", [x]) if exporting else oarlock.jit.to_static(double)(x)

    build = backend.build_program
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(
        backend, "build_program", lambda *args, **kwargs: time.sleep(0.5) or build(*args, **kwargs)
    )
    compile_for(2)
    assert capsys.readouterr().err == ""
    screen, terminal = pty.openpty()
    with open(terminal, "w") as stream, contextlib.redirect_stderr(stream):
        compile_for(3)
        print("|", end="", file=stream, flush=True)
        shown = ""
        while not shown.endswith("|"):
            shown += os.read(screen, 4096).decode()
    os.close(screen)
    assert "oarlock: compiling double: generating machine code" in shown
    assert shown.endswith("\r\x1b[K|")
