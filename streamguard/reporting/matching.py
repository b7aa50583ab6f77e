"""Whether a truth file is of the same run as a log."""

from streamguard.config import StreamGuardError
from streamguard.evaluation.pairs import MATCH_S, Pair, pair_up
from streamguard.evaluation.truth import Truth
from streamguard.reporting.runs import by_run
from streamguard_client.decision import REPLAY_PREFIX, Decision


def checked_pairs(decisions: list[Decision], truth: Truth) -> list[Pair]:
    """Of the runs that the truth file can be of. Raises if there is none."""
    pairs, objections = [], []
    for run in by_run(decisions):
        own = pair_up(run, truth)
        if objection := _objection(run, own, truth):
            objections.append(objection)
        else:
            pairs += own
    if objections and not pairs:
        raise StreamGuardError(f"{objections[0]}; are the log and the truth file from the same run?")
    return pairs


def _objection(run: list[Decision], pairs: list[Pair], truth: Truth) -> str | None:
    scenario = run[0].run.split("-")[2:] if run[0].run.startswith(REPLAY_PREFIX) else []
    if scenario and truth.scenario and scenario != [truth.scenario]:
        return f"the log is a replay of other signal than the truth file's {truth.recording} with its attack and faults"
    starts = [epoch.start for epoch in truth.epochs]
    first, last = min(starts, default=0), max(starts, default=-1)
    inside = [one for one in run if first - MATCH_S <= one.epoch.start - truth.origin <= last + MATCH_S]
    if not pairs or (truth.epochs and not inside and not truth.faults):
        return "no decision falls on an epoch of the truth file"
    if truth.faults or truth.is_selection:
        return None
    if len(pairs) < len(inside) / 2:
        return f"only {len(pairs)} of {len(inside)} decisions fall on an epoch of the truth file"
    cued = {(p.decision.epoch.marker, p.truth.label) for p in pairs if p.decision.epoch.marker and p.truth.label}
    if len(cued) > len(dict(cued)):
        return "the log's markers contradict the truth file's labels"
    return None
