"""Each data set's folder layout, as its publisher ships it."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io

from streamguard.config import Config, StreamGuardError
from streamguard.config.settings import SourceSettings
from streamguard.recordings import Event, Recording, read_recording
from streamguard.recordings.reading import recordings_in
from streamguard.recordings.synthetic import synthetic
from streamguard_offline.paper import from_moabb

Subjects = dict[str, list[Callable[[], Recording]]]
"""For each subject, how to read each recording. Nothing is read until it is called."""

_NO_SUBJECTS = ("derivatives", "sourcedata", "code", "stimuli", "phenotype")
"""BIDS's folders. The first two hold copies of the subjects' own EEG."""
_ERN_RATE_HZ = 200.0
_HIDDEN_CUE, _FIRST_CUE = "783", 769


def _files(folder: Path, pattern: str) -> dict[tuple[str, ...], Path]:
    """The files whose path ends in the pattern, by the pattern's groups."""
    found: dict[tuple[str, ...], Path] = {}
    for path in sorted(folder.rglob("*")):
        match = re.search(rf"(?:^|/){pattern}$", path.as_posix(), re.IGNORECASE)
        if match and not path.name.startswith("._"):
            if match.groups() in found:
                raise StreamGuardError(f"{path} is a duplicate of {found[match.groups()]}; remove one")
            found[match.groups()] = path
    return found


def _complete(found: Mapping[tuple[str, ...], object], parts: tuple[str, ...], name: str) -> list[str]:
    """The subjects, each of whom must have every part. `name` formats a file's name."""
    subjects = sorted({key[0] for key in found})
    if missing := [name.format(s, part) for s in subjects for part in parts if (s, part) not in found]:
        raise StreamGuardError(f"missing recordings: {', '.join(missing)}")
    return subjects


def _eegmmidb(folder: Path) -> Subjects:
    runs = ("04", "08", "12")
    found = _files(folder, r"(S\d{3})R(04|08|12)\.edf")
    return {s: [partial(read_recording, found[s, r]) for r in runs] for s in _complete(found, runs, "{}R{}.edf")}


def _ssvep_exo(folder: Path) -> Subjects:
    subjects: Subjects = defaultdict(list)
    for (subject, _), path in _files(folder, r"(subject\d+)[/_]([^/]*)_raw\.fif").items():
        subjects[subject].append(partial(read_recording, path))
    if lone := [subject for subject, recordings in subjects.items() if len(recordings) < 2]:
        raise StreamGuardError(f"missing recordings: each subject has two or more, but {', '.join(lone)} has one")
    return dict(subjects)


def _bnci2015_003(folder: Path) -> Subjects:
    found = sorted(_files(folder, r"s(\d+)\.mat").items(), key=lambda item: int(item[0][0]))
    return {
        f"s{number}": [partial(read_recording, path, SourceSettings(stream=run)) for run in ("train", "test")]
        for (number,), path in found
    }


def _bci_iv_2a(folder: Path) -> Subjects:
    gdf = _files(folder, r"(A\d\d)([TE])\.gdf")
    # The BNCI recordings and the competition's label files have the same names; their contents differ.
    labels: dict[tuple[str, ...], Path] = {}
    bnci: dict[tuple[str, ...], Path] = {}
    for path in sorted(folder.rglob("A[0-9][0-9][TE].mat")):
        try:
            kind = labels if any(entry[0] == "classlabel" for entry in scipy.io.whosmat(path)) else bnci
        except (scipy.io.matlab.MatReadError, ValueError, OSError) as error:
            raise StreamGuardError(f"cannot read {path}: {error}") from error
        if (other := kind.setdefault((path.name[:3], path.name[3]), path)) != path:
            raise StreamGuardError(f"{path} is a duplicate of {other}; remove one")
    if not gdf:
        subjects = _complete(bnci, ("T", "E"), "{}{}.mat")
        return {s: [partial(read_recording, bnci[s, part]) for part in "TE"] for s in subjects}
    subjects = _complete(gdf, ("T", "E"), "{}{}.gdf")
    if missing := [f"{s}E.mat" for s in subjects if (s, "E") not in labels]:
        raise StreamGuardError(f"missing the competition's true labels: {', '.join(missing)}")
    return {
        s: [partial(read_recording, gdf[s, "T"]), partial(_revealed, gdf[s, "E"], labels[s, "E"])] for s in subjects
    }


def _revealed(path: Path, label_path: Path) -> Recording:
    recording = read_recording(path)
    cues = [event.sample for event in recording.events if event.marker == _HIDDEN_CUE]
    classes = scipy.io.loadmat(label_path)["classlabel"].ravel().astype(int)
    if len(cues) != len(classes):
        raise StreamGuardError(f"{path} has {len(cues)} cues but {label_path} has {len(classes)} labels")
    return replace(
        recording, events=tuple(Event(at, str(_FIRST_CUE - 1 + c)) for at, c in zip(cues, classes, strict=True))
    )


@dataclass(frozen=True)
class _ErnFile:
    path: Path
    member: str | None = None

    def table(self) -> pd.DataFrame:
        if self.member is None:
            return pd.read_csv(self.path)
        with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as file:
            return pd.read_csv(file)


def _ern_files(folder: Path) -> Iterator[tuple[tuple[str, ...], _ErnFile]]:
    pattern = r"Data_(S\d\d)_(Sess\d\d)\.csv"
    for archive in _files(folder, r"train\.zip").values():
        if not zipfile.is_zipfile(archive):
            raise StreamGuardError(f"{archive} is not a whole zip file; download it again")
        with zipfile.ZipFile(archive) as opened:
            matches = [(re.search(rf"(?:^|/){pattern}$", name), name) for name in opened.namelist()]
        yield from ((match.groups(), _ErnFile(archive, name)) for match, name in matches if match)
    yield from ((key, _ErnFile(path)) for key, path in _files(folder, pattern).items())


def _kaggle_ern(source: Path) -> Subjects:
    folder = source.parent if source.is_file() else source
    label_path = next(iter(_files(folder, r"TrainLabels\.csv").values()), folder.parent / "TrainLabels.csv")
    if not label_path.is_file():
        raise StreamGuardError(f"missing TrainLabels.csv in {folder}")
    table = pd.read_csv(label_path).sort_values("IdFeedBack")
    labels = {str(key): list(rows["Prediction"]) for key, rows in table.groupby(table["IdFeedBack"].str[:10])}
    # The competition's test subjects have no labels.
    found = {key: file for key, file in _ern_files(folder) if "_".join(key) in labels}
    sessions = tuple(f"Sess0{number}" for number in range(1, 6))
    return {
        s: [partial(_read_ern, found[s, one], labels[f"{s}_{one}"]) for one in sessions]
        for s in _complete(found, sessions, "Data_{}_{}.csv")
    }


def _read_ern(file: _ErnFile, labels: list[int]) -> Recording:
    name = f"{file.path}/{file.member}" if file.member else str(file.path)
    try:
        table = file.table()
        onsets = np.flatnonzero(table["FeedBackEvent"] == 1)
        eeg = table.drop(columns=["Time", "EOG", "FeedBackEvent"])
        samples = eeg.to_numpy(float)
    except (KeyError, ValueError, zipfile.BadZipFile) as error:
        raise StreamGuardError(f"{name} is not laid out as the competition's files are: {error}") from error
    if len(onsets) != len(labels):
        raise StreamGuardError(f"{name} has {len(onsets)} feedback events but TrainLabels.csv has {len(labels)}")
    events = tuple(Event(int(at), "good" if good else "error") for at, good in zip(onsets, labels, strict=True))
    return Recording(samples, tuple(eeg.columns), _ERN_RATE_HZ, events, name)


_LAYOUTS: dict[str, Callable[[Path], Subjects]] = {
    "eegmmidb": _eegmmidb,
    "ssvep-exo": _ssvep_exo,
    "bnci2015-003": _bnci2015_003,
    "bci-iv-2a": _bci_iv_2a,
    "kaggle-ern": _kaggle_ern,
}


def _folders(folder: Path, config: Config | None) -> Subjects:
    """A folder for each subject, with recordings in any format."""
    source, needed = (config.source, config.signal.channels) if config else (None, ())
    found = {one.name: recordings_in(one) for one in sorted(folder.iterdir()) if one.is_dir() and one.name[0] != "."}
    found = {name: own for name, own in found.items() if name not in _NO_SUBJECTS}
    if formulas := [name for name, own in found.items() if own and name[0] in "=+-@"]:
        raise StreamGuardError(f"a spreadsheet would take the subject {formulas[0]!r} for a formula; rename its folder")
    return {name: [partial(read_recording, path, source, needed) for path in own] for name, own in found.items() if own}


def find_subjects(dataset: str, folder: Path | None, config: Config | None = None) -> Subjects:
    layouts = _LAYOUTS | dict.fromkeys(("folders", "bci-iv-2b"), partial(_folders, config=config))
    if dataset == "synthetic":
        return {f"synthetic{s}": [partial(synthetic, s, 1, 240)] for s in range(1, 6)}
    if dataset.startswith(from_moabb.PREFIX):
        layouts[dataset] = layouts["folders"]
    if dataset not in layouts:
        choices = ", ".join(["synthetic", *layouts, f"{from_moabb.PREFIX}NAME"])
        raise StreamGuardError(f"benchmark.dataset is {dataset!r}; the choices are {choices}")
    if folder is None:
        raise StreamGuardError(f"{dataset} cannot be downloaded; give its folder with --data")
    if not folder.exists():
        raise StreamGuardError(f"the data folder {folder} does not exist")
    subjects = layouts[dataset](folder)
    if not subjects:
        raise StreamGuardError(f"{folder} holds no {dataset} recordings; docs/reproduction.md gives the layout")
    return subjects
