"""The verdict on what the device gets, in the user's terms."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from streamguard.bundle.provenance import CommandTally, Rates
from streamguard.bundle.stored_check import StoredCheck
from streamguard.checking.accuracy import LEAST_ACCEPTED_SHARE, Aims, Outcome, bounds
from streamguard.config import Config
from streamguard.config.settings import PolicySettings
from streamguard.guard.exposure import exposure_of, rest_needed_s
from streamguard.guard.promise_text import stated
from streamguard.guard.risk import Exposure
from streamguard.paradigms.registry import paradigm_of

_LOOSER = (1.5, 2, 3, 4, 5, 7.5, 10, 15, 20, 30, 50, 100, 300, 1000)
"""The factors by which the stated rates are raised in search of some that could be met."""
_MOST_RISK = 0.5


@dataclass(frozen=True)
class RatesOutcome:
    outcome: Outcome
    rates: Rates


def rest_to_record_s(config: Config) -> float:
    """In whole minutes, with room for the rest's edges and for some unsound signal."""
    needed_s = rest_needed_s(config)
    return 60.0 * math.ceil((1.05 * needed_s + 20) / 60) if needed_s else 0.0


def on_commands(config: Config, tally: CommandTally) -> Outcome:
    """For a guard with a command rule and no stated rate. A command at rest counts as a wrong one."""
    paradigm = paradigm_of(config)
    name = paradigm.attempts_name
    if tally.attempts < paradigm.least_attempts:
        return Outcome("too_few", f"only {tally.attempts} {name} for a command came after warm-up")
    served = f"{tally.right} of {tally.attempts} {name} gave the right command"
    if bounds(tally.right / tally.attempts, tally.attempts)[1] < LEAST_ACCEPTED_SHARE:
        return Outcome("no_go", f"only {served}")
    given = tally.right + tally.wrong + tally.false_at_rest
    if not given:
        return Outcome("too_few", f"{served}; more {name} will tell")
    outcome = Aims.of(config, len(config.choices)).judge(tally.right / given, *bounds(tally.right / given, given))
    if outcome.verdict == "go" and tally.right < LEAST_ACCEPTED_SHARE * tally.attempts:
        return Outcome("too_few", f"only {served}; more {name} will tell")
    return Outcome(outcome.verdict, f"{served}; {outcome.why}")


def on_rates(config: Config, check: StoredCheck, tally: CommandTally) -> RatesOutcome:
    """`tally` is of the guard with the check's threshold, if it gives one."""
    paradigm = paradigm_of(config)
    policy, exposure, name = config.policy, exposure_of(check.scoresheet, config), paradigm.attempts_name
    threshold = exposure.threshold(policy)
    rates = Rates(
        risk=policy.risk,
        false_per_hour=policy.false_per_hour,
        threshold=threshold if math.isfinite(threshold) else None,
        attempts=exposure.wanted.count,
        wrong_share=exposure.sent.wrong_share(threshold) if math.isfinite(threshold) else None,
        more_attempts=_lacking_attempts(exposure, policy),
        more_rest_minutes=math.ceil(exposure.lacking_rest_s(policy) / 6) / 10,
    )
    words = stated(policy.risk, policy.false_per_hour)
    lacking = [f"{rates.more_attempts} more {name}"] if rates.more_attempts else []
    if rates.more_rest_minutes:
        lacking.append(f"{rates.more_rest_minutes:g} more minutes of {paradigm.rest_name}")
    if lacking:
        return RatesOutcome(Outcome("too_few", f"to hold {words}, record {' and '.join(lacking)}"), rates)
    if not tally.attempts:
        why = f"to hold {words}, record {name} for commands too, which show how many get through"
        return RatesOutcome(Outcome("too_few", why), rates)
    share = 0.0 if rates.threshold is None else tally.right / tally.attempts
    served = f"{share:.0%} of commands"
    if share >= LEAST_ACCEPTED_SHARE:
        why = (
            f"{words} is met, and about {served} will get through ({tally.right} of {tally.attempts} here). "
            f"Expect about {rates.wrong_share:.0%} of those sent to be wrong"
        )
        if tally.rest_minutes or not paradigm.hears_markers:
            why += f". It had {tally.rest_minutes:.1f} minutes of rest, and {paradigm.rest_assumption}"
        return RatesOutcome(Outcome("go", why), rates)
    why = f"{words} cannot be met by this decoder: {f'only {served}' if share else 'no command'} would get through"
    for looser in _looser(policy):
        share = exposure.sent.n_right(exposure.threshold(looser)) / tally.attempts
        if share >= LEAST_ACCEPTED_SHARE:
            why += f". {stated(looser.risk, looser.false_per_hour).capitalize()} could, with about {share:.0%}"
            rates = rates.model_copy(update={"could_risk": looser.risk, "could_false_per_hour": looser.false_per_hour})
            return RatesOutcome(Outcome("no_go", why), rates)
    return RatesOutcome(Outcome("no_go", f"{why}, and no useful rate could"), rates)


def _lacking_attempts(exposure: Exposure, policy: PolicySettings) -> int:
    """A decoder that serves well may still have sent too few commands to show any share that small."""
    if (lacking := exposure.lacking_attempts(policy)) or policy.risk is None:
        return lacking
    sent, least = exposure.sent, exposure.for_each_attempt(policy)
    serves = sent.n_right(least) >= LEAST_ACCEPTED_SHARE * len(sent.right)
    # If most were held back for errors, more cues would only show more errors.
    is_accurate = sent.n_wrong(0.0) <= policy.risk * (sent.n_wrong(0.0) + sent.n_right(0.0)) + 1
    return sent.lacking(policy.risk, least) if serves and is_accurate else 0


def _looser(policy: PolicySettings) -> Iterator[PolicySettings]:
    for factor in _LOOSER:
        risk = policy.risk and round(min(policy.risk * factor, _MOST_RISK), 9)
        per_hour = policy.false_per_hour and min(policy.false_per_hour * factor, 1e6)
        yield policy.model_copy(update={"risk": risk, "false_per_hour": per_hour})
