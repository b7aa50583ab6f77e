"""Commands served against wrong commands, at each guarantee, through the guard's own command rule."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streamguard.bundle import Bundle
from streamguard.bundle.scorecard import GUARANTEES, Price
from streamguard.checking.scoresheet import scoresheet
from streamguard.config import revised
from streamguard.evaluation.attempts import AttemptTable
from streamguard.evaluation.play import Played, play, without_rates
from streamguard.guard.check_status import threshold_of
from streamguard.guard.exposure import exposure_of
from streamguard.recordings import Recording


def frontier_of(bundle: Bundle, recordings: Sequence[Recording]) -> list[Price]:
    """A stated rate's threshold holds only at the guard's own guarantee, so the other points go without one."""
    own = bundle.config.policy.guarantee
    frontier = []
    for guarantee in sorted({*GUARANTEES, own}) if bundle.witness else ():
        config = bundle.config
        if guarantee != own:
            config = revised(without_rates(config), policy={"guarantee": guarantee})
        runs = [play(bundle, one, config=config) for one in recordings]
        if (tally := AttemptTable.of(runs).tally).attempts:
            n_exposed = _exposed(bundle.under(config), runs) if guarantee else None
            frontier.append(Price.of(tally, guarantee, bundle.least_unit_uv, n_exposed))
    return frontier


def _exposed(bundle: Bundle, runs: Sequence[Played]) -> int:
    """The attempts after warm-up that some perturbation within the guarantee might end in a wrong command."""
    sheet = scoresheet(bundle, runs)
    sheet = replace(sheet, owners=np.where(sheet.is_warm, sheet.owners, -1))
    return int((exposure_of(sheet, bundle.config).wanted.leads > (threshold_of(bundle) or 0.0)).sum())
