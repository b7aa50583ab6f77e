"""A promise in words, for the terminal and the pages."""

from streamguard.config import Config
from streamguard_client.decision import Decision, guarantee_met
from streamguard_client.promise import Promise


def stated(risk: float | None, false_per_hour: float | None) -> str:
    """The rates in words."""
    parts = [] if risk is None else [f"a risk of {risk:g}"]
    if false_per_hour is not None:
        parts.append(f"{false_per_hour:g} false command{'' if false_per_hour == 1 else 's'} an hour")
    return " and ".join(parts)


REPEATED = "Nothing is promised against an attacker, since the stimulus has repeated and is no secret."


def against_whom(promise: Promise) -> str:
    """For a secret stimulus: how far its rate holds."""
    if promise.secret and promise.any_signal:
        return "for any signal, while the stimulus stays secret"
    return "except that an attacker may give an item that touches the watched one, while the stimulus stays secret"


def delay_sentence(config: Config) -> str:
    """For a secret stimulus: how long an attacker can hold back a command that the user's own EEG has earned."""
    if config.policy.false_per_hour is None:
        return f"A selection lasts at most {config.secret_delay_s:g} s."
    return f"A command may come up to {config.secret_delay_s:g} s after the user looked at its item."


def secret_sentences(config: Config, promise: Promise) -> str:
    rates = stated(promise.risk, promise.false_per_hour)
    return f"It holds {rates}, {against_whom(promise)}. {delay_sentence(config)}"


def guarantee_met_uv(decision: Decision) -> float | None:
    """The largest guarantee under which this command would have passed.

    People are shown this and not the radius, which is half of it and looks like a failure beside the guarantee.
    """
    proof = decision.own_proof
    return guarantee_met(proof.radius_uv) if proof and decision.accepted else None
