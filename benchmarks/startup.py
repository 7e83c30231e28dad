"""A new process that imports a runtime, loads a saved network and calls it once: its time and peak memory."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import results
from harness.processes import PEERS_PYTHON
from harness.timing import readable

ROUNDS = 7

WEIGHTS = """
import numpy as np
weight = np.linspace(-1, 1, 24, dtype="float32").reshape(6, 4)
"""
CALL = """
import numpy as np
x = np.ones((3, 6), "float32")
{load}
print(round(float(np.asarray({call}).sum()), 3))
"""
SAVE = {
    "oarlock": """
import oarlock
def network(x):
    return np.tanh(x @ weight + 1)
spec = [oarlock.static.InputSpec([None, 6])]
oarlock.jit.save(network, "network", spec)
oarlock.jit.export(network, "network", spec)
""",
    "onnx": """
import onnx
from onnx import helper, numpy_helper
steps = [("MatMul", ["x", "w"], ["p"]), ("Add", ["p", "one"], ["q"]), ("Tanh", ["q"], ["y"])]
ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", size])] for name, size in zip("xy", (6, 4))]
constants = [numpy_helper.from_array(weight, "w"), numpy_helper.from_array(np.ones((), "float32"), "one")]
graph = helper.make_graph([helper.make_node(*step) for step in steps], "network", *ends, constants)
onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), "network.onnx")
""",
    "paddle": """
import paddle
network = paddle.nn.Sequential(paddle.nn.Linear(6, 4), paddle.nn.Tanh())
network[0].weight.set_value(weight)
network[0].bias.set_value(np.ones(4, "float32"))
paddle.jit.save(network, "paddle/network", [paddle.static.InputSpec([None, 6])])
""",
}
RUNTIMES = {
    "Oarlock, load": ("oarlock", "import oarlock; f = oarlock.jit.load('network')", "f(x)"),
    "Oarlock, load_exported": ("oarlock", "import oarlock; f = oarlock.jit.load_exported('network')", "f(x)"),
    "ONNX Runtime": (
        "onnx",
        "import onnxruntime; f = onnxruntime.InferenceSession('network.onnx')",
        "f.run(None, {'x': x})[0]",
    ),
    "PaddlePaddle": (
        "paddle",
        "import paddle; f = paddle.jit.load('paddle/network')",
        "f(paddle.to_tensor(x))",
    ),
}


SAVE_MINILM = f"""
import os, sys
sys.path.insert(0, {str(results.ROOT / "examples")!r})
import minilm, numpy as np, oarlock
model = minilm.MiniLM()
oarlock.jit.save(model.encode, "minilm", minilm.TOKENS)
oarlock.jit.export(model.encode, "minilm", minilm.TOKENS)
os.symlink(minilm.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), "minilm.onnx")
print(np.abs(model.encode(np.arange(1000, 1016))).mean())
"""
CALL_MINILM = """
import numpy as np, {module}
def peak():
    return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
before, x = peak(), np.arange(1000, 1016)
print(np.abs({call}).mean(), peak() - before)
"""
MINILM = {
    "Oarlock, load": ("oarlock", "oarlock.jit.load('minilm')(x)"),
    "Oarlock, load_exported": ("oarlock", "oarlock.jit.load_exported('minilm')(x)"),
    "ONNX Runtime": (
        "onnxruntime",
        "onnxruntime.InferenceSession('minilm.onnx').run(None, "
        "dict(input_ids=x[None], attention_mask=x[None] * 0 + 1, token_type_ids=x[None] * 0))[0]",
    ),
}


def run(script, folder, runtime="oarlock"):
    """The time of the whole process, and the numbers that it printed."""
    (folder / "script.py").write_text(script)
    environment = os.environ | {"OARLOCK_CACHE_DIR": str(folder / "cache")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    command, start = (
        [sys.executable if runtime == "oarlock" else PEERS_PYTHON, "script.py"],
        time.perf_counter(),
    )
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - start, *map(float, done.stdout.split())


def best(*arguments):
    return min(run(*arguments) for _ in range(ROUNDS))


def small(folder):
    (baseline,) = best("import numpy", folder)
    _, expected = run(WEIGHTS + CALL.format(load="", call="np.tanh(x @ weight + 1)"), folder)

    def row(name, seconds, result=expected):
        assert abs(result - expected) < 2e-3, f"{name} gave {result}, not {expected}"
        return name, readable(seconds), f"{seconds / baseline:.1f}x"

    yield "A small network", "Time", "Over `import numpy`"
    yield row("`import numpy` alone", baseline)
    for name, (runtime, load, call) in RUNTIMES.items():
        run(WEIGHTS + SAVE[runtime], folder, runtime)
        script = CALL.format(load=load, call=call)
        if name == "Oarlock, load":
            shutil.rmtree(folder / "cache")
            yield row("Oarlock, load, empty cache", *run(script, folder))
        yield row(name, *best(script, folder, runtime))


def large(folder):
    _, expected = run(SAVE_MINILM, folder)
    weights = (folder / "minilm.safetensors").stat().st_size
    yield f"MiniLM, {weights / 2**20:.0f} MiB of weights", "Time", "Added to peak memory, over the weights"
    for name, (runtime, call) in MINILM.items():
        seconds, result, added = best(CALL_MINILM.format(module=runtime, call=call), folder, runtime)
        assert abs(result - expected) < 1e-4, f"{name} gave {result}, not {expected}"
        yield name, readable(seconds), f"{added / weights:.2f}x"


if __name__ == "__main__":
    for measure in (small, large):
        if sys.argv[1:] in ([], [measure.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                table = list(measure(Path(scratch)))
            results.update(results.file_of("shipping"), {f"startup-{measure.__name__}": table})
            print(results.markdown(table))
