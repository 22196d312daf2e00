"""Well-known architectures in PyTorch, with seeded weights."""

import math

import torch
from torch import nn


def _convolution(inputs, outputs, size, stride=1, groups=1, activation=nn.ReLU):
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    nn.init.kaiming_normal_(convolution.weight)
    norm = nn.BatchNorm2d(outputs)
    # Gains below 1 keep the activations of a deep residual network in range.
    nn.init.uniform_(norm.weight, 0.6, 0.9)
    nn.init.normal_(norm.bias, std=0.1)
    return nn.Sequential(convolution, norm, activation())


class _Residual(nn.Module):
    def __init__(self, layers, shortcut=None, activation=nn.Identity):
        super().__init__()
        self.main, self.activation = nn.Sequential(*layers), activation()
        self.shortcut = shortcut or nn.Identity()

    def forward(self, x):
        return self.activation(self.main(x) + self.shortcut(x))


def _classifier(layers, features):
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(features, 1000))


def _resnet(depths, bottleneck):
    layers, inputs = [_convolution(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1)], 64
    for stage, depth in enumerate(depths):
        width = 64 << stage
        outputs = 4 * width if bottleneck else width
        for block in range(depth):
            stride = 2 if stage and not block else 1
            if bottleneck:
                main = [_convolution(inputs, width, 1), _convolution(width, width, 3, stride)]
            else:
                main = [_convolution(inputs, width, 3, stride)]
            main.append(
                _convolution(width, outputs, 1 if bottleneck else 3, activation=nn.Identity)
            )
            shortcut = None
            if inputs != outputs:
                shortcut = _convolution(inputs, outputs, 1, stride, activation=nn.Identity)
            layers.append(_Residual(main, shortcut, nn.ReLU))
            inputs = outputs
    return _classifier(layers, inputs)


def _mobilenet_v2():
    layers, inputs = [_convolution(3, 32, 3, 2, activation=nn.ReLU6)], 32
    stages = [
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    ]
    for expansion, outputs, depth, first_stride in stages:
        for stride in [first_stride] + [1] * (depth - 1):
            wide = inputs * expansion
            main = [_convolution(inputs, wide, 1, activation=nn.ReLU6)] * (expansion > 1)
            main.append(_convolution(wide, wide, 3, stride, wide, nn.ReLU6))
            main.append(_convolution(wide, outputs, 1, activation=nn.Identity))
            layers.append(_Residual(main) if inputs == outputs else nn.Sequential(*main))
            inputs = outputs
    return _classifier([*layers, _convolution(320, 1280, 1, activation=nn.ReLU6)], 1280)


class _EncoderLayer(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.feed = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x, mask):
        batch, length, width = x.shape
        query, key, value = (
            part(x).reshape(batch, length, self.heads, -1).transpose(1, 2)
            for part in (self.query, self.key, self.value)
        )
        if torch.onnx.is_in_onnx_export():  # As published files spell it.
            scores = query @ key.transpose(2, 3) / math.sqrt(width // self.heads)
            mixed = (scores + mask).softmax(-1) @ value
        else:
            mixed = nn.functional.scaled_dot_product_attention(query, key, value, mask)
        x = self.first_norm(x + self.mix(mixed.transpose(1, 2).reshape(x.shape)))
        return self.second_norm(x + self.feed(x))


class _MiniLM(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places, self.kinds = (nn.Embedding(n, 384) for n in (30522, 512, 2))
        self.norm = nn.LayerNorm(384)
        self.layers = nn.ModuleList(_EncoderLayer(384, 12) for _ in range(6))

    def forward(self, words, seen, kinds):
        x = self.norm(self.words(words) + self.kinds(kinds) + self.places.weight[: words.shape[1]])
        mask = (1 - seen[:, None, None, :].float()) * torch.finfo(torch.float32).min
        for layer in self.layers:
            x = layer(x, mask)
        return x


def _images(batch):
    return (torch.rand(batch, 3, 224, 224) * 2 - 1,)


def _sentences(batch):
    words = torch.randint(1000, 30000, (batch, 128))
    return words, torch.ones_like(words), torch.zeros_like(words)


NETWORKS = {
    "resnet18": (lambda: _resnet([2, 2, 2, 2], bottleneck=False), _images),
    "resnet50": (lambda: _resnet([3, 4, 6, 3], bottleneck=True), _images),
    "mobilenet_v2": (_mobilenet_v2, _images),
    "minilm": (_MiniLM, _sentences),
}


def build(name, batch):
    """Return a network, ready for inference, and inputs for it."""
    make, inputs = NETWORKS[name]
    torch.manual_seed(0)
    return make().eval(), inputs(batch)
