"""`streamguard replay`."""

from pathlib import Path
from typing import Annotated

import typer

from streamguard.cli import options, outputs
from streamguard.cli.output import plain
from streamguard.config.files import write_atomically


def replay(
    bundle: options.BundleArgument,
    recording: options.RecordingArgument,
    log: Annotated[Path, typer.Option(help="Write the decisions to this JSON Lines file.")],
    truth: options.TruthOutput = None,
    seed: options.SecretSeed = None,
    hop: options.Hop = None,
    attack: options.Attack = None,
    aim: options.Aim = None,
    epsilon: options.Epsilon = 0.1,
    fraction: options.Fraction = 1.0,
    inject: options.Inject = options.InjectionPoint.stream,
    attack_from: options.AttackFrom = 0.0,
    attack_data: options.AttackData = None,
    attack_seed: options.AttackSeed = 0,
    fault: options.Faults = None,
    stream: options.FileStream = None,
    rate: options.Rate = None,
    unit: options.Unit = None,
    events: options.Events = None,
    force: options.Force = False,
) -> None:
    """Put a recording through the guard at full speed, with no network."""
    from streamguard.simulator import replay as replaying
    from streamguard.simulator.injection import AttackPlan
    from streamguard.simulator.scenario import Scenario

    outputs.check_output(log, (outputs.REPLAY_LOG,), force, bundle, recording, truth, *(attack_data or ()))
    outputs.check_output(truth, (outputs.TRUTH,), force, bundle, recording, *(attack_data or ()))
    loaded = options.load_bundle(bundle, hop)
    reading = options.Reading(stream, rate, unit, events)
    clean, *data = reading.files([recording, *(attack_data or ())], loaded.config, loaded.rebuilt)
    plan = AttackPlan(
        attack or "adaptive", epsilon, fraction, inject.value, attack_from, tuple(data), attack_seed, aim=aim
    )
    scenario = Scenario.of(clean, loaded, plan if attack or aim else None, fault or ())
    decisions = list(replaying.replay(loaded, scenario.script, seed, scenario.epoch_changes))
    write_atomically(log, "".join(decision.to_json() + "\n" for decision in decisions).encode())
    if truth:
        scenario.truth.save(truth)
    print(plain(f"Wrote {len(decisions)} decisions to {log}; {sum(one.accepted for one in decisions)} accept."))
