"""What channel labels and marker values mean, however a device spells them."""

import re

_OLD_NAMES = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8", "P08": "PO8", "P07": "PO7"}
_NOT_EEG = re.compile(
    r"(^|[^a-z])(trg|trig(ger)?s?|stim|sti|status|markers?|events?|feedbackevent|labels?|count(er)?|index"
    r"|samples?|packet|time(stamps?)?|acc(el(erometer)?)?[xyz]?|gyro(scope)?[xyz]?|aux|[hv]?eog|ecg|ekg|emg"
    r"|ppg|resp|gsr|battery|digital|analog|not used|other|interpolated|validation|unnamed)([^a-z]|$)",
    re.IGNORECASE,
)

MOTOR_CHANNELS = (
    *("Fz", "FC3", "FC1", "FCz", "FC2", "FC4", "C5", "C3", "C1", "Cz", "C2", "C4", "C6"),
    *("CP3", "CP1", "CPz", "CP2", "CP4", "P1", "Pz", "P2", "POz"),
)
"""The montage of BCI Competition IV 2a."""


def canonical(label: str) -> str:
    """`Fc5.`, `EEG FC5-Ref` and `fc5` are one electrode; so are T3 and T7."""
    name = label.strip().rstrip(".").upper()
    name = re.sub(r"^EEG[ _-]+(?=[A-Z])|-(REF|LE)$", "", name)
    return _OLD_NAMES.get(name, name)


def central(labels: tuple[str, ...]) -> int:
    """The column of Cz, which nearly every classifier's montage has, or else the first."""
    return next((column for column, label in enumerate(labels) if canonical(label) == "CZ"), 0)


def is_eeg(label: str, kind: str = "") -> bool:
    """False for counters, triggers, accelerometers and the like, which devices often type as EEG."""
    return kind.strip().lower() in ("", "eeg", "exg", "unknown") and not _NOT_EEG.search(label)


def numbered(count: int) -> tuple[str, ...]:
    """Names for the channels of a source that gives none."""
    return tuple(f"Ch{number + 1}" for number in range(count))


def marker_text(value: object) -> str:
    """1, 1.0, b"1" and " 1" are the same marker."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return re.sub(r"^(-?\d+)\.0*$", r"\1", str(value).strip())
