import json
import platform
import re
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm
import numpy as np
import pytest

import oarlock
from oarlock import LoadError, jit
from oarlock.static import InputSpec
from oracle import check, normal
from processes import names_in, run

WEIGHTS = normal(40, 48)
ROWS = [InputSpec([None, 40], "float64")]
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 targets")


def network(x):
    print("rows:", len(x))
    return np.sort(np.tanh(x @ WEIGHTS)), x.sum()


def shift(target, source):
    for i in range(len(target)):
        target[i] = source[i] + 1


@pytest.fixture(scope="module")
def artifact(tmp_path_factory):
    return jit.export(network, tmp_path_factory.mktemp("export") / "network", ROWS)


def bare_python(folder):
    """An environment with NumPy, llvmlite and the `oarlock` package, and nothing else."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for package in (np, llvmlite, oarlock):
        home = Path(package.__file__).parent
        for part in (home, *home.parent.glob(f"{home.name}.libs")):
            (packages / part.name).symlink_to(part)
    return folder / "bin" / "python"


def test_it_runs_without_the_compiler(artifact, tmp_path):
    np.save(tmp_path / "x.npy", x := normal(30, 40))
    script = f"""
        import importlib.util, numpy, oarlock.cli
        absent = "mlir", "gast", "safetensors", "platformdirs", "cloudpickle", "oarlock_transforms"
        assert not any(map(importlib.util.find_spec, absent))
        numpy.save("y.npy", oarlock.jit.load_exported({str(artifact)!r})(numpy.load("x.npy"))[0])
        assert oarlock.cli.execute(["run", {str(artifact)!r}, "x.npy", "-o", "z"]) == 0
    """
    python = bare_python(tmp_path / "environment")
    assert run(script, tmp_path, python=python, OARLOCK_CACHE_DIR="", PYTHONPATH="") == "rows: 30\nrows: 30"
    for name in ("y.npy", "z.0.npy"):
        np.testing.assert_allclose(np.load(tmp_path / name), network(x)[0], atol=1e-12)
    assert names_in(artifact.parent) == ["network.oarx"]


def test_parameters_of_any_dtype_and_shape(tmp_path):
    parts = np.array(True), np.zeros((0, 2), "f2"), np.arange(6).astype("c16").reshape(2, 3).T

    def doubled():
        return [part + part for part in parts]

    check(doubled, (), compiled=jit.load_exported(jit.export(doubled, tmp_path / "f", [])))


def test_lapack_is_asked_for_at_load(tmp_path, monkeypatch):
    path = jit.export(lambda a: np.linalg.cholesky(a), tmp_path / "f", [InputSpec([2, 2])])
    monkeypatch.setitem(sys.modules, "scipy_openblas64", None)
    with pytest.raises(LoadError, match="needs the package scipy-openblas64"):
        jit.load_exported(path)


def test_strided_and_read_only_arguments(artifact):
    calls = (normal(3, 40),), lambda: (normal(40, 7).T,), lambda: (np.broadcast_to(1.0, (2, 40)),)
    check(network, *calls, compiled=jit.load_exported(artifact))


def test_written_arguments_may_overlap_but_must_be_writable(tmp_path):
    loaded = jit.load_exported(jit.export(shift, tmp_path / "f", [InputSpec([None], "float64")] * 2))
    calls = (
        (np.zeros(3), np.ones(3)),
        lambda: ((x := np.zeros(6))[1:], x[:-1]),
        lambda: (np.zeros(6)[::2],) * 2,
    )
    check(shift, *calls, compiled=loaded)
    with pytest.raises(ValueError, match="`target` must be writable"):
        loaded(np.broadcast_to(0.0, 3), np.ones(3))


@on_x86
def test_a_named_target_needs_its_features(tmp_path, monkeypatch):
    path, features = jit.export(network, tmp_path / "f", ROWS, target="avx2"), llvm.get_host_cpu_features()
    if features["avx2"]:
        check(network, (normal(9, 40),), compiled=jit.load_exported(path))
    monkeypatch.setattr(llvm, "get_host_cpu_features", lambda: {**features, "fma": False, "bmi2": False})
    with pytest.raises(LoadError, match=r"target `avx2`, and this processor lacks .*bmi2, .*fma"):
        jit.load_exported(path)


@on_x86
def test_another_architecture_is_refused(tmp_path):
    with pytest.raises(LoadError, match="exported for aarch64 linux, but this is x86_64"):
        jit.load_exported(jit.export(lambda x: x + 1, tmp_path / "f", ROWS, target="neon"))


def test_another_release_is_refused(artifact, tmp_path):
    manifest = json.loads(zipfile.Path(artifact, "manifest.json").read_text())
    with zipfile.ZipFile(tmp_path / "f.oarx", "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest | {"runtime": "0" * 64}))
    with pytest.raises(LoadError, match="another release"):
        jit.load_exported(tmp_path / "f")


def test_damage_is_noticed(artifact, tmp_path):
    whole = artifact.read_bytes()
    changed = [whole.replace(part, bytes(len(part)), 1) for part in (b"\x7fELF", WEIGHTS[-1].tobytes())]
    for contents in (b"", whole[:-30], *(x for x in changed if x != whole)):
        (tmp_path / "f.oarx").write_bytes(contents)
        with pytest.raises(LoadError, match="damaged"):
            jit.load_exported(tmp_path / "f")


def test_load_and_save_refuse_it(artifact, tmp_path):
    for path in (artifact, artifact.with_suffix("")):
        with pytest.raises(LoadError, match=re.escape("use `oarlock.jit.load_exported`")):
            jit.load(path)
    (tmp_path / "f.mlirbc").write_bytes(artifact.read_bytes())
    with pytest.raises(LoadError, match="exported program"):
        jit.load(tmp_path / "f")
    with pytest.raises(TypeError, match="only machine code"):
        jit.save(jit.load_exported(artifact), tmp_path / "g")


def test_an_unknown_target(tmp_path):
    with pytest.raises(ValueError, match=r"`target` must be one of host, .* but it is 'z80'"):
        jit.export(network, tmp_path / "f", ROWS, target="z80")
