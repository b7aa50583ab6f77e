"""The paper's networks, layer by layer as published, loaded with the weights of the fast forms."""

import torch
from torch import nn


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, values):
        return self.function(values)


def convolution(weight, groups=1):
    layer = nn.Conv2d(weight.shape[1] * groups, weight.shape[0], weight.shape[2:], groups=groups, bias=False)
    layer.weight.data = weight.detach().clone()
    return layer


def norm(fast):
    layer = nn.BatchNorm2d(fast.num_features)
    layer.load_state_dict(fast.state_dict())
    return layer


def head(fast, weight=None):
    layer = nn.Linear(fast.head.in_features, fast.head.out_features)
    layer.weight.data = (fast.head.weight if weight is None else weight).detach().clone()
    layer.bias.data = fast.head.bias.detach().clone()
    return layer


def eegnet(fast):
    return nn.Sequential(
        Apply(lambda epochs: epochs[:, None]),
        nn.ZeroPad2d((31, 32, 0, 0)),
        convolution(fast.temporal[:, None, None]),
        convolution(fast.spatial[:, None, :, None], groups=8),
        norm(fast.norm_1),
        nn.ELU(),
        nn.AvgPool2d((1, 4)),
        nn.Dropout(fast.dropout.p),
        nn.ZeroPad2d((7, 8, 0, 0)),
        convolution(fast.depthwise[:, None, None], groups=16),
        convolution(fast.pointwise[:, :, None, None]),
        norm(fast.norm_2),
        nn.ELU(),
        nn.AvgPool2d((1, 8)),
        nn.Dropout(fast.dropout.p),
        nn.Flatten(),
        head(fast),
    )


def split_convolution(fast):
    temporal, spatial = fast.first.temporal[:, None, None], fast.first.spatial[..., None]
    return [Apply(lambda epochs: epochs[:, None]), convolution(temporal), convolution(spatial)]


def deepcnn(fast):
    layers = split_convolution(fast)
    for kernel, own in zip([None, *fast.kernels], fast.norms, strict=True):
        layers += [] if kernel is None else [convolution(kernel[:, :, None])]
        layers += [norm(own), nn.ELU(), nn.MaxPool2d((1, 2)), nn.Dropout(fast.dropout.p)]
    # The fast form flattens time first.
    return nn.Sequential(*layers, nn.Flatten(), head(fast, fast.head.weight.unflatten(1, (-1, 200)).mT.flatten(1)))


def shallowcnn(fast):
    return nn.Sequential(
        *split_convolution(fast),
        norm(fast.norm),
        Apply(torch.square),
        nn.AvgPool2d((1, 35), (1, 7)),
        Apply(lambda power: power.clamp_min(1e-6).log()),
        nn.Dropout(fast.dropout.p),
        nn.Flatten(),
        head(fast),
    )
