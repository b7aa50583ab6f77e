"""A promise in words, for the terminal and the pages."""

from streamguard.guard.scorecard import guarantee_met
from streamguard_client.decision import Decision


def stated(risk: float | None, false_per_hour: float | None) -> str:
    """The rates in words."""
    parts = [] if risk is None else [f"a risk of {risk:g}"]
    if false_per_hour is not None:
        parts.append(f"{false_per_hour:g} false command{'' if false_per_hour == 1 else 's'} an hour")
    return " and ".join(parts)


def guarantee_met_uv(decision: Decision) -> float | None:
    """The largest guarantee under which this command would have passed.

    People are shown this and not the radius, which is half of it and looks like a failure beside the guarantee.
    """
    proof = decision.own_proof
    return guarantee_met(proof.radius_uv) if proof and decision.accepted else None
