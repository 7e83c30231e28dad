"""Compiled and loaded functions on workers that lack their source."""

import importlib
import multiprocessing
import pickle
import sys
import threading

import dask.array
import numpy as np
import pytest
from distributed import Client, LocalCluster

import oarlock
from oarlock import jit
from oarlock.static import InputSpec
from oracle import assert_same, normal
from processes import run

SOURCE = """
import numpy as np
import oarlock

OFFSETS = np.arange(3.0)

def centred(x):
    return x - x.mean(axis=1, keepdims=True)

@oarlock.jit.to_static
def squash(x):
    return np.tanh(centred(x)) + OFFSETS

class Head(oarlock.nn.Layer):
    def __init__(self):
        super().__init__()
        self.dense = oarlock.nn.Linear(3, 2)

    def forward(self, x):
        return self.dense(x)
"""


@pytest.fixture
def private(tmp_path):
    """A module that no other process can import."""
    (tmp_path / "hidden").mkdir()
    (tmp_path / "hidden" / "private_model.py").write_text(SOURCE)
    sys.path.insert(0, str(tmp_path / "hidden"))
    module = importlib.import_module("private_model")
    sys.path.pop(0)
    yield module
    del sys.modules["private_model"]


@pytest.fixture(scope="module")
def pool():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield pool


def on_worker(pool, function, *args):
    return pool.apply_async(function, args).get(timeout=60)


def test_a_function_that_was_never_called_compiles_on_the_worker(pool, private, tmp_path):
    pickle.dumps(private.squash)  # Reads the source, which then goes.
    (tmp_path / "hidden" / "private_model.py").unlink()
    for x in (normal(2, 3), normal(5, 2, 3)):
        assert_same(on_worker(pool, private.squash, x), private.squash.__inlined__(x))


def test_passes_travel_with_the_function(pool):
    @oarlock.ir.RegisterPass(check=False)
    def tripling():
        return lambda a: a * 2, lambda a: a * 3

    assert on_worker(pool, jit.to_static(lambda x: x * 2, passes=[tripling]), np.ones(1)) == 3


def test_a_layer_whose_class_the_worker_lacks(pool, private):
    head, x = private.Head(), oarlock.rand([4, 3])
    assert_same(on_worker(pool, jit.to_static(head), x), head(x))


def test_loaded_and_exported_functions_and_programs(pool, private, tmp_path):
    program = private.squash.program(x := normal(2, 3))
    jit.save(program, tmp_path / "f")
    for function in (
        program,
        jit.load(tmp_path / "f"),
        jit.load_exported(jit.export(program, tmp_path / "f")),
    ):
        assert_same(on_worker(pool, function, x), private.squash.__inlined__(x))


def test_an_importable_function_stays_itself(private):
    assert pickle.loads(pickle.dumps(private.squash)) is private.squash


def test_weights_travel_once():
    weights = normal(100_000)
    compiled = jit.to_static(lambda x: x @ weights)
    compiled(weights + 1)
    assert weights.nbytes < len(pickle.dumps(compiled)) < 1.2 * weights.nbytes


def test_what_was_compiled_travels_when_the_function_cannot():
    settings = {"lock": threading.Lock(), "scale": 3}
    compiled = jit.to_static(lambda x: x * settings["scale"])
    with pytest.raises(pickle.PicklingError, match="lock"):
        pickle.dumps(compiled)
    compiled(1)
    assert pickle.loads(pickle.dumps(compiled))(2) == 6


def test_a_worker_without_the_imports_runs_the_input_spec(tmp_path):
    def scaled(x):
        return x * len(dask.__name__)

    for name, spec in (("with", [InputSpec([None], "float64")]), ("without", None)):
        (tmp_path / name).write_bytes(pickle.dumps(jit.to_static(scaled, spec)))
    script = """
        import pickle, sys, numpy
        sys.modules["dask"] = None
        print(pickle.load(open("with", "rb"))(numpy.ones(2)))
        try:
            pickle.load(open("without", "rb"))
        except pickle.UnpicklingError as error:
            print(error)
    """
    result, error = run(script, tmp_path).splitlines()
    assert result == "[4. 4.]"
    assert "dask" in error and "input_spec" in error


def test_map_blocks_on_a_cluster_of_processes(private, tmp_path):
    x = normal(23, 3)
    jit.save(private.squash, tmp_path / "f", [InputSpec([None, 3], "float64")])
    blocks = dask.array.from_array(x, chunks=(5, 3))
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "local_directory": tmp_path}
    with (
        LocalCluster(
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            **options,
        ) as cluster,
        Client(cluster) as client,
    ):
        assert {*client.run(lambda dask_worker: dask_worker.http_server.address).values()} == {"127.0.0.1"}
        assert [*client.run(importlib.util.find_spec, "private_model").values()] == [None, None]
        for function in (private.squash, jit.load(tmp_path / "f")):
            assert_same(blocks.map_blocks(function, meta=x[:0]).compute(), private.squash.__inlined__(x))
