"""Whether an epoch's signal can be vouched for."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from streamguard.arrays import Array
from streamguard.causes import Cause
from streamguard.config import Config
from streamguard.preprocessing.soundness.screen import Flaw

_DESCRIPTIONS = {
    Flaw.FLAT: "{} is flat or railed, or in the wrong unit",
    Flaw.WILD: "{} jumps by hundreds of times its calibrated amplitude: a loose electrode, or the wrong unit",
    Flaw.NOT_FINITE: "{} has a NaN, infinite or absurdly large sample",
}


@dataclass(frozen=True)
class Problem:
    reason: Literal["bad_signal", "stream_gap", "warming_up", "late", "error"]
    cause: Cause
    detail: str
    """A sentence, for people."""
    channel: str | None = None
    """The one channel that is to blame, if there is one."""


def advice_without(channel: str) -> str:
    return f"if it cannot be mended, `streamguard calibrate --without {channel}` goes on without it"


def flaw_problem(flaws: Array, culprits: Array, lead: int, channels: tuple[str, ...]) -> Problem | None:
    """Judge an epoch's flaws. The first `lead` entries precede it, within the filter's settling time."""
    if not flaws.any():
        return None
    if (flaws[lead + 1 :] == Flaw.BREAK).any():
        return Problem("stream_gap", Cause.BREAK, "the stream breaks inside the epoch")
    bad = np.where(flaws == Flaw.BREAK, 0, flaws)
    if not bad.any():
        return Problem("warming_up", Cause.SETTLING, "the filter is settling after the stream started or broke")
    worst = int(bad.argmax())
    flaw = Flaw(bad[worst])
    channel = channels[culprits[worst]] if culprits[worst] >= 0 else None
    detail = _DESCRIPTIONS[flaw].format(channel or channels[~culprits[worst]])
    if channel is None:
        detail += "; most channels are like it"
    return Problem(
        "bad_signal", Cause[flaw.name], detail if bad[lead:].any() else f"just before the epoch, {detail}", channel
    )


def repeat_problem(digests: Array, lead: int) -> Problem | None:
    """Whether a block of the epoch, `digests[lead:]`, has been seen before."""
    ordered = np.sort(digests)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if len(repeated) and np.isin(digests[lead:], repeated).any():
        _, first = np.unique(digests, return_index=True)
        if (first >= lead).sum() < len(digests) - lead:
            return Problem("bad_signal", Cause.REPEAT, "a block of samples repeats exactly: a frozen or looping source")
    return None


def muscle_problem(filtered: Array, roughness_uv: Array, config: Config) -> Problem | None:
    """Chewing or a tense jaw has no high peak, but it is much rougher than EEG, and than any small perturbation."""
    ratios = np.diff(filtered).std(axis=1) / roughness_uv
    channel = int(ratios.argmax())
    if ratios[channel] <= config.constants.muscle_roughness:
        return None
    name = config.signal.channels[channel]
    detail = f"chewing or muscle tension: {name} is {ratios[channel]:.1f} times as rough as in calibration"
    return Problem("bad_signal", Cause.ARTEFACT, detail)


@dataclass(frozen=True)
class Levels:
    """An epoch's size by channel, in robust SDs of the calibration data."""

    rms: Array
    peak: Array

    @classmethod
    def of(cls, filtered: Array, amplitude_uv: Array) -> "Levels":
        """From (channels, times) in microvolts."""
        centred = filtered - filtered.mean(axis=-1, keepdims=True)
        rms = np.sqrt(np.einsum("ct,ct->c", centred, centred) / centred.shape[-1])
        return cls(rms / amplitude_uv, np.abs(centred).max(axis=-1) / amplitude_uv)

    def problem(self, config: Config) -> Problem | None:
        quality, names = config.quality, config.signal.channels
        outside = ~((self.rms > 1 / quality.max_ratio) & (self.rms < quality.max_ratio))
        if outside.any():
            channel = int(outside.argmax())
            hint = "; if all channels are, check the unit" if outside.mean() > 0.5 else ""
            return Problem(
                "bad_signal",
                Cause.AMPLITUDE,
                f"{names[channel]} is {self.rms[channel]:.2g} times its calibrated amplitude{hint}",
                names[channel] if outside.sum() == 1 else None,
            )
        return self.artefact(names, quality.max_peak)

    def artefact(self, names: tuple[str, ...], limit: float) -> Problem | None:
        channel = int(self.peak.argmax())
        if self.peak[channel] <= limit:
            return None
        return Problem(
            "bad_signal",
            Cause.ARTEFACT,
            f"a blink or movement: {names[channel]} peaks at {self.peak[channel]:.0f} SD",
            names[channel] if (self.peak > limit).sum() == 1 else None,
        )
