"""How long a new process takes to import a runtime, load a small saved network and call it once.

The peers get an environment of their own, `build/startup-peers`, which the first run makes.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import readable

PEERS = Path(__file__).resolve().parents[1] / "build" / "startup-peers"
PEER_PACKAGES = ("paddlepaddle", "onnx", "onnxruntime")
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


def peers_python():
    python, stamp = PEERS / "bin" / "python", PEERS / "installed"
    if not stamp.exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
        # One by one, so that a peer which has no wheel for this platform does not hold back the other.
        installs = [subprocess.run([python, "-m", "pip", "install", "-q", name]) for name in PEER_PACKAGES]
        if not any(install.returncode for install in installs):
            stamp.touch()
    return python


def run(python, arguments, folder):
    """The time of the whole process, and what it printed."""
    environment = os.environ | {"OARLOCK_CACHE_DIR": str(folder / "cache")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    start = time.perf_counter()
    done = subprocess.run(
        [python, *arguments], cwd=folder, env=environment, capture_output=True, text=True, check=True
    )
    return time.perf_counter() - start, done.stdout.strip()


def best(python, script, folder):
    return min(run(python, ["-c", script], folder) for _ in range(ROUNDS))


def main(folder):
    peers = peers_python()
    baseline, _ = best(sys.executable, "import numpy", folder)
    _, expected = run(
        sys.executable, ["-c", WEIGHTS + CALL.format(load="", call="np.tanh(x @ weight + 1)")], folder
    )

    def report(name, seconds):
        print(f"{name:<28}{readable(seconds):>10}{seconds / baseline:>7.1f}x", flush=True)

    report("import numpy", baseline)
    for name, (kind, load, call) in RUNTIMES.items():
        python, script = sys.executable if kind == "oarlock" else peers, CALL.format(load=load, call=call)
        (folder / "save.py").write_text(WEIGHTS + SAVE[kind])
        try:
            run(python, ["save.py"], folder)
            if name == "Oarlock, load":
                shutil.rmtree(folder / "cache")
                report("Oarlock, load, empty cache", run(python, ["-c", script], folder)[0])
            seconds, printed = best(python, script, folder)
        except subprocess.CalledProcessError as error:
            print(f"{name:<28}did not run: {error.stderr.strip().splitlines()[-1:]}")
            continue
        assert abs(float(printed) - float(expected)) < 2e-3, f"{name} gave {printed}, not {expected}"
        report(name, seconds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
