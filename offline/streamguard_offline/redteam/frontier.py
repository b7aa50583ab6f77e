"""Commands served against wrong commands, at each guarantee, through the guard's own command rule."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streamguard.bundle import Bundle
from streamguard.bundle.scorecard import GUARANTEES, Price
from streamguard.checking.estimates import as_if, estimate
from streamguard.checking.scoresheet import scoresheet
from streamguard.checking.verdicts import on_rates
from streamguard.config import revised
from streamguard.evaluation.attempts import AttemptTable
from streamguard.evaluation.play import Played, play
from streamguard.evaluation.statistics import Share
from streamguard.guard.check_status import threshold_of
from streamguard.guard.exposure import exposure_of
from streamguard.recordings import Recording


def frontier_of(bundle: Bundle, recordings: Sequence[Recording]) -> list[Price]:
    """Each row is what the user would get by taking that guarantee, under any rate that they have stated."""
    frontier = []
    for guarantee in sorted({*GUARANTEES, bundle.config.policy.guarantee}) if bundle.witness else ():
        if (guard := _taking(bundle, guarantee)) is None:
            continue
        runs = [play(guard, one) for one in recordings]
        if (tally := AttemptTable.of(runs).tally).attempts:
            is_held = guard.config.needs_check and threshold_of(guard) is None
            n_exposed = None if not guarantee else 0 if is_held else _exposed(guard, runs)
            frontier.append(Price.of(tally, guarantee, bundle.least_unit_uv, n_exposed))
    return frontier


def _taking(bundle: Bundle, guarantee: float) -> Bundle | None:
    """With the threshold that its check would have given. None if the check says nothing of that guarantee."""
    if guarantee == bundle.config.policy.guarantee:
        return bundle
    config, check = revised(bundle.config, policy={"guarantee": guarantee}), bundle.stored_check
    guard = bundle.under(config)
    if not (config.needs_check and check):
        return guard
    if not check.scoresheet.guarantee or (sheet := as_if(check.scoresheet, config)) is None:
        return None
    check = replace(check, scoresheet=sheet, basis=np.frombuffer(guard.basis, np.uint8))
    tally = estimate(sheet, config)
    is_go = tally is not None and on_rates(config, check, tally).outcome.verdict == "go"
    return replace(guard, stored_check=check if is_go else None)


def _exposed(bundle: Bundle, runs: Sequence[Played]) -> int:
    """The attempts after warm-up that some perturbation within the guarantee might end in a wrong command."""
    sheet = scoresheet(bundle, runs)
    sheet = replace(sheet, owners=np.where(sheet.is_warm, sheet.owners, -1))
    return int((exposure_of(sheet, bundle.config).wanted.leads > (threshold_of(bundle) or 0.0)).sum())


def shares_of(price: Price) -> list[Share]:
    """The right, wrong and undecided attempts, with their counts and intervals."""
    fractions = price.right_accepted, price.wrong_accepted, price.rejected
    return [Share.counted(round(one * price.attempts), price.attempts) for one in fractions]
