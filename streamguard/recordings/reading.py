"""From a path to a Recording."""

import importlib
import re
from collections.abc import Sequence
from pathlib import Path

from streamguard.config import Config, StreamGuardError
from streamguard.config.files import AnyPath
from streamguard.config.settings import SourceSettings
from streamguard.recordings.columns import assemble
from streamguard.recordings.recording import Recording
from streamguard.recordings.sealed import opened

# Named, not imported: a live guard has no use for MNE's and pandas's memory.
_READERS = {
    ".xdf": "xdf.read_xdf",
    ".xdfz": "xdf.read_xdf",
    ".csv": "text.read_text_table",
    ".tsv": "text.read_text_table",
    ".txt": "text.read_text_table",
    ".mat": "mat.read_mat",
    ".dat": "bci2000.read_bci2000",
}
_SUFFIXES = (*_READERS, ".edf", ".bdf", ".gdf", ".vhdr", ".set", ".fif", ".fif.gz", ".cnt", ".mff")
_SIDECAR = re.compile(
    r"[-_]eve\.fif$|(events|channels|electrodes|scans|sessions|participants)\.tsv$|^(readme|licen[cs]e|changes|triggers\.txt)",
    re.IGNORECASE,
)
_SYNTHETIC = re.compile(r"(synthetic(?:-speller|-flicker|-cvep)?)(?::(\d{1,6}))?(?::(\d{1,6}))?(?::([1-9]\d{1,4}))?")


def read_recording(
    path: AnyPath, source: SourceSettings | None = None, needed: Sequence[str] = (), *, key: bytes | None = None
) -> Recording:
    """Read a file, or generate `synthetic[-speller|-flicker|-cvep][:SUBJECT[:SESSION[:SECONDS]]]`.

    The `needed` channels are EEG, whatever they are called. `key` opens sealed markers.
    """
    path, source = Path(path), source or SourceSettings()
    if not path.exists() and (spec := _SYNTHETIC.fullmatch(str(path))):
        from streamguard.recordings.synthetic import GENERATORS

        return GENERATORS[spec[1]](int(spec[2] or 1), int(spec[3] or 1), float(spec[4] or 120))
    if not path.exists():
        raise StreamGuardError(f"recording {path} does not exist")
    if path.is_dir() and not path.suffix:
        raise StreamGuardError(f"{path} is a folder; name the recordings in it")
    module, function = _READERS.get(path.suffix.lower(), "mne_files.read_mne").split(".")
    reader = getattr(importlib.import_module(f"streamguard.recordings.{module}"), function)
    try:
        return opened(assemble(reader(path, source), source, needed), key)
    except StreamGuardError as error:
        raise StreamGuardError(f"{path}: {error}") from error
    except Exception as error:  # The libraries raise all kinds on a damaged file.
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise StreamGuardError(f"cannot read {path} as a recording: {cause}") from error


def recordings_in(folder: Path) -> list[Path]:
    """The files under a folder that are recordings, and not their sidecars or hidden copies."""
    paths = (path for path in sorted(folder.rglob("*")) if not path.name.startswith("."))
    found = [path for path in paths if path.name.lower().endswith(_SUFFIXES) and not _SIDECAR.search(path.name)]
    # BrainVision may keep its samples in a .dat beside the header.
    return [path for path in found if path.suffix.lower() != ".dat" or not path.with_suffix(".vhdr").exists()]


def recordings_for(
    config: Config, sources: Sequence[Recording | AnyPath], unread: Sequence[str] = ()
) -> list[Recording]:
    """`unread` are channels that the guard rebuilds, so a file may mark them bad."""
    if isinstance(sources, str) or not isinstance(sources, Sequence):
        raise StreamGuardError("recordings must be a list, even of one")
    source, needed = config.source.keeping(unread), (*config.signal.channels, *config.signal.reference_channels)
    return [one if isinstance(one, Recording) else read_recording(one, source, needed) for one in sources]
