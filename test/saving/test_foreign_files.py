"""A save or an export replaces only what it can prove to be its own."""

import os

import numpy as np
import pytest
from safetensors.numpy import save_file

from oarlock import jit
from processes import names_in

X = np.ones(3)


def save(path, weight=None):
    weights = np.full(3, weight)
    jit.save((lambda x: x + 1) if weight is None else (lambda x: x * weights), path, [X])


def of_another_program(path):
    save(path.parent / "other" / "g", 9.0)
    os.replace(path.parent / "other" / "g.safetensors", path)


FOREIGN = {
    "a checkpoint": lambda path: save_file({"trained": X}, path),
    "retrained, with our metadata": lambda path: save_file({"weights": 9 * X}, path, {"producer": "oarlock"}),
    "of another program": of_another_program,
    "a pointer": lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"),
    "empty": lambda path: path.touch(),
    "a dangling link": lambda path: path.symlink_to("not-mounted"),
}


def state_of(path):
    return os.readlink(path) if path.is_symlink() else path.read_bytes()


@pytest.mark.parametrize("kind", FOREIGN)
@pytest.mark.parametrize("saved_before", [[], [None], [2.0]])
def test_foreign_weights_outlive_every_save(tmp_path, kind, saved_before):
    for weight in saved_before:
        save(tmp_path / "f", weight)
    (path := tmp_path / "f.safetensors").unlink(missing_ok=True)
    FOREIGN[kind](path)
    before = state_of(path)
    for _ in range(2):
        names = names_in(tmp_path)
        with pytest.raises(FileExistsError, match="weights that Oarlock did not write"):
            save(tmp_path / "f", 3.0)
        assert names_in(tmp_path) == names
        save(tmp_path / "f")
        assert state_of(path) == before
    np.testing.assert_array_equal(jit.load(tmp_path / "f")(X), X + 1)


def test_weights_without_their_program_are_replaced_only_by_the_same(tmp_path):
    save(tmp_path / "f", 2.0)
    (tmp_path / "f.mlirbc").unlink()
    with pytest.raises(FileExistsError):
        save(tmp_path / "f", 3.0)
    save(tmp_path / "f", 2.0)
    assert names_in(tmp_path) == ["f.mlirbc", "f.safetensors"]
    np.testing.assert_array_equal(jit.load(tmp_path / "f")(X), 2 * X)


@pytest.mark.parametrize(("write", "name"), [(jit.save, "f.mlirbc"), (jit.export, "f.oarx")])
def test_a_foreign_program_is_kept_and_an_empty_file_is_not(tmp_path, write, name):
    (path := tmp_path / name).write_bytes(contents := b"ML\xefR from another compiler")
    with pytest.raises(FileExistsError, match="did not write"):
        write(lambda x: x + 1, path, [X])
    assert path.read_bytes() == contents
    path.write_bytes(b"")
    write(lambda x: x + 1, path, [X])
    assert path.stat().st_size > 0
