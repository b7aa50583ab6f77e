"""The pipeline's public face: samples and markers in, one decision for each due epoch out. It does no I/O."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from streamguard.bundle import Bundle
from streamguard.config import StreamGuardError
from streamguard.guard.check_status import CheckRules
from streamguard.guard.pipeline import CallTime, Pipeline, Step
from streamguard.markers.key_claim import KeyClaim
from streamguard.preprocessing.epoching.stream import Format, numbers
from streamguard.rules.verdict import Verdict
from streamguard_client.decision import Decision, Mode
from streamguard_client.status import AlarmState


class Guard:
    """Use one from one thread at a time. `streamguard.load` makes it."""

    def __init__(
        self,
        bundle: Bundle,
        channels: Sequence[str] | None = None,
        sfreq: float | None = None,
        unit: str = "uV",
        seed: int | None = None,
        *,
        guard_id: str = "default",
        mode: Mode = "enforce",
        key: bytes | None = None,
        check_rules: CheckRules | None = None,
    ) -> None:
        source = Format(
            tuple(bundle.config.signal.channels if channels is None else channels),
            float(bundle.provenance.sfreq if sfreq is None else sfreq),
            unit,
        )
        self._pipeline = Pipeline(bundle, source, seed, guard_id=guard_id, mode=mode, check_rules=check_rules, key=key)
        if key:
            self._pipeline.marker_reader.claim = KeyClaim(key, gives_way=True)

    @property
    def channels(self) -> list[str]:
        """The columns that `push` expects."""
        return list(self._pipeline.source.channels)

    @property
    def sfreq(self) -> float:
        return self._pipeline.source.sfreq

    @property
    def epoch_shape(self) -> tuple[int, ...]:
        """What `check` expects: (channels, times), or with a filter bank (channels, times, bands)."""
        config = self._pipeline.bundle.config
        return (*config.epoch_shape, len(config.signal.bank_hz)) if config.signal.bank_hz else config.epoch_shape

    @property
    def alarm(self) -> AlarmState:
        return self._pipeline.condition.alarm

    @property
    def marker_problem(self) -> str | None:
        """Why markers have just been refused, or what is wrong with a secret stimulus."""
        problems = self._pipeline.condition.stimulus_problems
        return self._pipeline.marker_reader.problem or problems.get("stimulus") or problems.get("blocks")

    def mark(self, marker: object, timestamp: float) -> None:
        """Announce a cue, before or after its samples. Unknown markers and duplicates are ignored."""
        self._pipeline.mark(marker, timestamp)

    def push(self, samples: ArrayLike, timestamps: ArrayLike, *, now: float | None = None) -> list[Decision]:
        """Take (n, channels) samples and their n times in seconds.

        With `now`, the present in the stream's clock, an epoch that ended too long ago is `late`. A sealed epoch
        is also timed by its seal, with or without `now`.
        """
        return _decisions(self._pipeline.push(samples, timestamps, CallTime(now)))

    def tick(self, now: float) -> list[Decision]:
        """Reject the epochs whose samples are overdue at `now`, in the stream's clock."""
        return _decisions(self._pipeline.tick(CallTime(now)))

    def flush(self) -> list[Decision]:
        """Reject the epochs that still wait, since their samples will never come."""
        return _decisions(self._pipeline.flush(CallTime()))

    def check(self, epoch: ArrayLike) -> Verdict:
        """Judge one preprocessed epoch, without the checks that need a stream. Changes nothing.

        The proof's radius bounds a perturbation of the raw stream behind the epoch. It does not bound one of the
        epoch itself, which no filter would weaken.
        """
        with np.errstate(over="ignore"):
            values = numbers(epoch, "the epoch", np.float32).copy()
        if values.shape != self.epoch_shape:
            raise StreamGuardError(f"the epoch has shape {values.shape}; expected {self.epoch_shape}")
        if values.ndim == 3:
            values = values.swapaxes(1, 2).reshape(-1, values.shape[1])
        return self._pipeline.check(values)


def _decisions(steps: Iterable[Step]) -> list[Decision]:
    return [step.decision for step in steps]
