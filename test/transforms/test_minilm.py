import numpy as np
import pytest

import oarlock
import processes

pytestmark = pytest.mark.models


def test_minilm_loaded_in_a_new_process_agrees_with_onnx_runtime(tmp_path):
    import minilm

    oarlock.jit.save(minilm.MiniLM().encode, tmp_path / "minilm", input_spec=minilm.TOKENS)
    rng = np.random.default_rng(0)
    inputs = [
        minilm.tokenize("The oarlock holds the oar."),
        *(rng.integers(1000, 30000, n) for n in (1, 16, 128)),
    ]
    np.savez(tmp_path / "tokens.npz", *inputs)
    script = """
        import numpy as np, oarlock
        encode = oarlock.jit.load("minilm")
        np.savez("states.npz", *map(encode, np.load("tokens.npz").values()))
    """
    processes.run(script, tmp_path)
    reference = minilm.onnx_runtime()
    for tokens, states in zip(inputs, np.load(tmp_path / "states.npz").values(), strict=True):
        np.testing.assert_allclose(states, reference(tokens), rtol=0, atol=1e-4)
