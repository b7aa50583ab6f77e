"""EEGNet as users write it, layer by layer."""

from torch import nn


def plain_eegnet(channels, times, classes):
    return nn.Sequential(
        *(nn.Unflatten(1, (1, channels)), nn.ZeroPad2d((31, 32, 0, 0)), nn.Conv2d(1, 8, (1, 64), bias=False)),
        *(nn.BatchNorm2d(8), nn.Conv2d(8, 16, (channels, 1), groups=8, bias=False), nn.BatchNorm2d(16), nn.ELU()),
        *(nn.AvgPool2d((1, 4)), nn.Dropout(0.25), nn.ZeroPad2d((7, 8, 0, 0))),
        *(nn.Conv2d(16, 16, (1, 16), groups=16, bias=False), nn.Conv2d(16, 16, 1, bias=False), nn.BatchNorm2d(16)),
        *(nn.ELU(), nn.AvgPool2d((1, 8)), nn.Dropout(0.25), nn.Flatten(), nn.Linear(16 * (times // 32), classes)),
    ).eval()
