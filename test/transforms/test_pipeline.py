"""The command line and the decorator run one pipeline."""

import numpy as np
import pytest
from mlir import ir

import oarlock
from oarlock import cli
from oarlock.jit import backend
from oarlock.runtime.signatures import Layout
from oarlock_dialect.registration import mlir_session


def rewritten_and_looped(x, steps):
    y = (x @ x.T).T
    for i in range(steps):
        y[i, 0] += y[0, i]
    return np.tanh(y).sum(axis=0)


def instructions(text):
    """Without attributes that only describe the source or the layout."""
    return [line.partition(" attributes ")[0] for line in text.splitlines()]


@pytest.mark.parametrize(("flag", "device"), [("--pipeline", "cpu"), ("--gpu-pipeline", "cuda")])
def test_opt_gives_the_code_that_the_decorator_runs(flag, device, tmp_path):
    compiled = oarlock.jit.to_static(rewritten_and_looped)
    compiled(np.ones((40, 30)), 3)
    (signature,) = compiled.signatures
    (source := tmp_path / "program").write_bytes(signature.bytecode)
    assert cli.execute(["opt", str(source), flag, "-o", str(result := tmp_path / "lowered.mlir")]) == 0
    with mlir_session():
        module, _ = backend.lowered(signature, Layout(overlapping=True), backend.host_target(), device)
        assert instructions(str(ir.Module.parse(result.read_text()))) == instructions(str(module))


def test_a_level_that_does_not_exist_is_an_error(tmp_path, capsys):
    (source := tmp_path / "odd.mlir").write_text('module attributes {oar.level = "halfway"} {}')
    assert cli.execute(["opt", str(source), "--plan-buffers"]) == 1
    assert "`oar.level` must be one of program, kernels" in capsys.readouterr().err
