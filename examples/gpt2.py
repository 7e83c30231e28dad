"""distilgpt2 in plain NumPy: the whole of decoding, greedy or sampled, is compiled, saved, and run from the file.

    python examples/gpt2.py "The boat left the harbour and"

The weights are Hugging Face's (Apache-2.0), from huggingface.co.
"""

import math
import sys
import tempfile
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import oarlock
from oarlock.static import InputSpec

MODEL = "distilbert/distilgpt2"
LAYERS, HEADS, HEAD_WIDTH, END_OF_TEXT = 6, 12, 64, 50256
ARGUMENTS = [InputSpec([None], "int64"), int]
SAMPLING_ARGUMENTS = [*ARGUMENTS, float, np.random.Generator]
LIKELIEST = 40


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def gelu(x):
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


class GPT2:
    def __init__(self):
        stored = load_file(hf_hub_download(MODEL, "model.safetensors"))
        self.weights = {name.removeprefix("transformer."): array for name, array in stored.items()}

    def linear(self, x, name):
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def layer_norm(self, x, name):
        centred = x - x.mean(axis=-1, keepdims=True)
        normal = centred / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + 1e-5)
        return normal * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def attention(self, x, name, keys, values, start):
        """`x` holds the tokens from `start` on. Those before it are in `keys` and `values`."""
        end = start + len(x)
        mixed = self.linear(x, f"{name}.c_attn").reshape(len(x), 3, HEADS, HEAD_WIDTH)
        query, keys[:, start:end], values[:, start:end] = mixed.transpose(1, 2, 0, 3)
        scores = query @ keys[:, :end].transpose(0, 2, 1) * HEAD_WIDTH**-0.5
        is_past = np.arange(end) <= np.arange(start, end)[:, None]
        attended = softmax(np.where(is_past, scores, -np.inf)) @ values[:, :end]
        return self.linear(attended.transpose(1, 0, 2).reshape(x.shape), f"{name}.c_proj")

    def logits(self, tokens, cache, start):
        x = self.weights["wte.weight"][tokens] + self.weights["wpe.weight"][start : start + len(tokens)]
        for layer in range(LAYERS):
            name, (keys, values) = f"h.{layer}", cache[layer]
            x = x + self.attention(self.layer_norm(x, f"{name}.ln_1"), f"{name}.attn", keys, values, start)
            hidden = gelu(self.linear(self.layer_norm(x, f"{name}.ln_2"), f"{name}.mlp.c_fc"))
            x = x + self.linear(hidden, f"{name}.mlp.c_proj")
        return self.weights["wte.weight"] @ self.layer_norm(x[-1], "ln_f")

    def generate(self, prompt, limit):
        return self.decode(prompt, limit, np.argmax)

    def sample(self, prompt, limit, temperature, rng):
        def pick(logits):
            candidates = np.sort(np.argpartition(logits, -LIKELIEST)[-LIKELIEST:])
            return rng.choice(candidates, p=softmax(logits[candidates] / temperature))

        return self.decode(prompt, limit, pick)

    def decode(self, prompt, limit, pick):
        """Up to `limit` tokens that follow `prompt`."""
        cache = np.zeros((LAYERS, 2, HEADS, len(prompt) + limit, HEAD_WIDTH), np.float32)
        generated, fresh, start = [], prompt, 0
        while len(generated) < limit:
            token = pick(self.logits(fresh, cache, start))
            if token == END_OF_TEXT:
                break
            generated.append(token)
            start += len(fresh)
            fresh = np.array([token])
        return np.array(generated, np.int64)


def tokenizer():
    return Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()


def main():
    model, words, text = GPT2(), tokenizer(), " ".join(sys.argv[1:]) or "The boat left the harbour and"
    prompt = np.array(words.encode(text).ids, np.int64)
    with tempfile.TemporaryDirectory() as folder:
        oarlock.jit.save(model.sample, Path(folder) / "gpt2", input_spec=SAMPLING_ARGUMENTS)
        tokens = oarlock.jit.load(Path(folder) / "gpt2")(prompt, 24, 0.8, np.random.default_rng(0))
    print(text + words.decode(tokens.tolist()))
    print(
        "same tokens as NumPy:",
        np.array_equal(tokens, model.sample(prompt, 24, 0.8, np.random.default_rng(0))),
    )


if __name__ == "__main__":
    main()
