"""Finding the classifier's channels in a source."""

from collections.abc import Sequence

from streamguard.config import StreamGuardError
from streamguard.recordings.names import canonical


def match_channels(wanted: Sequence[str], found: Sequence[str]) -> list[int]:
    """The column of `found` for each wanted channel."""
    columns: dict[str, list[int]] = {}
    for column, label in enumerate(found):
        columns.setdefault(canonical(label), []).append(column)
    if missing := [name for name in wanted if canonical(name) not in columns]:
        raise StreamGuardError(
            f"the source lacks the channels {_some(missing)}; it has {_some(found)}. Label the source's channels, or "
            "fit a guard on the ones that it has"
        )
    if repeated := [name for name in wanted if len(columns[canonical(name)]) > 1]:
        raise StreamGuardError(f"the source has several channels named {_some(repeated)}; make its labels unique")
    picks = [columns[canonical(name)][0] for name in wanted]
    if len(set(picks)) < len(picks):
        raise StreamGuardError(f"signal.channels names one electrode twice: {_some(wanted)}")
    return picks


def _some(names: Sequence[str], most: int = 24) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
