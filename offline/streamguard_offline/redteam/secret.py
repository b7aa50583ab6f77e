"""`evaluate` for a guard with a secret stimulus: whole selections, against attackers who own the signal."""

from collections.abc import Iterator

from streamguard.bundle import Bundle
from streamguard.guard.check_status import promise_of
from streamguard.guard.promise_text import REPEATED, secret_sentences
from streamguard_offline.redteam.whole import Whole

ADVICE = (
    "A higher `policy.risk` gives commands sooner, and a lower one later: change it with `streamguard tune`. Only more "
    "or better trials for `fit` make them both surer and quicker."
)


def findings(bundle: Bundle, whole: Whole) -> Iterator[str]:
    promise = promise_of(bundle.config, has_key=True)
    if whole.stimulus_repeats:
        yield f"{REPEATED} The attackers below were simply not told it, so their failure flatters the guard."
    else:
        yield f"{secret_sentences(bundle.config, promise)} An attacker can still stop every command."
    yield "The attackers are not told the recording's stimulus, except `insider`, which is the control and should win."
    controls = [one.commands.forged for one in whole.forgeries if one.attack == "insider"]
    if controls and max(one.value or 0 for one in controls) < 0.5:
        yield "Even `insider` seldom won here, so the other attacks' failure shows little. Try another --epsilon."
