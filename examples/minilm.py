"""all-MiniLM-L6-v2 in plain NumPy: compiled once for any length, saved, and run from the file.

    python examples/minilm.py "A sentence to embed."

The weights are Sentence Transformers' (Apache-2.0), from huggingface.co.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from scipy.special import erf
from tokenizers import Tokenizer

import oarlock
from oarlock.static import InputSpec

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS, HEADS, HEAD_WIDTH = 6, 12, 32
TOKENS = [InputSpec([None], "int64")]


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def gelu(x):
    return 0.5 * x * (1 + erf(x * 0.5**0.5))


class MiniLM:
    def __init__(self):
        self.weights = load_file(hf_hub_download(MODEL, "model.safetensors"))

    def linear(self, x, name):
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def layer_norm(self, x, name):
        centred = x - x.mean(axis=-1, keepdims=True)
        normal = centred / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + 1e-12)
        return normal * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]

    def attention(self, x, name):
        query, key, value = (
            self.linear(x, f"{name}.{part}").reshape(len(x), HEADS, HEAD_WIDTH).transpose(1, 0, 2)
            for part in ("query", "key", "value")
        )
        weights = softmax(query @ key.transpose(0, 2, 1) * HEAD_WIDTH**-0.5)
        return (weights @ value).transpose(1, 0, 2).reshape(x.shape)

    def encode(self, tokens):
        """The hidden state of each token of one sentence."""
        x = self.weights["embeddings.word_embeddings.weight"][tokens]
        x = x + self.weights["embeddings.position_embeddings.weight"][: len(tokens)]
        x = self.layer_norm(x + self.weights["embeddings.token_type_embeddings.weight"][0], "embeddings")
        for layer in range(LAYERS):
            name = f"encoder.layer.{layer}"
            mixed = self.linear(self.attention(x, f"{name}.attention.self"), f"{name}.attention.output.dense")
            x = self.layer_norm(x + mixed, f"{name}.attention.output")
            hidden = gelu(self.linear(x, f"{name}.intermediate.dense"))
            x = self.layer_norm(x + self.linear(hidden, f"{name}.output.dense"), f"{name}.output")
        return x


def tokenize(sentence):
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding = None
    return np.array(tokenizer.compile().encode(sentence).ids, np.int64)


def onnx_runtime():
    """The same model as Xenova exported it, under ONNX Runtime."""
    session = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))

    def encode(tokens):
        batch = tokens[None]
        given = {
            "input_ids": batch,
            "attention_mask": np.ones_like(batch),
            "token_type_ids": np.zeros_like(batch),
        }
        return session.run(None, given)[0][0]

    return encode


def main():
    model, tokens = MiniLM(), tokenize(" ".join(sys.argv[1:]) or "The oarlock holds the oar.")
    with tempfile.TemporaryDirectory() as folder:
        oarlock.jit.save(model.encode, Path(folder) / "minilm", input_spec=TOKENS)
        states = oarlock.jit.load(Path(folder) / "minilm")(tokens)
    embedding = states.mean(axis=0)
    print("embedding:", (embedding / np.linalg.norm(embedding))[:4], "...")
    print("largest difference from ONNX Runtime:", np.abs(states - onnx_runtime()(tokens)).max())


if __name__ == "__main__":
    main()
