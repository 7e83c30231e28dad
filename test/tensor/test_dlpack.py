"""Tensors on their way to and from other libraries, of which none is needed here."""

import numpy as np
import pytest

import oarlock as o
from oarlock.cuda import dlpack
from oarlock.jit import to_static
from oracle import normal


class Unversioned:
    """A producer like JAX's arrays. It takes `max_version`, and gives the old kind of capsule all the same."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__()


class Old(Unversioned):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def increment(x):
    x += 1


@pytest.mark.parametrize("producer", [Unversioned, Old, lambda x: np.broadcast_to(x, x.shape)])
@pytest.mark.parametrize("write", [increment, to_static(increment)])
def test_memory_is_read_only_unless_its_capsule_says_otherwise(producer, write):
    x = o.from_dlpack(producer(array := np.zeros(3)))
    with pytest.raises(ValueError, match="read-only"):
        write(x)
    assert np.shares_memory(x, array) and not array.any()
    write(o.from_dlpack(array))
    assert x.tolist() == [1, 1, 1]


def backwards(x, step):
    return [
        (o.sort(x, 0, descending=True), np.sort(x, 0)[::-1]),
        (o.argsort(x, descending=True), np.argsort(-x)),
        (o.topk(x, 2)[1], np.argsort(-x)[:, :2]),
        (o.flip(x, [0, 1]), x[::-1, ::-1]),
        (x.flip(0), x[::-1]),
        (o.strided_slice(x, [1], [3], [0], [-2]), x[:, 3:0:-2]),
        (o.strided_slice(x, [1], [3], [0], [step]), x[:, 3:0:-1]),
    ]


@pytest.mark.parametrize("function", [backwards, to_static(backwards)])
def test_tensor_functions_give_no_negative_strides(function):
    for got, want in function(o.to_tensor(normal(3, 4)), np.int64(-1)):
        assert got.tolist() == want.tolist() and min(got.numpy().strides) > 0
        assert np.shares_memory(np.from_dlpack(got), got)


def test_a_forward_slice_is_still_a_view():
    def forwards(x, step):
        return o.strided_slice(x, [0], [0], [4], [step])

    for function in (forwards, to_static(forwards)):
        assert np.shares_memory(function(x := o.ones([4]), np.int64(2)), x)


@pytest.mark.parametrize("index", [np.s_[::-1], np.s_[:, ::-2], np.s_[1:0:-1]])
def test_a_reversed_view_is_exported_as_a_copy(index):
    x = o.to_tensor(normal(3, 4))[index]
    for exported in (np.from_dlpack(x), np.from_dlpack(Old(x)), np.from_dlpack(x, copy=True)):
        assert exported.tolist() == x.tolist() and min(exported.strides) > 0
    for copy, is_writable in ((None, False), (True, True)):
        view, _ = dlpack._consume(x.__dlpack__(max_version=(1, 0), copy=copy))
        assert view.writable == is_writable
    with pytest.raises(BufferError, match="negative strides"):
        x.__dlpack__(copy=False)
    assert np.shares_memory(o.from_dlpack(x), x)
