"""`streamguard replay`."""

import secrets
from pathlib import Path
from typing import Annotated

import typer

from streamguard.cli import options, outputs
from streamguard.cli.output import plain, progress, show_rows
from streamguard.config import kinds
from streamguard.config.files import write_atomically


def replay(
    *,
    bundle: Annotated[Path, typer.Argument(help="A bundle, or `synthetic` for an example guard that is fitted now.")],
    recording: options.RecordingArgument,
    log: Annotated[Path, typer.Option(help="Write the decisions to this JSON Lines file.")],
    truth: options.TruthOutput = None,
    seed: options.SecretSeed = None,
    hop: options.Hop = None,
    attack_options: options.AttackOptions,
    source: options.Files,
    force: options.Force = False,
) -> None:
    """Put a recording through the guard at full speed, with no network."""
    from streamguard.evaluation.pairs import pair_up
    from streamguard.fitting.example import EXAMPLE, example_guard
    from streamguard.reporting.log import Log
    from streamguard.reporting.report import score
    from streamguard.simulator import replay as replaying
    from streamguard.simulator.sealing import trial_key

    outputs.check_output(log, (kinds.REPLAY_LOG,), force, bundle, recording, truth, *(attack_options.attack_data or ()))
    outputs.check_output(truth, (kinds.TRUTH,), force, bundle, recording, *(attack_options.attack_data or ()))
    is_example = str(bundle) == EXAMPLE and not bundle.exists()
    loaded = example_guard(progress).with_hop(hop) if is_example else options.load_bundle(bundle, hop)
    seed = secrets.randbits(128) if seed is None else seed
    scenario = attack_options.scenario(recording, source, loaded, seed)
    key = source.secret_key()
    if key is None and scenario.truth.attack:
        key = trial_key(loaded.config)
    decisions = list(replaying.replay(loaded, scenario.script, seed, scenario.epoch_changes, key))
    write_atomically(log, "".join(decision.to_json() + "\n" for decision in decisions).encode(), is_private=True)
    played = scenario.truth.model_copy(update={"origin": replaying.origin(scenario.script)})
    if truth:
        played.save(truth)
    print(plain(f"Wrote {len(decisions)} decisions to {log}."))
    report = score(Log(decisions, []), played, pair_up)
    show_rows([*(("Note", note) for note in report.notes), *report.headline(), *report.detection()])
