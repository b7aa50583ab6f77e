"""What this guard promises, against whom and until when; and how a command met that."""

import math
import time

from streamguard.bundle import Bundle
from streamguard.guard.pipeline import Condition
from streamguard.guard.promise_text import REPEATED, against_whom, delay_sentence
from streamguard.paradigms.registry import paradigm_of
from streamguard_client.promise import Promise


def promise_sentence(bundle: Bundle, promise: Promise, condition: Condition) -> str:
    paradigm = paradigm_of(bundle.config)
    if condition.hold:
        return "No command is given until a check passes."
    rates = _rates(promise, paradigm.attempts_name)
    tampering = f"any tampering of up to {promise.guarantee * bundle.least_unit_uv:.2g} µV"
    if "stimulus" in condition.stimulus_problems:
        return REPEATED
    if promise.secret:
        return f"{rates}, {against_whom(promise)}. {delay_sentence(bundle.config)}"
    if bundle.config.commands.secret:
        return f"{rates}, but only against the decoder's own errors: with no key, an attacker can read the stimulus."
    if rates:
        against = f"the decoder's own errors and {tampering}" if promise.guarantee else "the decoder's own errors only"
        sent = "" if promise.risk is None else " Without tampering, at most that share of the commands sent is wrong."
        return f"{rates}, against {against}, {_until(condition.expires_at)}.{sent}"
    if promise.guarantee:
        command = paradigm.guaranteed
        return (
            f"For as long as it runs, no {command} is turned into another by {tampering}. The decoder's own errors "
            "are not bounded."
        )
    return "Nothing is promised. Detectors reject what looks tampered with, and a skilled attacker gets past them."


def how_met(promise: Promise, is_secret: bool, guarantee_met_uv: float | None) -> str:
    ways = []
    if promise.risk is not None or promise.false_per_hour is not None:
        ways.append("matched the stimulus" if is_secret else "sure enough for the stated rate")
    if promise.guarantee and guarantee_met_uv is not None:
        ways.append(f"meets a guarantee of {guarantee_met_uv:.2g} µV")
    return "; ".join(ways) or "passed the detectors"


def _rates(promise: Promise, attempts: str) -> str:
    """Empty if no rate is stated."""
    bounds = []
    if promise.risk is not None:
        bounds.append(f"at most {100 * promise.risk:g}% of {attempts} give a wrong command")
    if promise.false_per_hour is not None:
        bounds.append(f"unwanted commands come at most {promise.false_per_hour:g} an hour")
    return f"On average, {' and '.join(bounds)}" if bounds else ""


def _until(expires_at: float) -> str:
    if math.isinf(expires_at) or expires_at - time.time() > 365 * 86400:
        return "while the signal stays like that of its check"
    return f"until its check expires on {time.strftime('%d %b at %H:%M', time.localtime(expires_at))}"
