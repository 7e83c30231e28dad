"""What `to_static` takes, and how its result behaves as an object."""

import copy
import functools
import pickle

import numpy as np
import pytest

import oarlock
from oarlock.jit import to_static
from oracle import check
from processes import run

SCALE = 2.0


class Scaler:
    offset = 1.0

    def __init__(self):
        self.factor = 2.0
        self.scaled = to_static(self.scaled)

    def scaled(self, x):
        return x * self.factor

    @to_static
    @staticmethod
    def negated(x):
        return -x

    @to_static(passes=[])
    @classmethod
    def shifted(cls, x):
        return x + cls.offset


def test_it_may_stand_above_staticmethod_and_classmethod():
    assert [(owner.negated(3), owner.shifted(3)) for owner in (Scaler, Scaler())] == [(-3, 4.0)] * 2


@pytest.mark.parametrize("function", [np.sin, np.sum, max, functools.partial(np.add, 1)])
def test_it_takes_built_in_functions(function):
    check(function, (np.arange(3.0),))


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy])
def test_a_copy_still_reads_the_globals(copied, monkeypatch):
    twin = copied(to_static(lambda x: x * SCALE))
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert twin(1) == 3


def test_a_deep_copy_of_an_object_reads_its_own_attributes():
    twin = copy.deepcopy(original := Scaler())
    twin.factor = 5.0
    assert (original.scaled(1), twin.scaled(1)) == (2, 5)


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy])
def test_a_copy_of_a_program_is_rewritten_apart(copied):
    twin = copied(program := to_static(lambda x: x.T.T + 1).program(np.eye(2)))
    assert oarlock.ir.get_pass("merge_transposes").apply(twin) == 1
    assert ["transpose" in x.op_counts() for x in (program, twin)] == [True, False]


@pytest.mark.parametrize(
    "kind", [oarlock.CompileError, oarlock.LoadError, oarlock.DeviceError, oarlock.ir.RewriteError]
)
def test_errors_can_come_back_from_a_worker(kind):
    assert repr(pickle.loads(pickle.dumps(kind("why")))) == repr(kind("why"))


def test_a_free_threaded_build_is_refused_at_import(tmp_path):
    script = """
        import sysconfig
        sysconfig.get_config_vars()["Py_GIL_DISABLED"] = 1
        try:
            import oarlock
        except ImportError as error:
            print(error)
    """
    assert "free-threaded" in run(script, tmp_path)
