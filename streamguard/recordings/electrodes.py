"""Whether a label in a file names an electrode."""

import re
from collections.abc import Sequence
from functools import cache

from streamguard.recordings.names import canonical, is_eeg

_NUMBERED = re.compile(r"(EEG|EXG CHANNEL|CH(AN(NEL)?)?|ELECTRODE|[A-W])?[ ._#-]*\d+")


@cache
def _standard() -> frozenset[str]:
    import mne

    with mne.use_log_level("error"):
        names = mne.channels.make_standard_montage("spherical_1005").ch_names
    return frozenset(map(canonical, [*names, "A1", "A2", "M1", "M2", "CB1", "CB2"]))


def is_electrode(label: str) -> bool:
    """A standard position, such as `Cz` or `Fp1-F7`, or a numbered one, such as `EEG 003`, `Ch3` or `E129`."""
    name = canonical(label)
    return bool(_NUMBERED.fullmatch(name)) or canonical(re.split("[-:]", name)[0]) in _standard()


def electrodes_among(labels: Sequence[str], kinds: Sequence[str]) -> list[str]:
    """As in a file: where two or more have electrodes' names, only those are EEG."""
    plausible = [label for label, kind in zip(labels, kinds, strict=False) if is_eeg(label, kind)]
    named = list(filter(is_electrode, plausible))
    return named if len(named) >= 2 else plausible
