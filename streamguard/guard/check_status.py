"""Whether a guard's last check lets it give commands."""

import math
import time
from dataclasses import dataclass
from functools import lru_cache

from streamguard.bundle import Bundle
from streamguard.causes import Cause
from streamguard.config import Config, StreamGuardError
from streamguard.guard.exposure import exposure_of
from streamguard_client.promise import Promise

CHECK_HOURS = 12.0


@dataclass(frozen=True)
class CheckRules:
    """What a guard in front of a device asks beyond that its threshold is valid. The default asks nothing."""

    heeds_no_go: bool = False
    check_hours: float = math.inf
    """How long a threshold lasts."""

    def __post_init__(self) -> None:
        if not self.check_hours >= 0:
            raise StreamGuardError(f"check_hours is {self.check_hours}; expected a number of hours, 0 or more")


@dataclass(frozen=True)
class Hold:
    """Why every command is kept back."""

    cause: Cause
    why: str


def promise_of(config: Config, has_key: bool) -> Promise:
    """What is really enforced. Bets hold at any size of attack, so they have no use for the guarantee."""
    policy = config.policy
    if not config.commands.secret:
        return Promise(policy.guarantee, policy.risk, policy.false_per_hour)
    risk = policy.risk if policy.false_per_hour is None else None
    any_signal = has_key and config.commands.are_apart
    return Promise(0.0, risk, policy.false_per_hour, any_signal=any_signal, secret=has_key)


@lru_cache(maxsize=4)
def checked_lead(bundle: Bundle) -> float:
    """The threshold that its stored check gives for its stated rates. Infinite if there is none."""
    check, config = bundle.stored_check, bundle.config
    if check is None or not check.is_of(bundle.basis):
        return math.inf
    return exposure_of(check.scoresheet, config).threshold(config.policy)


def unchecked(bundle: Bundle, sfreq: float) -> str | None:
    """Why a guard that states a rate has no threshold for a source at this rate, if it has none."""
    check = bundle.stored_check
    if not bundle.config.needs_check:
        return None
    if check is None:
        return "this guard states a rate, and no check has set its threshold"
    if not check.is_of(bundle.basis):
        return "the guard or its settings have changed since its check"
    if not math.isclose(sfreq, check.sfreq, rel_tol=1e-3):
        return f"it was checked on a source at {check.sfreq:g} Hz, and this one is at {sfreq:g} Hz"
    if math.isinf(checked_lead(bundle)):
        return "its check does not support the stated rate"
    return None


def threshold_of(bundle: Bundle) -> float | None:
    """The lead that a command needs. None if no rate is stated, and also if every command is held for want of one."""
    lead = checked_lead(bundle) if bundle.config.needs_check else math.inf
    return lead if math.isfinite(lead) else None


class CheckStatus:
    def __init__(self, bundle: Bundle, sfreq: float, check_rules: CheckRules) -> None:
        self._check_rules = check_rules
        self._hold: Hold | None = None
        self.expires_at = math.inf
        """Unix time."""
        if check_rules.heeds_no_go and bundle.provenance.failure:
            self._hold = Hold(Cause.NO_GO, bundle.provenance.failure)
        elif why := unchecked(bundle, sfreq):
            self._hold = Hold(Cause.UNCHECKED, f"{why}; run `streamguard verify` with -o")
        elif bundle.config.needs_check and bundle.stored_check:
            self.expires_at = bundle.stored_check.made_at + 3600 * check_rules.check_hours

    @property
    def hold(self) -> Hold | None:
        if time.time() > self.expires_at:
            when = time.strftime("%d %b at %H:%M:%S", time.localtime(self.expires_at))
            why = f"its check expired on {when}, when its EEG was {self._check_rules.check_hours:g} hours old"
            return Hold(Cause.UNCHECKED, f"{why}; run `streamguard verify` on fresh cues")
        return self._hold
