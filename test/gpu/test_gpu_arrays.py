"""Arrays on their way to and from the GPU: NumPy's, tensors, and other libraries' through DLPack."""

import copy
import ctypes
import gc
import pickle
import re
from pathlib import Path

import gpu_cases
import numpy as np
import pytest

import oarlock
from oarlock.cuda import dlpack
from oarlock.cuda.arrays import DeviceArray
from oracle import assert_same, normal


def on_gpu(function):
    return oarlock.jit.to_static(function, device="cuda")


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class Managed(ctypes.Structure):
    NAME = b"dltensor"
    _fields_ = (("tensor", DLTensor), ("context", ctypes.c_void_p), ("deleter", Deleter))


class Versioned(ctypes.Structure):
    NAME = b"dltensor_versioned"
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", Deleter),
        ("flags", ctypes.c_uint64),
        ("tensor", DLTensor),
    )


new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class OldForeign:
    """A float64 vector of another library, whose own stream has yet to write it."""

    everyone = []  # A loan may outlive the test.

    def __init__(self, gpu, values, number=0):
        self.gpu, self.number, self.pending, self.loans = gpu, number, np.array(values, float), {}
        self.address, self.shape = gpu.memory.allocate(self.pending.nbytes), (ctypes.c_int64 * 1)(len(values))
        self.deleter = Deleter(self.loans.pop)
        self.everyone.append(self)

    @property
    def seen_now(self):
        """By a stream that waits for nothing."""
        return self.gpu.memory.bytes_at(self.address, 8 * self.shape[0]).view(float)

    def __dlpack_device__(self):
        return 2, self.number

    def __dlpack__(self, *, stream=None):
        return self.lend(Managed(), stream)

    def lend(self, managed, stream):
        if self.pending is not None:
            self.gpu.enqueue(stream, lambda values=self.pending: np.copyto(self.seen_now, values))
        managed.tensor = DLTensor(self.address - 8, (2, self.number), 1, 2, 64, 1, self.shape, None, 8)
        self.pending, managed.deleter, self.loans[ctypes.addressof(managed)] = None, self.deleter, managed
        return new_capsule(ctypes.addressof(managed), managed.NAME, None)


class Foreign(OldForeign):
    flags = 0

    def __dlpack__(self, *, stream=None, max_version=None):
        return self.lend(Versioned((1, 0), flags=self.flags), stream)


def opened(capsule):
    kind = Versioned if dlpack._capsule_name(capsule) == Versioned.NAME else Managed
    return kind.from_address(dlpack._capsule_pointer(capsule, kind.NAME)).tensor


def increment(x):
    x += 1
    return x, x[1:], x * 2


def test_another_librarys_array_enters_without_a_copy(gpu):
    x = Foreign(gpu, [1, 2, 3])
    same, view, doubled = on_gpu(increment)(x)
    assert x.seen_now.tolist() == [2, 3, 4]
    assert not gpu.calls["cuMemcpyHtoD_v2"] and not gpu.copies_out
    assert same is x and (view.tolist(), doubled.tolist()) == ([3, 4], [4, 6, 8])
    assert len(x.loans) == 1
    del view
    assert not x.loans


def test_an_unversioned_capsule_is_read_only(gpu):
    x = OldForeign(gpu, [1, 2, 3])
    assert on_gpu(lambda x: x * 2)(x).tolist() == [2, 4, 6] and not gpu.calls["cuMemcpyHtoD_v2"]
    for given in (x, oarlock.from_dlpack(x)):
        with pytest.raises(ValueError, match="read-only"):
            on_gpu(increment)(given)
    assert x.seen_now.tolist() == [1, 2, 3]


@pytest.mark.parametrize("max_version", [None, (1, 0)])
def test_no_capsule_has_negative_strides(gpu, max_version):
    x = oarlock.to_tensor([1.0, 2.0, 3.0], "float64", place="cuda")
    for backwards in (x[::-1], oarlock.flip(x, 0), oarlock.sort(x, descending=True)):
        described = opened(_capsule := backwards.__dlpack__(max_version=max_version))
        assert described.device[:] == [2, 0] and (not described.strides or described.strides[0] == 1)
        assert gpu.memory.bytes_at(described.data, 24).view(float).tolist() == [3, 2, 1]
    with pytest.raises(BufferError, match="negative strides"):
        x[::-1].__dlpack__(copy=False)


def test_what_cannot_be_taken_is_refused(gpu):
    read_only = Foreign(gpu, [1, 2])
    read_only.flags = 1
    with pytest.raises(ValueError, match="read-only"):
        on_gpu(increment)(read_only)
    with pytest.raises(oarlock.CompileError, match=r"`x` cannot be taken.*on GPU 1"):
        on_gpu(increment)(Foreign(gpu, [1, 2], number=1))
    for array in (Foreign(gpu, [1, 2]), oarlock.ones([2]).cuda()):
        with pytest.raises(TypeError, match=r'`x` is on the GPU.*device="cuda"'):
            oarlock.jit.to_static(increment)(array)


@pytest.mark.parametrize(
    ("max_version", "stream", "waits"), [(None, None, 0), ((1, 0), 1, 0), ((1, 2), 0x5000, 1)]
)
def test_an_array_leaves_without_a_copy(gpu, max_version, stream, waits):
    x = oarlock.from_dlpack(Foreign(gpu, range(6)))
    result = on_gpu(lambda x: (x * 2).reshape(2, 3)[:, ::2])(x)
    assert result.__dlpack_device__() == (2, 0) and not gpu.queue
    described = opened(capsule := result.__dlpack__(stream=stream, max_version=max_version))
    assert (described.device[:], described.shape[:2], described.strides[:2]) == ([2, 0], [2, 2], [3, 2])
    address = described.data + described.byte_offset
    del result
    assert gpu.memory.bytes_at(address, 48).view(float).tolist() == [0, 2, 4, 6, 8, 10]
    assert address in gpu.allocations
    del capsule
    assert address not in gpu.allocations and gpu.calls["cuCtxSynchronize"] == waits


def test_dlpacks_options(gpu):
    x = oarlock.to_tensor([1.0, 2.0], place=oarlock.CUDAPlace(0))
    with pytest.raises(ValueError, match="`stream` must be"):
        x.__dlpack__(stream=0)
    with pytest.raises(BufferError):
        x.__dlpack__(dl_device=(1, 0), copy=False)
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 2]
    shared, copied = x.__dlpack__(), x.__dlpack__(copy=True)
    assert opened(shared).data != opened(copied).data
    oarlock.from_dlpack(x)[0] = 5
    assert x.tolist() == [5, 2]


def test_results_keep_their_identity_on_the_host(gpu):
    def views(x):
        y = x * 2
        return x, x[1:], y, y, y[::-1]

    same, tail, y, again, backwards = on_gpu(views)(x := normal(5))
    assert same is x and again is y and y.flags.owndata
    tail[0] = backwards[0] = 7
    assert x[1] == y[-1] == 7


def test_arrays_of_one_shape_are_tested_for_overlap_on_every_call(gpu, monkeypatch):
    def add(target, source):
        target += source

    monkeypatch.setattr("oarlock.runtime.cuda.matching.MOST_ARRANGEMENTS", 2)
    compiled, host = on_gpu(add), np.arange(40.0)
    device = oarlock.to_tensor(host, place="cuda")._array

    def part(start, size):
        return DeviceArray(device.memory.moved(8 * start)._replace(shape=(size,)), device.owner)

    for size in (9, 10, 11, 9):
        for distance in (size, size - 1, 1, 0, 1 - size, -size):
            add(host[12 + distance :][:size], host[12:][:size])
            compiled(part(12 + distance, size), part(12, size))
    assert device.tolist() == host.tolist()
    with pytest.raises(ValueError, match="`source` is not aligned"):
        compiled(part(0, 9), DeviceArray(part(20, 9).memory.moved(4), device.owner))


def test_a_tensor_lives_on_the_gpu(gpu, capsys):
    x = oarlock.to_tensor(normal(3, 4), name="x", place="cuda")
    assert x.place == oarlock.CUDAPlace(0) and x.cuda() is x and x.cpu().place == oarlock.CPUPlace()
    assert "place: CUDAPlace(0)" in str(x) and (x.shape, x.dtype, len(x)) == ((3, 4), np.float64, 3)
    with pytest.raises(TypeError, match=r"on CUDAPlace\(0\)"):
        np.asarray(x)
    for duplicate in (copy.copy(x), pickle.loads(pickle.dumps(x))):
        assert str(duplicate) == str(x)

    def shown(x):
        print(x)
        return x

    assert on_gpu(shown)(x) is x and capsys.readouterr().out == f"{x}\n"


def test_eager_ops_run_on_the_gpu(gpu):
    def steps(x):
        x += 1
        x[0] = 3
        return [np.tanh(x.T), x.sum(axis=1), oarlock.nn.functional.relu(x), oarlock.erf(x)]

    x = oarlock.to_tensor(normal(3, 4))
    results = steps(x.cuda())
    assert not gpu.copies_out and {result.place for result in results} == {oarlock.CUDAPlace(0)}
    assert_same([result.cpu() for result in results], steps(x))


def test_a_layer_moves_to_the_gpu_and_its_saved_file_runs_on_either(gpu, tmp_path):
    nn, x = oarlock.nn, oarlock.to_tensor(gpu_cases.single(2, 3, 13, 11))
    model = nn.Sequential(
        nn.Conv2D(3, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2D(2), nn.Flatten(), nn.Linear(240, 5)
    )
    wanted, compiled = model(x), on_gpu(model.to("cuda"))
    assert_same(compiled(x.cuda()).cpu(), wanted)
    model.set_state_dict(model.state_dict())
    oarlock.jit.save(compiled, tmp_path / "model")
    assert_same(oarlock.jit.load(tmp_path / "model")(x), wanted)
    with pytest.raises(TypeError, match="is on the GPU"):
        oarlock.jit.load(tmp_path / "model")(x.cuda())
    loaded = pickle.loads(pickle.dumps(oarlock.jit.load(tmp_path / "model", device="cuda")))
    assert_same(loaded(x), wanted)
    gpu.calls.clear()
    assert_same(loaded(x), wanted)
    assert gpu.calls["cuMemcpyHtoD_v2"] == 1  # The weights went once.


def test_a_pickled_function_keeps_its_device(gpu):
    unpickled = pickle.loads(pickle.dumps(on_gpu(gpu_cases.scaled_sum)))
    assert unpickled(2.0, np.ones(3), np.ones(3)).tolist() == [3, 3, 3] and gpu.launches


def test_the_manuals_examples(gpu, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs" / "gpu.md").read_text()
    (script := tmp_path / "page.py").write_text("\n".join(re.findall(r"```py\n(.*?)```", page, re.S)))
    exec(compile(script.read_text(), script, "exec"), {"__name__": "page"})
    gc.collect()
    assert gpu.launches
