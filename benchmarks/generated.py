"""Generated epochs of the paper's 2a size, which the three networks can partly learn."""

import numpy as np
import scipy.signal
import torch

CHANNELS, TIMES, CLASSES, RATE_HZ = 22, 256, 4, 128


def generated(subject, trials):
    """Band-passed noise, in which each class weakens the rhythm of one source. Each subject mixes them a bit apart."""
    random, labels = np.random.default_rng(subject), np.arange(trials) % CLASSES
    mixing = np.random.default_rng(1000).normal(size=(CHANNELS, CHANNELS)) + 0.5 * random.normal(size=(CHANNELS,) * 2)
    broad, rhythm = (
        scipy.signal.sosfilt(
            scipy.signal.butter(5, band, "bandpass", fs=RATE_HZ, output="sos"),
            random.normal(size=(trials, CHANNELS, 2 * TIMES)),
        )[..., TIMES:]
        for band in ((4, 40), (8, 13))
    )
    rhythm[np.arange(trials), labels] *= 0.4
    epochs = mixing @ (broad + 3 * rhythm)
    return torch.tensor(epochs / epochs.std((0, 2), keepdims=True)).float(), torch.tensor(labels)
