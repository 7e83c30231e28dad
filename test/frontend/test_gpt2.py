import numpy as np
import pytest

import oarlock

pytestmark = pytest.mark.models


def test_compiled_and_loaded_decoding_give_numpys_tokens(tmp_path):
    import gpt2

    model, words = gpt2.GPT2(), gpt2.tokenizer()
    compiled = oarlock.jit.to_static(model.generate, input_spec=gpt2.ARGUMENTS)
    oarlock.jit.save(compiled, tmp_path / "gpt2")
    loaded = oarlock.jit.load(tmp_path / "gpt2")
    lengths = []
    for text in (
        "The boat left the harbour and",
        "Thanks for reading! Follow us on Twitter.",
    ):
        prompt = np.array(words.encode(text).ids, np.int64)
        want = model.generate(prompt, 12)
        np.testing.assert_array_equal(compiled(prompt, 12), want)
        np.testing.assert_array_equal(loaded(prompt, 12), want)
        lengths.append(len(want))
    assert lengths[0] == 12 and lengths[1] < 12  # The second ends at the end-of-text token.


def test_the_saved_program_samples_numpys_tokens(tmp_path):
    import gpt2

    model, prompt = gpt2.GPT2(), np.array(gpt2.tokenizer().encode("The boat left the harbour and").ids)
    oarlock.jit.save(model.sample, tmp_path / "gpt2", input_spec=gpt2.SAMPLING_ARGUMENTS)
    loaded, ours, theirs = (
        oarlock.jit.load(tmp_path / "gpt2"),
        np.random.default_rng(1),
        np.random.default_rng(1),
    )
    texts = [loaded(prompt, 8, temperature, ours).tolist() for temperature in (0.7, 1.3)]
    assert texts == [model.sample(prompt, 8, temperature, theirs).tolist() for temperature in (0.7, 1.3)]
    assert texts[0] != texts[1] and ours.random() == theirs.random()
