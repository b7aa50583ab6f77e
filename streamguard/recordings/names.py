"""What channel labels mean, however a device spells them."""

import re

_OLD_NAMES = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8", "P08": "PO8", "P07": "PO7"}


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(^|[^a-z])({pattern})([^a-z]|$)", re.IGNORECASE)


_HOUSEKEEPING = _words(
    r"(marker)?(index|type)|count(er)?|samples?|sampling|packet|epoch|date|duration|\w*time(stamps?)?|battery\w*"
    r"|acc(el(erometer)?)?[xyz]?|gyro(scope)?[xyz]?|interpolated|valid(ation|ity)?|(raw)?[ce]q|quality|impedance|hsi"
    r"|headbandon|pow|delta|theta|alpha|beta|gamma|not used|other|unnamed"
)
_OTHER_SIGNALS = _words(r"aux|[hv]?eog|ecg|ekg|emg|ppg|resp|gsr|digital|analog")
_TRIGGER_WORDS = r"d?trg|d?trig(ger)?s?|stim(ulus|ulations?)?|sti|status|markers?|(feedback)?events?|labels?"
_HINT = re.compile(r"trig|trg|stim|marker|event|\bttl|\bcue", re.IGNORECASE)
_TRIGGER = re.compile(
    rf"(eeg\.)?({_TRIGGER_WORDS}|annotations?|elements)"
    r"([ _-]?(ch|channel|in|id|code|value(int)?|hardware|stream))?[ _-]?\d*",
    re.IGNORECASE,
)
EEG_TYPES = ("eeg", "exg", "signal")
"""Of a stream or a channel. The last is OpenViBE's."""

MOTOR_CHANNELS = (
    *("Fz", "FC3", "FC1", "FCz", "FC2", "FC4", "C5", "C3", "C1", "Cz", "C2", "C4", "C6"),
    *("CP3", "CP1", "CPz", "CP2", "CP4", "P1", "Pz", "P2", "POz"),
)
"""The montage of BCI Competition IV 2a."""


def canonical(label: str) -> str:
    """`Fc5.`, `EEG FC5-Ref` and `fc5` are one electrode; so are T3 and T7."""
    name = re.sub(r" *[(\[][^)\]]*V[)\]]$", "", label.strip().rstrip(".").upper())
    name = re.sub(r"^(EEG|RAW)[ ._-]+(?=[A-Z])|-(REF|LE)$", "", name)
    return _OLD_NAMES.get(name, name)


def central(labels: tuple[str, ...]) -> int:
    """The column of Cz, which nearly every classifier's montage has, or else the first."""
    return next((column for column, label in enumerate(labels) if canonical(label) == "CZ"), 0)


def is_housekeeping(label: str) -> bool:
    """Counters, times, battery levels, contact quality and band powers."""
    return bool(_HOUSEKEEPING.search(label))


def is_trigger(label: str, kind: str = "") -> bool:
    typed = kind.strip().lower() in ("stim", "trig", "trigger", "trg", "marker", "markers", "event")
    return typed or bool(_TRIGGER.fullmatch(label.strip()))


def hints_at_trigger(label: str) -> bool:
    return bool(_HINT.search(label))


def is_eeg(label: str, kind: str = "") -> bool:
    """Whether nothing in its name or type speaks against it. Devices often type every channel as EEG."""
    is_other = is_housekeeping(label) or _OTHER_SIGNALS.search(label) or is_trigger(label) or hints_at_trigger(label)
    return kind.strip().lower() in ("", "unknown", *EEG_TYPES) and not is_other


def numbered(count: int) -> tuple[str, ...]:
    """Names for the channels of a source that gives none."""
    return tuple(f"Ch{number + 1}" for number in range(count))
