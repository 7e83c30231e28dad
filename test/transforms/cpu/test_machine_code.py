"""The code that reaches the processor: its instructions for each target, and its use of threads."""

import re

import numpy as np
import pytest

import oarlock
import processes
from oarlock.jit import backend
from oarlock.runtime.signatures import Layout
from oarlock_dialect.registration import mlir_session
from oarlock_transforms.native.core import to_llvm
from oarlock_transforms.target import NAMED_TARGETS

VECTOR_FMA = {
    "avx2": r"vfn?madd\d+ps\s.*%ymm",
    "avx512": r"vfn?madd\d+ps\s.*%zmm",
    "neon": r"fmla\s+v\d+\.4s",
}


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def scaled_product(a, b):
    return 2 * (a @ b)


def assembly_of(function, target_name, *args):
    compiled = oarlock.jit.to_static(function)
    compiled(*args)
    target = NAMED_TARGETS[target_name]
    with mlir_session():
        return to_llvm.assembly(backend.lowered(compiled.signatures[0], Layout(), target)[0], target)


@pytest.mark.parametrize("target", VECTOR_FMA)
def test_softmax_is_vector_fma_with_no_call_to_exp(target):
    text = assembly_of(softmax, target, np.ones((8, 1000), np.float32))
    assert re.search(VECTOR_FMA[target], text)
    assert "expf" not in text


@pytest.mark.parametrize("target", VECTOR_FMA)
def test_a_product_is_tiled_in_vector_registers(target):
    square = np.ones((200, 200), np.float32)
    text = assembly_of(scaled_product, target, square, square)
    assert len(re.findall(VECTOR_FMA[target], text)) >= 12


def test_only_a_large_kernel_runs_on_more_than_one_thread(tmp_path):
    (tmp_path / "waves.py").write_text(
        "import numpy as np\ndef wave(x):\n    return np.sin(x) * np.exp(-x)\n"
    )
    script = """
        import numpy as np, oarlock, waves
        from oarlock.jit.compiled import host
        wave = oarlock.jit.to_static(waves.wave)
        wave(np.ones(100))
        print(sum(host.core.chunks_by_thread()))
        x = np.linspace(0, 9, 2_000_001)
        for _ in range(500):  # On a busy machine the caller may finish before a helper has woken.
            result = wave(x)
            if all(host.core.chunks_by_thread()):
                break
        np.testing.assert_allclose(result, waves.wave(x), atol=1e-15)
        print(np.count_nonzero(host.core.chunks_by_thread()))
    """
    assert processes.run(script, tmp_path, OARLOCK_NUM_THREADS=2).split() == ["0", "2"]


def test_the_thread_count_changes_no_bit(tmp_path):
    (tmp_path / "sums.py").write_text(
        "def sums(x):\n    return x.sum(), x.sum(axis=0), x.sum(axis=1), x.T @ x, x[:, :3].std(axis=0)\n"
    )
    script = """
        import hashlib, numpy as np, oarlock, sums
        x = np.random.default_rng(0).standard_normal((20_001, 70), np.float32)
        print(hashlib.sha256(b"".join(r.tobytes() for r in oarlock.jit.to_static(sums.sums)(x))).hexdigest())
    """
    assert len({processes.run(script, tmp_path, OARLOCK_NUM_THREADS=count) for count in (1, 2, 5)}) == 1
