"""A guard that needs no data, for trying things out."""

from streamguard.bundle import Bundle
from streamguard.config import load_config, revised
from streamguard.config.progress import Progress, silent
from streamguard.fitting.calibration import calibrate
from streamguard.fitting.fit import fit
from streamguard.recordings.synthetic import synthetic

EXAMPLE = "synthetic"
"""It stands for this guard where a bundle's file is expected. Its user's recordings are synthetic:7:SESSION."""


def example_guard(progress: Progress = silent) -> Bundle:
    """The preset's network and detectors, with no guarantee. It is fitted on others, and calibrated on user 7."""
    config = revised(load_config(EXAMPLE), training={"steps": 150}, policy={"guarantee": 0})
    return calibrate(fit(config, [synthetic(other) for other in range(1, 5)], progress=progress), [synthetic(7, 1)])
