"""Why an epoch gives no command, in the one word that a decision carries. A detector's reject has its name instead."""

from enum import StrEnum, auto


class Cause(StrEnum):
    # The stream.
    BREAK = auto()
    LOSS = auto()
    RATE = auto()
    NO_SAMPLES = auto()
    OVERDUE = auto()
    ENDED = auto()
    STALE = auto()
    EXPIRED = auto()
    SETTLING = auto()
    WARMUP = auto()

    # The cues.
    CLASH = auto()
    UNPLACED = auto()
    FLOOD = auto()

    # The signal.
    FLAT = auto()
    WILD = auto()
    NOT_FINITE = auto()
    AMPLITUDE = auto()
    ARTEFACT = auto()
    REPEAT = auto()
    LOOP = auto()
    BRIDGED = auto()
    COMMON = auto()
    NOISE = auto()

    # The scores and the policy.
    EXCEPTION = auto()
    ALARM = auto()
    IDLE = auto()
    PENDING = auto()
    NO_RESPONSE = auto()
    UNPROVEN = auto()
    UNSURE = auto()
    UNCHECKED = auto()
    NO_GO = auto()
