"""`streamguard simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from streamguard.cli import options, outputs
from streamguard.cli.output import plain, progress
from streamguard.config import StreamGuardError


def simulate(
    recording: options.RecordingArgument,
    name: Annotated[str, typer.Option(help="The LSL stream's name. Markers go out on NAME-markers.")],
    speed: Annotated[float, typer.Option(help="Times real time.")] = 1.0,
    truth: options.TruthOutput = None,
    bundle: Annotated[
        Path | None, typer.Option(help="The guard to attack. It also gives the truth file its labels.")
    ] = None,
    hop: options.Hop = None,
    attack: options.Attack = None,
    aim: options.Aim = None,
    epsilon: options.Epsilon = 0.1,
    fraction: options.Fraction = 1.0,
    inject: options.Inject = options.InjectionPoint.stream,
    attack_from: options.AttackFrom = 0.0,
    attack_data: options.AttackData = None,
    fault: options.Faults = None,
    attack_seed: options.AttackSeed = 0,
    stream: options.FileStream = None,
    rate: options.Rate = None,
    unit: options.Unit = None,
    events: options.Events = None,
    network: options.Network = False,
    force: options.Force = False,
) -> None:
    """Replay a recording over LSL, with an attack or faults. It starts when a consumer connects."""
    if inject == "epoch":
        raise StreamGuardError("an LSL stream carries raw samples, so --inject epoch needs `replay` or `evaluate`")
    from streamguard.live.lsl.lsl_config import configure_lsl
    from streamguard.simulator.injection import AttackPlan
    from streamguard.simulator.outlet import Player
    from streamguard.simulator.scenario import Scenario

    outputs.check_output(truth, (outputs.TRUTH,), force, recording, bundle, *(attack_data or ()))
    configure_lsl(network)
    loaded = options.load_bundle(bundle, hop) if bundle else None
    reading, paths = options.Reading(stream, rate, unit, events), [recording, *(attack_data or ())]
    clean, *data = reading.files(paths, loaded.config, loaded.rebuilt) if loaded else reading.files(paths)
    plan = AttackPlan(attack or "adaptive", epsilon, fraction, "stream", attack_from, tuple(data), attack_seed, aim=aim)
    scenario = Scenario.of(clean, loaded, plan if attack or aim else None, fault or ())
    player = Player(scenario.script, name, speed)
    print(plain(f"Streams {name!r} and {name + '-markers'!r} are up; waiting for a consumer."), flush=True)
    player.wait_for_consumer()

    def started(origin: float) -> None:
        if truth:
            scenario.truth.model_copy(update={"origin": origin}).save(truth)

    with progress("playing", round(clean.duration_s)) as advance:
        player.play(started, advance)
    print(f"Sent {clean.duration_s:.0f} s of signal.")
