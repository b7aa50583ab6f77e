"""When a recording was made, as its file gives it."""

import datetime

_EARLIEST = datetime.datetime(1985, 1, 3, tzinfo=datetime.UTC)
"""EDF's placeholder for an unknown date is 1 January 1985, and other formats' are earlier still."""
_LATEST_S = 1e10


def from_unix(seconds: float) -> float | None:
    """None for a placeholder, or for a stamp that counts from something else."""
    return seconds if _EARLIEST.timestamp() < seconds < _LATEST_S else None


def from_date(date: datetime.datetime | None) -> float | None:
    """A date with no time zone is in this machine's."""
    return from_unix(date.timestamp()) if date and date.year >= _EARLIEST.year else None


def from_text(text: str) -> float | None:
    """In ISO 8601, or as C's `ctime` writes it."""
    for parse in (datetime.datetime.fromisoformat, lambda one: datetime.datetime.strptime(one, "%a %b %d %H:%M:%S %Y")):
        try:
            return from_date(parse(text.strip()))
        except ValueError:
            continue
    return None
