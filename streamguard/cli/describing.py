"""What several commands say about a bundle."""

from streamguard.guard.bundle import Bundle
from streamguard.guard.scorecard import frontier_lines


def guarantee_lines(bundle: Bundle) -> list[str]:
    """What is proven, and its price."""
    guarantee, card = bundle.config.policy.guarantee, bundle.scorecard
    if bundle.witness is None:
        return ["Nothing is proven: this guard has no witness. Fit with policy.guarantee to add one."]
    lines = [
        f"Proven by a {bundle.witness.decoder.name} witness: no perturbation within epsilon {guarantee:g} "
        f"({guarantee * bundle.least_unit_uv:.3g} uV on every channel) turns an accepted command into another."
        if guarantee
        else "Nothing is enforced at a guarantee of 0, but each decision carries its proof."
    ]
    if not card:
        return [*lines, "Its price is unknown, since `fit` had no held-out cues; `streamguard evaluate` measures it."]
    kind = "synthetic" if bundle.provenance.synthetic else "real"
    return [
        *lines,
        f"The price of each guarantee, on {len(card)} epochs of {kind} EEG that `fit` held out:",
        *frontier_lines(card.frontier(guarantee, bundle.least_unit_uv), guarantee),
    ]
