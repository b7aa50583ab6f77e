"""`streamguard simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from streamguard.cli import options, outputs
from streamguard.cli.output import plain, progress
from streamguard.config import StreamGuardError, kinds


def simulate(
    *,
    recording: options.RecordingArgument,
    name: Annotated[str, typer.Option(help="The LSL stream's name. Markers go out on NAME-markers.")],
    speed: Annotated[float, typer.Option(help="Times real time.")] = 1.0,
    truth: options.TruthOutput = None,
    bundle: Annotated[
        Path | None, typer.Option(help="The guard to attack. It also gives the truth file its labels.")
    ] = None,
    hop: options.Hop = None,
    network: options.Network = False,
    attack_options: options.AttackOptions,
    source: options.Files,
    force: options.Force = False,
) -> None:
    """Replay a recording over LSL, with an attack or faults. It starts when a consumer connects.

    With --key it seals its markers.
    """
    if attack_options.inject == "epoch":
        raise StreamGuardError("an LSL stream carries raw samples, so --inject epoch needs `replay` or `evaluate`")
    from streamguard.live.lsl.lsl_config import configure_lsl
    from streamguard.simulator.outlet import Player

    outputs.check_output(truth, (kinds.TRUTH,), force, recording, bundle, *(attack_options.attack_data or ()))
    configure_lsl(network)
    loaded = options.load_bundle(bundle, hop) if bundle else None
    scenario = attack_options.scenario(recording, source, loaded)
    duration_s = len(scenario.script.samples) / scenario.script.sfreq
    player = Player(scenario.script, name, speed, key=source.secret_key())
    print(plain(f"Streams {name!r} and {name + '-markers'!r} are up; waiting for a consumer."), flush=True)
    player.wait_for_consumer()

    def started(origin: float) -> None:
        if truth:
            scenario.truth.model_copy(update={"origin": origin}).save(truth)

    with progress("playing", round(duration_s)) as advance:
        player.play(started, advance)
    print(f"Sent {duration_s:.0f} s of signal.")
