"""Times the example models, saved and loaded, beside ONNX Runtime and beside the same code under NumPy.

Each engine runs in its own process, and its results are checked against ONNX Runtime's.
"""

import argparse
import functools
import re
import sys
import tempfile
from pathlib import Path

import numpy as np

from harness import processes, results
from harness.timing import best_seconds, readable

ENGINES = ("onnx", "numpy", "oarlock")
PROMPT = np.array([464, 8848, 1364, 262, 39078, 290])
"""distilgpt2's tokens for a few words of English."""

_rng = np.random.default_rng(0)
CASES = {
    **{f"MiniLM, {n} tokens": ("minilm", _rng.integers(1000, 30000, n)) for n in (8, 16, 50, 128, 256)},
    "ResNet-18, 1 image": ("resnet", _rng.standard_normal((1, 3, 224, 224), np.float32)),
    "ResNet-18, 8 images": ("resnet", _rng.standard_normal((8, 3, 224, 224), np.float32)),
    "distilgpt2, 24 new tokens": ("gpt2", PROMPT, 24),
}
TOLERANCES = {"minilm": 1e-4, "resnet": 1e-3, "gpt2": 0}


def example(model):
    """The example's function, and the signature that it is saved with."""
    sys.path.append(str(results.ROOT / "examples"))
    module = __import__(model)
    if model == "minilm":
        return module.MiniLM().encode, module.TOKENS
    if model == "resnet":
        return module.pretrained(), module.IMAGES
    return module.GPT2().generate, module.ARGUMENTS


@functools.lru_cache(maxsize=1)
def runner(engine, model):
    if engine == "onnx":
        from peers import with_onnx

        return getattr(with_onnx, model)()
    function, signature = example(model)
    if engine == "numpy":
        return function
    from oarlock import jit

    with tempfile.TemporaryDirectory() as folder:
        jit.save(function, Path(folder) / model, input_spec=signature)
        return jit.load(Path(folder) / model)


def checked_difference(name, result, expected):
    assert result.shape == expected.shape, f"{name} has the shape {result.shape}, not {expected.shape}"
    difference = float(np.abs(result - expected).max())
    assert difference <= TOLERANCES[CASES[name][0]], f"{name} is off by {difference}"
    return difference


def measure(engine, name):
    model, *arguments = CASES[name]
    run, reference = runner(engine, model), results.FOLDER / f"{name}.npy"
    if engine == "onnx":
        np.save(reference, run(*arguments))
    difference = checked_difference(name, run(*arguments), np.load(reference))
    rounds = 2 if engine == "numpy" else 15
    return {
        "seconds": best_seconds(run, *arguments, seconds=0.1 * rounds, rounds=rounds),
        "difference": difference,
    }


def kept():
    return [results.read(results.file_of(f"models-{engine}")) for engine in ENGINES]


def table():
    """The heading and the rows, for the cases that every engine has run."""
    yield "Model", "ONNX Runtime", "NumPy", "Oarlock", "Over ONNX Runtime", "Over NumPy", "Largest difference"
    engines = kept()
    for name in CASES:
        if all(name in figures for figures in engines):
            onnx, plain, ours = (figures[name]["seconds"] for figures in engines)
            ratios = f"{onnx / ours:.2f}x", f"{plain / ours:.2f}x"
            yield name, *map(readable, (onnx, plain, ours)), *ratios, f"{engines[-1][name]['difference']:.1g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex for the case's name")
    parser.add_argument("-e", "--engines", nargs="*", choices=ENGINES, default=ENGINES)
    parser.add_argument("--here", choices=ENGINES, help="measure one engine in this process")
    options = parser.parse_args()
    results.FOLDER.mkdir(parents=True, exist_ok=True)
    if options.here:
        for name in CASES:
            if re.search(options.pattern, name):
                results.update(results.file_of(f"models-{options.here}"), {name: measure(options.here, name)})
        return
    for engine in options.engines:
        processes.run("models", options.pattern, "--here", engine, among_peers=engine == "onnx")
    print(results.markdown(table()))


if __name__ == "__main__":
    main()
