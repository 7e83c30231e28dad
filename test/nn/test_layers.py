import copy
import itertools
import pickle

import numpy as np
import pytest
import scipy.special
from safetensors.numpy import load_file

import oarlock as o
from oarlock import nn
from oarlock.jit import to_static
from oarlock.nn import functional as F
from oarlock.static import InputSpec
from oracle import assert_same, normal

IMAGES = normal(2, 4, 7, 8, dtype=np.float32)
ROWS = normal(5, 4, dtype=np.float32)


def assert_gives(layer, x, want):
    want = want.astype(np.float32)
    assert_same(layer(x), want)
    assert_same(layer(o.to_tensor(x)), o.Tensor(want))
    assert_same(to_static(layer)(x), want)


def randomised(layer):
    state = layer.state_dict()
    layer.set_state_dict({key: abs(normal(*state[key].shape, seed=k)) + 0.1 for k, key in enumerate(state)})
    return layer


def convolved(x, weight, stride, margins, dilation, groups):
    x = np.pad(x, ((0, 0), (0, 0), margins[:2], margins[2:]))
    filters, depth, *kernel = weight.shape
    sizes = [(x.shape[2 + k] - (kernel[k] - 1) * dilation[k] - 1) // stride[k] + 1 for k in (0, 1)]
    result = np.zeros((len(x), filters, *sizes))
    for f, row, column, c, i, j in itertools.product(*map(range, (filters, *sizes, depth, *kernel))):
        place = row * stride[0] + i * dilation[0], column * stride[1] + j * dilation[1]
        result[:, f, row, column] += x[:, f // (filters // groups) * depth + c, *place] * weight[f, c, i, j]
    return result


@pytest.mark.parametrize(
    ("kernel", "stride", "padding", "margins", "dilation", "groups"),
    [
        (3, (1, 1), 1, (1, 1, 1, 1), (1, 1), 1),
        (1, (2, 2), "valid", (0, 0, 0, 0), (1, 1), 1),
        ((2, 3), (2, 1), [0, 2], (0, 0, 2, 2), (1, 2), 2),
        (3, (1, 3), [1, 0, 2, 1], (1, 0, 2, 1), (2, 1), 4),
        (3, (2, 2), "SAME", (1, 1, 0, 1), (1, 1), 1),
    ],
)
def test_convolution(kernel, stride, padding, margins, dilation, groups):
    layer = randomised(nn.Conv2D(4, 8, kernel, stride, padding, dilation, groups))
    want = convolved(IMAGES, layer.weight.numpy(), stride, margins, dilation, groups)
    assert_gives(layer, IMAGES, want + layer.bias.numpy()[:, None, None])


def test_channels_last():
    def model(layout):
        parts = nn.Conv2D(4, 3, 3, data_format=layout), nn.BatchNorm2D(3, data_format=layout)
        return randomised(nn.Sequential(*parts, nn.MaxPool2D(2, data_format=layout)))

    assert_gives(model("NHWC"), IMAGES.transpose(0, 2, 3, 1), model("NCHW")(IMAGES).transpose(0, 2, 3, 1))


def pooled(reduce, rows, columns):
    cells = [[reduce(IMAGES[:, :, a:b, c:d], (2, 3)) for c, d in columns] for a, b in rows]
    return np.array(cells).transpose(2, 3, 0, 1)


PADDED = [(0, 2), (1, 4), (3, 6), (5, 7)], [(0, 2), (1, 4), (3, 6), (5, 8)]
ADAPTED = [(0, 3), (2, 5), (4, 7)], [(0, 4), (4, 8)]
HALVES = [(0, 2), (2, 4), (4, 6), (6, 8)]


@pytest.mark.parametrize(
    ("layer", "want"),
    [
        (nn.MaxPool2D(3, 2, 1), pooled(np.max, *PADDED)),
        (nn.MaxPool2D(2), pooled(np.max, HALVES[:3], HALVES)),
        (nn.MaxPool2D(2, ceil_mode=True), pooled(np.max, HALVES, HALVES)),
        (nn.AvgPool2D(3, 2, 1), pooled(np.mean, *PADDED)),
        (nn.AvgPool2D(3, 2, 1, exclusive=False), pooled(np.sum, *PADDED) / 9),
        (nn.AvgPool2D(2, ceil_mode=True), pooled(np.mean, HALVES, HALVES)),
        (nn.AdaptiveAvgPool2D(1), IMAGES.mean((2, 3), keepdims=True)),
        (nn.AdaptiveAvgPool2D([3, 2]), pooled(np.mean, *ADAPTED)),
        (nn.AdaptiveMaxPool2D([None, 1]), IMAGES.max(3, keepdims=True)),
    ],
)
def test_pooling(layer, want):
    assert_gives(layer, IMAGES, want)


def test_activations():
    x, expit = ROWS * 4, scipy.special.expit
    cases = {
        nn.ReLU6(): x.clip(0, 6),
        nn.LeakyReLU(0.2): np.maximum(x, 0.2 * x),
        nn.ELU(alpha=0.5): np.where(x > 0, x, 0.5 * np.expm1(x)),
        nn.GELU(): x * scipy.special.ndtr(x),
        nn.Silu(): x * expit(x),
        nn.Softplus(): np.logaddexp(0, x),
        nn.Hardsigmoid(): (x / 6 + 0.5).clip(0, 1),
        nn.Hardswish(): x * (x / 6 + 0.5).clip(0, 1),
        nn.Softmax(axis=0): scipy.special.softmax(x, 0),
        nn.LogSoftmax(): scipy.special.log_softmax(x, -1),
        nn.Dropout(0.25): x,
        nn.Dropout(0.25, mode="downscale_in_infer"): x * 0.75,
        F.normalize: x / np.linalg.norm(x, axis=1, keepdims=True),
    }
    layers = list(cases)
    assert_gives(lambda x: o.stack([layer(x) for layer in layers]), x, np.stack(list(cases.values())))


def test_normalisation():
    batch = randomised(nn.BatchNorm2D(4))
    weight, bias, mean, variance = (x.numpy()[:, None, None] for x in batch.state_dict().values())
    assert_gives(batch, IMAGES, (IMAGES - mean) / np.sqrt(variance + 1e-5) * weight + bias)
    layer = randomised(nn.LayerNorm([7, 8], epsilon=0.1))
    weight, bias = (x.numpy().reshape(7, 8) for x in layer.parameters())
    mean, variance = IMAGES.mean((2, 3), keepdims=True), IMAGES.var((2, 3), keepdims=True)
    assert_gives(layer, IMAGES, (IMAGES - mean) / np.sqrt(variance + 0.1) * weight + bias)


def test_embedding():
    layer, ids = randomised(nn.Embedding(5, 3, padding_idx=-1)), np.array([[0, 4], [2, 2]])
    assert_gives(layer, ids, layer.weight.numpy()[ids] * (ids != 4)[..., None])
    assert_gives(lambda ids: F.one_hot(ids, 5), ids, np.eye(5)[ids])
    for run, wrong in itertools.product((layer, to_static(layer)), (ids + 1, ids - 1)):
        with pytest.raises(IndexError):
            run(wrong)


@pytest.mark.parametrize(
    ("layer", "error", "message"),
    [
        (nn.Conv2D(3, 2, 1), ValueError, "4 channels"),
        (nn.Conv2D(4, 2, 9), ValueError, "does not fit"),
        (nn.Conv2D(4, 2, 1, padding=-1), ValueError, "padding"),
        (nn.MaxPool2D(2, 0), ValueError, "stride"),
        (nn.BatchNorm2D(1), ValueError, "4 channels"),
        (nn.LayerNorm(1), ValueError, "normalized_shape"),
        (nn.BatchNorm2D(4).train(), NotImplementedError, "eval"),
        (nn.Dropout().train(), NotImplementedError, "eval"),
    ],
)
def test_a_misfit_is_reported_eagerly_and_compiled(layer, error, message):
    for run in (layer, to_static(layer)):
        with pytest.raises(error, match=message):
            run(IMAGES)


class Stack(nn.Layer):
    def __init__(self):
        super().__init__()
        self.gain = self.create_parameter([4], default_initializer=nn.initializer.Constant(2))
        self.register_buffer("offset", o.ones([4]))
        self.register_buffer("scratch", o.zeros([4]), persistable=False)
        self.blocks = nn.LayerList(nn.Linear(4, 4) for _ in range(2))
        self.head = nn.Sequential(("act", nn.ReLU()), ("out", nn.Linear(4, 2, bias_attr=False)))

    def forward(self, x):
        for position, block in enumerate(self.blocks):
            x = block(x) + position
        return self.head(self.blocks[-1](x) * self.gain + self.offset)


class DecoratedStack(Stack):
    @to_static(input_spec=[InputSpec([None, 4])])
    def forward(self, x):
        return super().forward(x)


KEYS = [
    "gain",
    "offset",
    "blocks.0.weight",
    "blocks.0.bias",
    "blocks.1.weight",
    "blocks.1.bias",
    "head.out.weight",
]


def test_a_layer_lists_its_parts():
    model = Stack()
    assert list(model.state_dict()) == KEYS
    assert [name for name, _ in model.named_parameters()] == [key for key in KEYS if key != "offset"]
    assert [name for name, _ in model.named_buffers()] == ["offset", "scratch"]
    assert len(model.sublayers()) == 6 and list(model.children()) == [model.blocks, model.head]
    assert model.train().head["out"].training and not model.eval().head[1].training
    assert "(out): Linear(weight=[4, 2])" in repr(model)
    with pytest.raises(TypeError, match="gain"):
        model.gain = 2


def test_a_shared_parameter_is_listed_once_but_has_both_keys():
    model = Stack()
    model.blocks[1].weight = model.blocks[0].weight
    model.head.owner = model
    assert len(model.parameters()) == 5 and list(model.state_dict()) == KEYS


def test_a_layer_list_can_be_edited():
    a, b, c = nn.Linear(1, 1), nn.ReLU(), nn.Linear(2, 2)
    layers = nn.LayerList([a, b])
    layers.insert(0, c)
    assert list(layers) == [c, a, b]
    del layers[0]
    assert list(layers) == [a, b] == layers.sublayers() and layers.state_dict()["0.weight"] is a.weight


def test_set_state_dict_reports_keys_and_changes_nothing_on_a_wrong_shape():
    layer = nn.Linear(2, 2)
    with pytest.warns(UserWarning, match="bias"):
        assert layer.set_state_dict({"weight": np.eye(2), "extra": 0}) == (["bias"], ["extra"])
    with pytest.raises(ValueError, match="bias"):
        layer.set_state_dict({"weight": np.zeros((2, 2)), "bias": np.zeros(1)})
    assert_same(layer.weight.numpy(), np.eye(2, dtype=np.float32))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda layer: pickle.loads(pickle.dumps(layer))])
def test_a_copied_layer_is_independent(duplicate):
    model = Stack()
    other, before = duplicate(model), model(ROWS)
    model.gain *= 2
    assert list(other.state_dict()) == KEYS
    assert_same(other(ROWS), before)


@pytest.mark.parametrize("kind", [Stack, DecoratedStack])
def test_every_change_shows_in_the_next_compiled_call(kind):
    model = kind()
    compiled = model if kind is DecoratedStack else to_static(model)
    changes = [
        lambda: model.gain.__iadd__(1),
        lambda: model.blocks[0].bias.set_value(np.ones(4)),
        lambda: randomised(model),
        lambda: setattr(model.blocks[1], "weight", o.to_tensor(ROWS[:4])),
        lambda: setattr(model, "offset", ROWS[0]),
        lambda: model.blocks.append(nn.Linear(4, 4)),
        lambda: model.head.__setitem__("act", nn.Softplus()),
    ]
    for change in changes:
        before = compiled(ROWS)
        change()
        assert_same(compiled(ROWS), Stack.forward(model, ROWS))
        assert not np.allclose(compiled(ROWS), before)


@pytest.mark.parametrize("way", ["layer", "compiled", "decorated"])
def test_a_saved_layer_has_the_state_dict_s_names(way, tmp_path):
    model = DecoratedStack() if way == "decorated" else Stack()
    spec = [InputSpec([None, 4])]
    saved = to_static(model, input_spec=spec) if way == "compiled" else model
    o.jit.save(saved, tmp_path / "m", input_spec=spec if way == "layer" else None)
    assert sorted(load_file(tmp_path / "m.safetensors")) == sorted(KEYS)
    assert_same(o.jit.load(tmp_path / "m")(o.to_tensor(ROWS)), Stack.forward(model, o.to_tensor(ROWS)))


def test_forward_can_update_a_buffer():
    class Counter(nn.Layer):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", o.zeros([4]))

        def forward(self, x):
            self.total += x
            self.total = self.total * 2

    counter = Counter()
    compiled = to_static(counter)
    for _ in range(2):
        compiled(o.ones([4]))
    assert counter.state_dict()["total"].tolist() == [6] * 4


@pytest.mark.parametrize(
    "create",
    [
        lambda: nn.Linear(2, 2),
        lambda: nn.ReLU(),
        lambda: nn.Sequential(),
        lambda: Stack(),
        lambda: o.create_parameter([2]),
    ],
)
def test_creating_a_layer_or_a_parameter_is_refused_in_compiled_code(create):
    with pytest.raises(o.CompileError, match=r"(?s)new parameters.*help: .*create it outside"):
        to_static(create)()
