import numpy as np
import pytest
from safetensors.numpy import load_file

import oarlock
from oracle import normal

pytestmark = pytest.mark.models


def pytorch_logits(weights, images):
    import torch
    from torch.nn import functional as F

    w = {key: torch.tensor(value) for key, value in weights.items()}

    def normalised(x, conv, norm, stride):
        kernel = w[f"{conv}.weight"]
        statistics = (w[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        return F.batch_norm(F.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2), *statistics)

    x = F.max_pool2d(F.relu(normalised(torch.tensor(images), "conv1", "bn1", 2)), 3, 2, 1)
    for name in (f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)):
        stride = 2 if f"{name}.downsample.0.weight" in w else 1
        hidden = F.relu(normalised(x, f"{name}.conv1", f"{name}.bn1", stride))
        skipped = x if stride == 1 else normalised(x, f"{name}.downsample.0", f"{name}.downsample.1", 2)
        x = F.relu(normalised(hidden, f"{name}.conv2", f"{name}.bn2", 1) + skipped)
    return F.linear(x.mean((2, 3)), w["fc.weight"], w["fc.bias"]).numpy()


def test_resnet_agrees_with_pytorch_eagerly_compiled_and_loaded(tmp_path):
    import resnet

    model, images = resnet.pretrained(), normal(3, 3, 224, 224, dtype=np.float32)
    want = pytorch_logits(resnet.pytorch_weights(), images)
    oarlock.jit.save(model, tmp_path / "resnet", input_spec=resnet.IMAGES)
    loaded = oarlock.jit.load(tmp_path / "resnet")
    for run, batch in ((model, 1), (oarlock.jit.to_static(model), 1), (loaded, 1), (loaded, 3)):
        np.testing.assert_allclose(run(images[:batch]), want[:batch], rtol=0, atol=1e-3)
    assert set(load_file(tmp_path / "resnet.safetensors")) == set(model.state_dict())
