"""ResNet-18 from `oarlock.nn`: compiled for any batch size, saved, and run from the file.

    python examples/resnet.py

The weights are timm's `resnet18.a1_in1k` (Apache-2.0), from huggingface.co.
"""

import tempfile
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

import oarlock
from oarlock import nn
from oarlock.nn import functional as F
from oarlock.static import InputSpec

MODEL = "timm/resnet18.a1_in1k"
IMAGES = [InputSpec([None, 3, 224, 224], "float32")]


def convolution(inputs, outputs, size, stride=1):
    return nn.Conv2D(inputs, outputs, size, stride, padding=size // 2, bias_attr=False)


class Block(nn.Layer):
    def __init__(self, inputs, outputs, stride=1):
        super().__init__()
        self.conv1, self.bn1 = convolution(inputs, outputs, 3, stride), nn.BatchNorm2D(outputs)
        self.conv2, self.bn2 = convolution(outputs, outputs, 3), nn.BatchNorm2D(outputs)
        self.downsample = nn.Identity()
        if stride != 1:
            self.downsample = nn.Sequential(convolution(inputs, outputs, 1, stride), nn.BatchNorm2D(outputs))

    def forward(self, x):
        hidden = F.relu(self.bn1(self.conv1(x)))
        return F.relu(self.bn2(self.conv2(hidden)) + self.downsample(x))


class ResNet18(nn.Layer):
    def __init__(self, classes=1000):
        super().__init__()
        self.conv1, self.bn1 = convolution(3, 64, 7, stride=2), nn.BatchNorm2D(64)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128, stride=2), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256, stride=2), Block(256, 256))
        self.layer4 = nn.Sequential(Block(256, 512, stride=2), Block(512, 512))
        self.fc = nn.Linear(512, classes)

    def forward(self, images):
        x = F.max_pool2d(F.relu(self.bn1(self.conv1(images))), 3, stride=2, padding=1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(oarlock.flatten(F.adaptive_avg_pool2d(x, 1), 1))


def pytorch_weights():
    return load_file(hf_hub_download(MODEL, "model.safetensors"))


def pretrained():
    """PyTorch has other names for the running statistics, and transposes a linear layer's weight."""
    state = {
        key.replace("running_mean", "_mean").replace("running_var", "_variance"): value
        for key, value in pytorch_weights().items()
    }
    model = ResNet18()
    model.set_state_dict(state | {"fc.weight": state["fc.weight"].T})
    return model


def main():
    model = pretrained()
    images = np.random.default_rng(0).standard_normal((2, 3, 224, 224), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        oarlock.jit.save(model, Path(folder) / "resnet18", input_spec=IMAGES)
        logits = oarlock.jit.load(Path(folder) / "resnet18")(images)
    print("likeliest ImageNet classes for two images of noise:", logits.argmax(axis=1))
    print("largest difference from the eager model:", np.abs(logits - model(images)).max())


if __name__ == "__main__":
    main()
