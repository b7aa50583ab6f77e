"""Fetching the open data sets."""

import os
from pathlib import Path

import pooch

from streamguard.config import StreamGuardError
from streamguard.config.progress import Progress, silent
from streamguard_offline.paper import from_moabb

_BNCI = "https://lampx.tugraz.at/~bci/database"
_SOURCES = {
    "eegmmidb": (
        "https://physionet.org/files/eegmmidb/1.0.0",
        [[f"S{s:03}/S{s:03}R{run:02}.edf" for run in (4, 8, 12)] for s in range(1, 110)],
    ),
    # Subject 7's first run is a copy of one of subject 3's.
    "ssvep-exo": (
        "https://zenodo.org/record/2392979/files",
        [[f"subject{s:02}_run{run}_raw.fif" for run in ((2, 3) if s == 7 else (1, 2))] for s in range(1, 13)],
    ),
    "bnci2015-003": (f"{_BNCI}/003-2015", [[f"s{s}.mat"] for s in range(1, 11)]),
    "bci-iv-2a": (f"{_BNCI}/001-2014", [[f"A{s:02}{part}.mat" for part in "TE"] for s in range(1, 10)]),
}


def download(dataset: str, most_subjects: int, progress: Progress = silent, accepts_terms: bool = False) -> Path | None:
    """The folder with the data set. Files that are already there are not fetched again."""
    if dataset == "kaggle-ern":
        raise StreamGuardError(
            "Kaggle's data need an account: download train.zip and TrainLabels.csv from "
            "https://www.kaggle.com/c/inria-bci-challenge/data into one folder, and give it with --data"
        )
    cache = Path(os.environ.get("STREAMGUARD_DATA_CACHE") or pooch.os_cache("streamguard"))
    if dataset.startswith(from_moabb.PREFIX):
        return from_moabb.export(dataset.removeprefix(from_moabb.PREFIX), cache, most_subjects, progress, accepts_terms)
    if dataset not in _SOURCES:
        return None
    base, subjects = _SOURCES[dataset]
    if mirror := os.environ.get("STREAMGUARD_DATA_MIRROR"):
        base = f"{mirror.rstrip('/')}/{dataset}"
    folder = cache / dataset
    names = [name for files in subjects[:most_subjects] for name in files]
    pooch.get_logger().setLevel("WARNING")
    with progress(f"downloading {dataset}", len(names)) as advance:
        for name in names:
            try:
                pooch.retrieve(f"{base}/{name}", None, Path(name).name, folder)
            except OSError as error:
                raise StreamGuardError(
                    f"cannot download {base}/{name} ({str(error)[:200]}); try again, or give a copy with --data"
                ) from error
            advance()
    return folder
