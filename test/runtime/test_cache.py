import errno
import os
import shutil

import llvmlite.binding as llvm
import pytest

from oarlock import jit
from oarlock.runtime.linking import cache
from oarlock.static import InputSpec
from processes import names_in, output_of, run, start

CALL = """
    import sys, numpy, oarlock
    print(oarlock.jit.load("f")(numpy.ones(3)), any(name.startswith(("mlir", "gast")) for name in sys.modules))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def is_hit(key=b"key", code=b"code"):
    built = []
    assert cache.cached(key, lambda: built.append(1) or (code, {"a": 1})) == (code, {"a": 1})
    return not built


def test_processes_fill_the_cache_together_and_the_next_imports_no_compiler(tmp_path):
    jit.save(lambda x: x.sum() * 2, tmp_path / "f", [InputSpec([None], "float64")])
    racers = [start(CALL, tmp_path, OARLOCK_CACHE_DIR=tmp_path / "cache") for _ in range(3)]
    assert [output_of(racer).split()[0] for racer in racers] == ["6.0"] * 3
    assert run(CALL, tmp_path, OARLOCK_CACHE_DIR=tmp_path / "cache") == "6.0 False"


def test_the_folder_and_its_entries_are_private(folder):
    assert [is_hit(), is_hit()] == [False, True]
    assert [path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())] == [0, 0]


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-1], lambda x: x[:-1] + b"!"])
def test_a_damaged_entry_is_built_again(folder, damage):
    is_hit()
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [is_hit(), is_hit()] == [False, True]


def test_an_entry_under_another_name_is_not_used(folder):
    is_hit(b"first", b"first code")
    (first,) = folder.iterdir()
    is_hit(b"second")
    (second,) = {*folder.iterdir()} - {first}
    shutil.copy(first, second)
    assert not is_hit(b"second")


def test_a_read_only_folder_serves_what_it_has(folder, monkeypatch):
    def refuse(*args, **kwargs):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    is_hit()
    for name in ("open", "utime", "mkdir", "replace", "unlink"):  # Permissions alone would not stop root.
        monkeypatch.setattr(os, name, refuse)
    assert [is_hit(), is_hit(b"new"), is_hit(b"new")] == [True, False, False]


def test_a_folder_that_cannot_be_made(folder):
    folder.write_text("a file")
    assert [is_hit(), is_hit()] == [False, False]


def test_a_folder_that_others_can_write_to_is_not_used(folder):
    is_hit()
    folder.chmod(0o777)
    assert [is_hit(), is_hit(b"new")] == [False, False]
    assert len(names_in(folder)) == 1


@pytest.mark.parametrize(
    ("name", "other"), [("get_host_cpu_name", lambda: "other"), ("get_host_cpu_features", llvm.FeatureMap)]
)
def test_another_processor_has_entries_of_its_own(folder, monkeypatch, name, other):
    is_hit()
    with monkeypatch.context() as patch:
        patch.setattr(llvm, name, other)
        patch.setattr(cache, "_compiler_digest", cache._compiler_digest.__wrapped__)
        assert [is_hit(code=b"theirs"), is_hit(code=b"theirs")] == [False, True]
    assert is_hit()


def test_a_change_to_the_source_changes_its_digest(tmp_path, monkeypatch):
    (source := tmp_path / "some_compiler" / "inner" / "part.py").parent.mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path)
    digests = {
        source.write_text(text) and cache.source_digest("some_compiler") for text in ("a = 1", "a = 2")
    }
    assert len(digests) == 2


def test_the_least_recently_used_entries_go_first(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 10_000)
    for number in range(30):
        is_hit(b"%d" % number, bytes(1000))
        for path in folder.iterdir():
            os.utime(path, (0, path.stat().st_mtime - 1))
        assert is_hit(b"0", bytes(1000))
    assert 5_000 < sum(path.stat().st_size for path in folder.iterdir()) <= 10_000
    assert [is_hit(b"29", bytes(1000)), is_hit(b"1", bytes(1000))] == [True, False]
