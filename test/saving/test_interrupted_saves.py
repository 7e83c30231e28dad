"""Whatever happens to a save, the path holds the old program or the new one."""

import errno
import itertools
import os
import resource
import signal
import sys

import numpy as np
import pytest

from oarlock import jit
from oarlock.static import InputSpec
from processes import names_in

FILE_EVENTS = ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.chmod", "fcntl.flock")
X = np.ones(2)


def version(number, has_parameters=True):
    """Its result shows which program ran, and with whose parameters."""
    weights = np.full(4096, float(number))
    function = (lambda x: x * weights[:2] * number) if has_parameters else (lambda x: x * number * number)
    compiled = jit.to_static(function, [InputSpec([2], "float64")])
    compiled(X)
    return compiled


def number_at(path):
    return float(np.sqrt(jit.load(path)(X)[0]))


def in_child(work):
    if (child := os.fork()) == 0:
        try:
            work()
            os._exit(0)
        except OSError as error:
            os._exit(error.errno)
        finally:
            os._exit(255)
    return child


def exit_code(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def run_out_of_space():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def save_until(function, path, operation, interrupt):
    """Save in a child that is interrupted at a file operation. Returns whether it got that far."""
    reached, reach = os.pipe()

    def work():
        counter = itertools.count()

        def watch(event, arguments):
            if event in FILE_EVENTS and next(counter) == operation:
                os.write(reach, b"!")
                interrupt()

        sys.addaudithook(watch)
        jit.save(function, path)

    assert exit_code(in_child(work)) in (0, -signal.SIGKILL, errno.ENOSPC)
    os.close(reach)
    with open(reached, "rb") as pipe:
        return bool(pipe.read())


@pytest.mark.parametrize(
    ("old_has", "new_has", "interrupt"),
    [(True, True, die), (True, False, die), (False, True, die), (True, True, run_out_of_space)],
)
def test_a_save_stopped_at_each_file_operation(tmp_path, old_has, new_has, interrupt):
    old, new, path, seen = version(2, old_has), version(3, new_has), tmp_path / "f", []
    jit.save(new, path)
    for operation in itertools.count():
        jit.save(old, path)
        assert names_in(tmp_path) == ["f.mlirbc", "f.safetensors"][: 1 + old_has]
        was_stopped = save_until(new, path, operation, interrupt)
        seen.append(number_at(path))
        if not was_stopped:
            break
    assert {*seen} == {2, 3} and len(seen) > 10
    assert names_in(tmp_path) == ["f.mlirbc", "f.safetensors"][: 1 + new_has]


def test_a_second_killed_save_spares_the_staged_parameters_of_the_first(tmp_path):
    first, second, third, path = version(2), version(3), version(4), tmp_path / "f"
    jit.save(first, path)
    operation = 0
    while number_at(path) == 2:
        save_until(second, path, operation := operation + 1, die)
    assert any(name.endswith(".staged") for name in names_in(tmp_path))
    operation = 0
    while number_at(path) == 3:
        save_until(third, path, operation := operation + 1, die)
    assert number_at(path) == 4


@pytest.mark.parametrize("has_parameters", [True, False])
def test_a_write_that_fails_halfway(tmp_path, has_parameters):
    jit.save(version(2), tmp_path / "f")
    new = version(3, has_parameters)

    def work():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))
        jit.save(new, tmp_path / "f")

    assert exit_code(in_child(work)) == errno.EFBIG
    assert number_at(tmp_path / "f") == 2
    assert names_in(tmp_path) == ["f.mlirbc", "f.safetensors"]


def test_saving_over_a_loaded_program_leaves_it_alone(tmp_path):
    jit.save(version(2), tmp_path / "f")
    loaded = jit.load(tmp_path / "f")
    jit.save(version(3), tmp_path / "f")
    jit.save(version(4, has_parameters=False), tmp_path / "f")
    assert names_in(tmp_path) == ["f.mlirbc"]
    assert loaded(X)[0] == 4


def test_loading_while_other_processes_save(tmp_path):
    versions, path = [version(2), version(3), version(4, has_parameters=False)], tmp_path / "f"
    jit.save(versions[0], path)
    savers = [in_child(lambda: [jit.save(x, path) for x in versions * 8]) for _ in range(2)]
    seen = {number_at(path) for _ in range(100)}
    assert [exit_code(saver) for saver in savers] == [0, 0]
    assert seen <= {2, 3, 4}
    assert names_in(tmp_path) == ["f.mlirbc"]
