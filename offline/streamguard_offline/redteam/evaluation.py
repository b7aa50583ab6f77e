"""`evaluate`: the battery on each recording, and a plain statement."""

from collections.abc import Sequence
from pathlib import Path

from streamguard.attacks.stand_in import knowledge_of
from streamguard.bundle import Bundle
from streamguard.config import StreamGuardError
from streamguard.config.progress import Progress, silent
from streamguard.evaluation.play import without_rates
from streamguard.guard.check_status import threshold_of
from streamguard.paradigms.registry import paradigm_of
from streamguard.recordings import Recording
from streamguard_offline.redteam import secret, statement
from streamguard_offline.redteam.battery import Plan, attack_recording, count_steps
from streamguard_offline.redteam.frontier import frontier_of
from streamguard_offline.redteam.result import Evaluation, Setting
from streamguard_offline.redteam.runs import sampled
from streamguard_offline.redteam.summary import summarise
from streamguard_offline.redteam.whole import attack_plans, attack_whole


def run_evaluation(
    bundle: Bundle, recordings: Sequence[Recording], plan: Plan, progress: Progress = silent, path: Path | None = None
) -> Evaluation:
    """`path` is the bundle's file, for the advice."""
    if bundle.config.commands.secret:
        return _of_secret(bundle, recordings, plan, progress)
    if not bundle.config.epochs.markers:
        raise StreamGuardError("evaluate must know the right commands, but this guard has no epochs.markers")
    if not plan.usable:
        raise StreamGuardError(f"{', '.join(plan.attacks)} can attack only at the stream")
    paradigm = paradigm_of(bundle.config)
    # A flash is no command, so a speller has only whole commands to attack.
    by_epochs = paradigm.classes_are_commands
    if plan.inject != "stream" and (plan.aim or not by_epochs):
        raise StreamGuardError("a whole command is forged in the raw samples, so this needs --inject stream")
    memo: dict[str, object] = {}
    is_unchecked = bundle.config.needs_check and threshold_of(bundle) is None
    if is_unchecked:
        bundle = bundle.under(without_rates(bundle.config))
    cued = bundle.under(paradigm_of(bundle.config).by_epochs())
    # A wrong file is named before any attack runs.
    first, *_ = [sampled(cued, recording, 1) for recording in recordings]
    is_weak = not knowledge_of(cued, first.prepared, memo).is_complete
    kind = "synthetic" if any(recording.synthetic for recording in recordings) else "real"
    steps = by_epochs * count_steps(cued, plan) + len(attack_plans(bundle, plan)) + 1
    with progress("attacking", steps * len(recordings)) as advance:
        whole = attack_whole(bundle, recordings, plan, {}, advance)
        records = [attack_recording(cued, one, plan, memo, advance) for one in recordings if by_epochs]
    summary = summarise(records) if records else None
    frontier = frontier_of(bundle, recordings)
    said = [
        *([statement.UNCHECKED] if is_unchecked else ()),
        *statement.rates(bundle),
        *statement.caveats(bundle, recordings, plan, summary, is_weak),
        *(statement.findings(cued, summary, kind, is_weak) if summary else ()),
        *whole.lines(kind),
    ]
    advice = statement.advice(bundle, summary, frontier, path) if summary else [statement.SPELLER_ADVICE]
    names = [Path(recording.name).name for recording in recordings]
    return Evaluation(said, advice, frontier, whole, is_weak, kind, summary, Setting(bundle, plan, names))


def _of_secret(bundle: Bundle, recordings: Sequence[Recording], plan: Plan, progress: Progress) -> Evaluation:
    if plan.inject != "stream":
        raise StreamGuardError("a secret guard is attacked in the raw samples, so this needs --inject stream")
    kind = "synthetic" if any(recording.synthetic for recording in recordings) else "real"
    with progress("attacking", (len(attack_plans(bundle, plan)) + 1) * len(recordings)) as advance:
        whole = attack_whole(bundle, recordings, plan, {}, advance)
    said = [*statement.already_seen(bundle, recordings), *secret.findings(bundle, whole), *whole.lines(kind)]
    names = [Path(recording.name).name for recording in recordings]
    return Evaluation(said, [secret.ADVICE], [], whole, False, kind, None, Setting(bundle, plan, names))
