"""A tensor behaves alike eagerly, compiled and loaded."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import oarlock as o
from oarlock.jit import to_static
from oarlock.nn import functional as F
from oarlock.static import InputSpec
from oracle import assert_same, check, normal

SPECIAL = [0.0, -0.0, 1.0, -1.0, 1e-40, 100.0, -100.0, np.inf, -np.inf, np.nan]


def tensor(*shape, dtype=np.float32):
    return o.to_tensor(normal(*shape, dtype=dtype))


def bits(x):
    """A NaN's sign and payload mean nothing."""
    array = np.asarray(x)
    return array.dtype, array.shape, np.where(array != array, np.nan, array).tobytes()


def transcendental(x, y):
    return o.tanh(x), np.exp(x), x.log(), o.sin(x), o.erf(x), o.atan2(x, y), x**y, 2.5**x


def powers(x, y):
    return x**2, x**3, x**0.5, x**-1, x**1.7


def exact(x, y):
    return (
        x + y,
        x * y,
        x / y,
        x / 3,
        x % y,
        x // y,
        x.sqrt(),
        o.rsqrt(x),
        o.round(x),
        o.maximum(x, y),
        F.relu(x),
    )


def activations(x, y):
    return (
        o.scale(x, 1.7, 0.3),
        F.sigmoid(x),
        F.gelu(x),
        F.gelu(x, True),
        F.silu(x),
        F.elu(x, 0.3),
        F.softplus(x),
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("function", "dtype"),
    [(f, "float32") for f in (transcendental, powers, exact, activations)] + [(powers, "float64")],
)
def test_elementwise_bits_agree_eagerly_compiled_and_loaded(function, dtype, tmp_path):
    x = o.to_tensor(np.concatenate([SPECIAL * 10, normal(1000) * 3]).reshape(-1, 11), dtype)
    y = o.to_tensor(np.concatenate([np.repeat(SPECIAL, 10), normal(1000, seed=1)]).reshape(-1, 11), dtype)
    o.jit.save(function, tmp_path / "f", input_spec=[InputSpec([None, 11], dtype)] * 2)
    for run in (to_static(function), o.jit.load(tmp_path / "f")):
        for position, (got, want) in enumerate(zip(run(x, y), function(x, y), strict=True)):
            assert isinstance(got, o.Tensor) and isinstance(want, o.Tensor)
            assert bits(got) == bits(want), position


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_powers_of_rank_0_agree_eagerly_and_compiled(dtype):
    def scalar_powers(x):
        return x**1.7, x**2.5, 2.0**x, x**x

    compiled = to_static(scalar_powers)
    for number in abs(normal(300)):
        x = o.to_tensor(np.asarray(number, dtype))
        assert [*map(bits, compiled(x))] == [*map(bits, scalar_powers(x))]


def test_eager_kernels_take_any_shape_strides_and_output():
    x = tensor(4, 6)
    want = np.tanh(x).numpy()
    for index in (np.s_[::-1, ::2], np.s_[1, 2], np.s_[:0], np.s_[None]):
        assert bits(np.tanh(x[index])) == bits(want[index])
    assert bits(np.tanh(x.T)) == bits(want.T)
    assert_same(o.atan2(x[:, :1], x[0]).numpy(), np.arctan2(x.numpy()[:, :1], x.numpy()[0]))
    assert_same(o.exp(o.arange(3)).numpy(), np.exp(np.arange(3)))
    out = o.zeros([4, 6])
    assert np.tanh(x, out=out, where=x > 0) is out
    assert bits(out) == bits(np.where(want > 0, want, 0))
    with pytest.raises(TypeError):
        np.tanh(x, out=o.zeros([4, 6], "int32"))


def updates(x):
    row, alias = x[0], x
    x += 1
    row *= 2
    x[1, ::2] = x[2, 0]
    x.numpy()[2] = 5
    x.flatten()[0] = 9
    x.clone()[0] = 9
    x[2].set_value(x[0])
    return alias, row, x[x > 2]


def rank_0(x):
    total, element = x.sum(), x[0, 0]
    alias = total
    total += 1
    element[...] = 7
    return total, alias, element, x[x[:, 0].argmax()], float(total), total.item(), bool(total > 0)


def iteration(x):
    total = 0
    for row in x:
        total = total + row
    first, *_ = x
    return total, first, [float(item) for item in first], len(x), 0.25 in x, x.tolist()


def members(x):
    return (
        (x.shape, x.ndim, x.dim(), x.size, x.dtype, x.T, x.numpy(), isinstance(x, o.Tensor)),
        (x.mean(1, keepdim=True), x.sum([0, 1]), x.max(axis=0, keepdims=True), x.std(), x.argmax(1)),
        (x.unsqueeze(0).flatten(1), x.reshape([4, 3]), x.transpose([1, 0]), x.astype("float64")),
        (x.abs(), x.matmul(x, transpose_y=True), x.split(2, 1), x.cast("int8"), x.clip(min=0)),
    )


@pytest.mark.parametrize("function", [updates, rank_0, iteration, members])
def test_compiled_code_treats_a_tensor_as_eager_code_does(function):
    check(function, (tensor(3, 4),))


def test_tensor_methods_work_on_inputs_that_a_spec_describes(tmp_path):
    def pooled(x):
        return (x * 2).unsqueeze(0).mean(1, keepdim=True).flatten(1), x.sum().abs()

    o.jit.save(pooled, tmp_path / "f", input_spec=[InputSpec([None, 4])])
    assert_same(o.jit.load(tmp_path / "f")(tensor(3, 4)), pooled(tensor(3, 4)))


def test_a_name_cannot_be_read_in_compiled_code():
    with pytest.raises(o.CompileError, match="`name`"):
        to_static(lambda x: x.name)(tensor(2))


def test_a_tensor_of_rank_0_cannot_be_iterated():
    with pytest.raises(TypeError):
        list(o.to_tensor(1))


def test_arrays_and_dlpack_share_memory_and_to_tensor_copies():
    x = tensor(3)
    for shared in (np.asarray(x), x.numpy(), np.from_dlpack(x), o.from_dlpack(x), o.from_dlpack(x.numpy())):
        assert np.shares_memory(shared, x)
    assert not np.shares_memory(o.to_tensor(x), x) and not np.shares_memory(np.array(x), x)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_has_the_name_and_its_own_elements(duplicate):
    x = o.to_tensor([1.0, 2.0], name="x", lod=[[0, 2]])
    other = duplicate(x)
    x += 1
    assert (other.name, other.lod, other.tolist()) == ("x", [[0, 2]], [1, 2])


def test_importing_and_exact_arithmetic_need_no_compiler():
    script = "import oarlock, sys; oarlock.nn.Linear(2, 2)(oarlock.ones([2]) * 2); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert {"mlir", "gast", "scipy", "oarlock.frontend"}.isdisjoint(modules.stdout.split())
