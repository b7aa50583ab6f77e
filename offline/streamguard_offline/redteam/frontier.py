"""Commands served against wrong commands, at each guarantee, through the guard's own command rule."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streamguard.bundle import Bundle
from streamguard.bundle.scorecard import GUARANTEES, Price
from streamguard.checking import attempts
from streamguard.checking.scoresheet import scoresheet
from streamguard.guard.check_status import threshold_of
from streamguard.guard.exposure import exposure_of
from streamguard.recordings import Recording


def frontier_of(bundle: Bundle, recordings: Sequence[Recording]) -> list[Price]:
    """A stated rate's threshold holds only at the guard's own guarantee, so the other points go without one."""
    own = bundle.config.policy.guarantee
    frontier = []
    for guarantee in sorted({*GUARANTEES, own}) if bundle.witness else ():
        guard = bundle if guarantee == own else bundle.without_rates().run_with(policy={"guarantee": guarantee})
        runs = [attempts.play(guard, one) for one in recordings]
        tally = attempts.tally(runs)
        if tally.attempts:
            frontier.append(
                Price(
                    guarantee=guarantee,
                    guarantee_uv=guarantee * bundle.least_unit_uv,
                    right_accepted=tally.right / tally.attempts,
                    wrong_accepted=tally.wrong / tally.attempts,
                    rejected=tally.undecided / tally.attempts,
                    attempts=tally.attempts,
                    wrong_under_attack=_exposed(guard, runs) / tally.attempts if guarantee else None,
                    false_per_rest_minute=tally.false_at_rest / tally.rest_minutes if tally.rest_minutes else None,
                )
            )
    return frontier


def _exposed(bundle: Bundle, runs: Sequence[attempts.Played]) -> int:
    """The attempts after warm-up that some perturbation within the guarantee might end in a wrong command."""
    sheet = scoresheet(bundle, runs)
    sheet = replace(sheet, owners=np.where(sheet.is_warm, sheet.owners, -1))
    return int((exposure_of(sheet, bundle.config).wanted.leads > (threshold_of(bundle) or 0.0)).sum())
