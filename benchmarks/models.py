"""Times MiniLM, saved and loaded, beside the same code under NumPy and beside ONNX Runtime."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import oarlock
from timing import best_seconds, readable

sys.path.append(str(Path(__file__).parent.parent / "examples"))
import minilm


def main():
    model, reference = minilm.MiniLM(), minilm.onnx_runtime()
    with tempfile.TemporaryDirectory() as folder:
        oarlock.jit.save(model.encode, Path(folder) / "minilm", input_spec=minilm.TOKENS)
        loaded = oarlock.jit.load(Path(folder) / "minilm")
    print("| Tokens | NumPy | ONNX Runtime | Oarlock | Over NumPy | Over ONNX Runtime | Largest difference |")
    print("| --- " * 7 + "|")
    for length in (8, 16, 50, 128, 256):
        tokens = np.random.default_rng(length).integers(1000, 30000, length)
        difference = np.abs(loaded(tokens) - reference(tokens)).max()
        assert difference < 1e-4
        plain, onnx, ours = (
            best_seconds(run, tokens, seconds=0.6) for run in (model.encode, reference, loaded)
        )
        times = " | ".join(map(readable, (plain, onnx, ours)))
        print(f"| {length} | {times} | {plain / ours:.2f}x | {onnx / ours:.2f}x | {difference:.0e} |")


if __name__ == "__main__":
    main()
