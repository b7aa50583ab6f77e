"""Any MOABB data set, copied into a folder of FIF files for each subject."""

import shutil
from pathlib import Path
from typing import Any

import mne

from streamguard.config import StreamGuardError
from streamguard.config.progress import Progress

PREFIX = "moabb:"


def export(name: str, cache: Path, most_subjects: int, progress: Progress) -> Path:
    """Subjects who are already there are not fetched again."""
    try:
        from moabb import datasets
    except ImportError as error:
        raise StreamGuardError(f'{PREFIX}{name} needs MOABB: pip install ".[moabb]"') from error
    kinds = {kind.__name__: kind for kind in datasets.utils.dataset_list}
    if name not in kinds:
        raise StreamGuardError(f"MOABB has no data set {name!r}; give a class of moabb.datasets, such as BNCI2014_004")
    dataset, folder = kinds[name](), cache / f"moabb-{name}"
    subjects = dataset.subject_list[:most_subjects]
    with progress(f"fetching {name}", len(subjects)) as advance, mne.use_log_level("error"):
        for subject in subjects:
            if not (own := folder / f"subject{subject:03}").is_dir():
                try:
                    _save(dataset, subject, own)
                except Exception as error:  # Each data set's own code downloads and parses it.
                    raise StreamGuardError(f"MOABB cannot give subject {subject} of {name}: {error}") from error
            advance()
    return folder


def _save(dataset: Any, subject: int, folder: Path) -> None:
    """MOABB annotates each trial with its class's name, from the start of the trial's interval."""
    unfinished = folder.with_name(f".{folder.name}")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    runs = [raw for session in dataset.get_data([subject])[subject].values() for raw in session.values()]
    for number, raw in enumerate(runs, 1):
        if set(raw.annotations.description) & set(dataset.event_id):
            raw.pick("eeg").save(unfinished / f"run{number:03}_raw.fif")
    unfinished.rename(folder)
