"""PaddlePaddle's functions mean what the NumPy beside them means: eagerly and compiled, on tensors and arrays."""

import numpy as np
import pytest
import scipy.special

import oarlock as o
from oarlock.jit import to_static
from oracle import assert_same, check, normal

X = normal(2, 3, 4, dtype=np.float32)
ORDER = np.array([2, 0])


def arithmetic(x):
    return [
        (o.add_n([x, x * 2, x]), x * 4),
        (o.add_n(x), x),
        (o.scale(x, 2.0, 1.0), x * 2 + 1),
        (o.scale(x, 2.0, 1.0, bias_after_scale=False), (x + 1) * 2),
        (o.less_than(x, 0), x < 0),
        (o.mod(x, 0.5), x % 0.5),
        (o.rsqrt(x * x), 1 / abs(x)),
        (o.clip(x, max=0.5), np.minimum(x, 0.5)),
        (o.clip(x, -0.5, 0.5), np.clip(x, -0.5, 0.5)),
        (o.where(x > 0, x, -x), abs(x)),
        (o.cast(x, "int32"), x.astype(np.int32)),
        (o.allclose(x, x + 1), (x > 100).any()),
        (o.matmul(x, x, transpose_y=True), x @ x.transpose(0, 2, 1)),
        (o.matmul(x[0, 0], x[0, 0], True, True), (x[0, 0] ** 2).sum()),
        (o.dot(x[0], x[1]), (x[0] * x[1]).sum(1)),
        (o.outer(x[0, 0], x[1, 0]), x[0, 0, :, None] * x[1, 0]),
        (o.einsum("bij->bji", x), x.transpose(0, 2, 1)),
    ]


def reductions(x):
    return [
        (o.sum(x, [0, 2], keepdim=True), x.sum((0, 2), keepdims=True)),
        (o.sum(x > 0, []), (x > 0).sum()),
        (o.prod(x, 1, True), x.prod(1, keepdims=True)),
        (o.mean(x, -1), x.sum(2) / 4),
        (o.max(x, 1, True), x.max(1, keepdims=True)),
        (o.min(x), x.min()),
        (o.all(x > -1, 0), (x > -1).all(0)),
        (o.any(x > 1, 0), (x > 1).any(0)),
        (o.var(x, 1), x.var(1) * 1.5),
        (o.std(x, 1, unbiased=False), x.std(1)),
        (o.argmax(x, 1, True, "int32"), x.argmax(1)[:, None].astype(np.int32)),
        (o.argmin(x), x.argmin()),
        (o.logsumexp(x + 200, 1), np.log(np.exp(x).sum(1)) + 200),
    ]


def orderings(x):
    return [
        (o.cumsum(x), np.cumsum(x.ravel())),
        (o.cumprod(x, 1), np.cumprod(x, 1)),
        (o.sort(x, 1, descending=True), -np.sort(-x, 1)),
        (o.argsort(np.sign(x), descending=True), np.argsort(-np.sign(x), kind="stable")),
        (o.topk(x, 2)[0], -np.sort(-x)[..., :2]),
        (o.topk(x, 1, axis=1, largest=False)[1], x.argmin(1)[:, None]),
    ]


def shapes(x):
    return [
        (o.reshape(x, [0, -1]), x.reshape(2, 12)),
        (o.transpose(x, [2, 0, 1]), x.transpose(2, 0, 1)),
        (o.t(x[0]), x[0].T),
        (o.flatten(x, 0, 1), x.reshape(6, 4)),
        (o.squeeze(x[:1], [0, 1]), x[0]),
        (o.unsqueeze(x, [0, -1]), x[None, ..., None]),
        (o.expand(x[:, :1], [5, -1, 3, -1]), np.broadcast_to(x[:, :1], (5, 2, 3, 4))),
        (o.expand_as(x[0], x), np.stack([x[0], x[0]])),
        (o.tile(x, [2, 1]), np.concatenate([x, x], 1)),
        (o.flip(x, [0, 2]), x[::-1, :, ::-1]),
        (o.roll(x, 1, 1), np.concatenate([x[:, 2:], x[:, :2]], 1)),
        (o.tril(x) + o.triu(x, 1), x),
        (o.full_like(x, 2) - o.ones_like(x) + o.zeros_like(x), x * 0 + 1),
    ]


def selections(x):
    return [
        (o.concat([x[:, :1], x[:, 1:]], axis=-2), x),
        (o.stack(o.unbind(x, 1), 1), x),
        (o.slice(x, [-1, 0], [1, 0], [-1, 1000]), x[:, :, 1:-1]),
        (o.strided_slice(x, [2], [3], [0], [-2]), x[:, :, 3:0:-2]),
        (o.split(x, [1, -1, 1], 2)[1], x[:, :, 1:3]),
        (o.chunk(x, 2, -1)[1], x[:, :, 2:]),
        (o.gather(x, ORDER, 1), x[:, ORDER]),
        (o.masked_select(x, x[0] > 0), x[:, x[0] > 0].ravel()),
        (o.masked_fill(x, x > 0, 0), np.minimum(x, 0)),
        (o.nonzero(x > 0)[:, 2], np.nonzero(x > 0)[2]),
    ]


@pytest.mark.parametrize("pairs", [arithmetic, reductions, orderings, shapes, selections])
def test_functions_mean_what_numpy_means(pairs):
    on_arrays = pairs(X)
    for position, (got, want) in enumerate(on_arrays):
        assert not isinstance(got, o.Tensor)
        assert_same(np.asarray(got), np.asarray(want), f"pair {position}")
    wanted = [o.Tensor(got) for got, _ in on_arrays]

    def results(x):
        return [got for got, _ in pairs(x)]

    assert_same(results(o.to_tensor(X)), wanted)
    assert_same(to_static(results)(o.to_tensor(X)), wanted)


def test_creation_gives_float32_tensors():
    def create(n):
        return (
            (o.zeros([n]), o.ones([n], "int8"), o.full([n], 2), o.eye(n), o.linspace(0, 1, n)),
            (
                o.arange(n),
                o.arange(1, n, 0.5),
                o.to_tensor([n, 0.5]),
                o.to_tensor(n),
                o.to_tensor(np.ones(n)),
            ),
        )

    f = np.float32
    want = (
        (f([0, 0]), np.int8([1, 1]), f([2, 2]), f([[1, 0], [0, 1]]), f([0, 1])),
        (np.arange(2), f([1, 1.5]), f([2, 0.5]), np.array(2), np.ones(2)),
    )
    assert_same(create(2), tuple(tuple(map(o.Tensor, row)) for row in want))
    check(create, (2,), (3,))


def test_special_functions_and_rounding():
    assert_same(o.erf(X), scipy.special.erf(X))
    assert_same(o.sigmoid(o.to_tensor(X)).numpy(), scipy.special.expit(X))
    halves = np.float32([-2.5, -0.5, 0.49999997, 0.5, 1.5, 2.5])
    assert o.round(halves).tolist() == [-3, -1, 0, 1, 2, 3]
    assert o.logsumexp(np.float32([np.inf, 0])) == np.inf


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: o.split(x, 3, 2),
        lambda x: o.split(x, [3, 3, -1], 2),
        lambda x: o.slice(x, [0, 1], [0], [1]),
        lambda x: o.slice(x, [3], [0], [1]),
        lambda x: o.flatten(x, 2, 1),
        lambda x: o.topk(x, 5),
        lambda x: o.add_n([]),
        lambda x: o.t(x),
    ],
)
def test_bad_arguments_raise_eagerly_and_compiled(mistake):
    for run in (mistake, to_static(mistake)):
        with pytest.raises(ValueError):
            run(X)


@pytest.mark.parametrize(
    ("function", "op"),
    [
        (lambda x: o.add(x, x), "add"),
        (lambda x: o.matmul(x, x), "matmul"),
        (lambda x: o.concat([x, x], axis=-1), "concat"),
        (lambda x: o.slice(x, [1], [0], [2]), "slice"),
        (lambda x: o.transpose(x, [1, 0]), "transpose"),
    ],
)
def test_a_simple_function_is_one_op(function, op):
    counts = to_static(function).program(normal(3, 3)).op_counts()
    assert {name: count for name, count in counts.items() if name != "new"} == {op: 1}


def test_a_seed_repeats_the_draws():
    def draws():
        o.seed(7)
        return [o.rand([999]), o.randn([999]), o.uniform([999], min=2, max=3), o.randint(5, shape=[999])]

    unit, gaussian, shifted, whole = draws()
    assert_same(draws(), [unit, gaussian, shifted, whole])
    assert (unit.dtype, gaussian.dtype, shifted.dtype, whole.dtype) == ("float32",) * 3 + ("int64",)
    assert 0 <= unit.min() < 0.1 < 0.9 < unit.max() < 1 and 2 <= shifted.min() < shifted.max() <= 3
    assert 0.9 < gaussian.std() < 1.1 and set(whole.tolist()) == set(range(5))
    assert sorted(o.randperm(9).tolist()) == list(range(9))
    assert o.rand([99999], "float16").max() < 1
    assert o.rand([]).shape == o.randn([]).shape == o.normal().shape == o.randint(3, shape=[]).shape == ()


def every_draw(seed, weights):
    o.seed(seed)
    return [
        *(
            o.rand([2, 3]),
            o.rand([], "float16"),
            o.randn([4]),
            o.uniform([2], "float64"),
            o.standard_normal([1]),
        ),
        *(
            o.normal(weights, 2.0),
            o.normal(shape=[2]),
            o.randint(3),
            o.randint(-2, 9, [5], "int32"),
            o.randperm(6),
        ),
        *(o.rand_like(weights), o.randn_like(weights), o.randint_like(weights, 7), o.bernoulli(weights / 4)),
        *(o.poisson(weights), o.multinomial(weights, 2), o.multinomial(weights[0], 50, replacement=True)),
    ]


def test_compiled_draws_are_the_eager_ones():
    weights = o.to_tensor([[1.0, 0.0, 3.0], [2.0, 2.0, 0.5]])
    got, after_compiled = to_static(every_draw)(5, weights), o.rand([3])
    assert_same([got, after_compiled], [every_draw(5, weights), o.rand([3])])
    assert sorted(got[-2][0].tolist()) == sorted(set(got[-1].tolist())) == [0, 2]
