"""The models under ONNX Runtime, with all its graph optimisations.

MiniLM is Xenova's export. The other two graphs are built here from the same weights that Oarlock gets, and
distilgpt2's uses ONNX Runtime's fused attention with its cache of keys and values.
"""

import os

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file


def _session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = len(os.sched_getaffinity(0)), 3
    return onnxruntime.InferenceSession(model, options)


class _Graph:
    def __init__(self, model):
        self.weights, self.nodes, self.inputs = load_file(hf_hub_download(model, "model.safetensors")), [], []

    def input(self, name, shape, kind=TensorProto.FLOAT):
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def add(self, op, *inputs, outputs=1, **attributes):
        names = [f"{op}_{len(self.nodes)}_{k}" for k in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, **attributes))
        return names[0] if outputs == 1 else names

    def session(self, *outputs):
        used = {name for node in self.nodes for name in node.input}
        weights = [
            numpy_helper.from_array(array, name) for name, array in self.weights.items() if name in used
        ]
        ends = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "model", self.inputs, ends, weights)
        versions = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return _session(helper.make_model(graph, ir_version=9, opset_imports=versions).SerializeToString())


def minilm():
    session = _session(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))

    def encode(tokens):
        ids = tokens[None]
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return session.run(None, given)[0][0]

    return encode


def resnet():
    graph = _Graph("timm/resnet18.a1_in1k")
    add = graph.add

    def normalised(x, conv, norm, stride):
        margin = graph.weights[f"{conv}.weight"].shape[-1] // 2
        x = add("Conv", x, f"{conv}.weight", strides=[stride] * 2, pads=[margin] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return add("BatchNormalization", x, *(f"{norm}.{part}" for part in parts))

    x = add("Relu", normalised(graph.input("images", ["batch", 3, 224, 224]), "conv1", "bn1", 2))
    x = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for name in (f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)):
        stride = 2 if f"{name}.downsample.0.weight" in graph.weights else 1
        hidden = add("Relu", normalised(x, f"{name}.conv1", f"{name}.bn1", stride))
        skipped = x if stride == 1 else normalised(x, f"{name}.downsample.0", f"{name}.downsample.1", 2)
        x = add("Relu", add("Add", normalised(hidden, f"{name}.conv2", f"{name}.bn2", 1), skipped))
    pooled = add("Flatten", add("GlobalAveragePool", x))
    session = graph.session(add("Gemm", pooled, "fc.weight", "fc.bias", transB=1))
    return lambda images: session.run(None, {"images": images})[0]


def gpt2():
    graph, layers, heads = _Graph("distilbert/distilgpt2"), 6, 12
    add, embeddings = graph.add, "transformer.wte.weight"
    graph.weights["last"] = np.array(-1)

    def parameters(name):
        return f"transformer.{name}.weight", f"transformer.{name}.bias"

    def linear(x, name):
        weight, bias = parameters(name)
        return add("Add", add("MatMul", x, weight), bias)

    tokens, places = (graph.input(name, [1, "fresh"], TensorProto.INT64) for name in ("tokens", "places"))
    x = add("Add", add("Gather", embeddings, tokens), add("Gather", "transformer.wpe.weight", places))
    caches = []
    for layer in range(layers):
        name, past = f"h.{layer}", graph.input(f"past{layer}", [2, 1, heads, "seen", 64])
        normal = add("LayerNormalization", x, *parameters(f"{name}.ln_1"))
        inputs = normal, *parameters(f"{name}.attn.c_attn"), "", past
        mixed, cache = add(
            "Attention", *inputs, outputs=2, domain="com.microsoft", num_heads=heads, unidirectional=1
        )
        x = add("Add", x, linear(mixed, f"{name}.attn.c_proj"))
        hidden = linear(add("LayerNormalization", x, *parameters(f"{name}.ln_2")), f"{name}.mlp.c_fc")
        x = add("Add", x, linear(add("Gelu", hidden, approximate="tanh"), f"{name}.mlp.c_proj"))
        caches.append(cache)
    last = add("LayerNormalization", add("Gather", x, "last", axis=1), *parameters("ln_f"))
    session = graph.session(add("ArgMax", add("Gemm", last, embeddings, transB=1), axis=1), *caches)

    def generate(prompt, limit):
        fresh, start, generated = prompt[None], 0, []
        past = [np.zeros((2, 1, heads, 0, 64), np.float32)] * layers
        while len(generated) < limit:
            given = {"tokens": fresh, "places": start + np.arange(fresh.size)[None]}
            start += fresh.size
            fresh, *past = session.run(None, given | {f"past{k}": cache for k, cache in enumerate(past)})
            generated.append(fresh.item())
        return np.array(generated)

    return generate
