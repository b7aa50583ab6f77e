"""The two commands that this package adds to `streamguard`. Their work is imported only when they run."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import streamguard_offline
from streamguard.cli import options, outputs
from streamguard.cli.output import plain, progress
from streamguard.config import kinds

Folder = Annotated[Path, typer.Option("-o", "--output", help="The folder for the results.")]


class ProfileName(StrEnum):
    paper = "paper"
    reduced = "reduced"
    quick = "quick"


def benchmark(
    config: options.ConfigArgument,
    output: Folder,
    data: Annotated[
        Path | None, typer.Option(help="The data set's folder. Without it, open data sets are downloaded.")
    ] = None,
    profile: Annotated[
        ProfileName, typer.Option(help="How much of the paper's computation to do.")
    ] = ProfileName.paper,
    quick: Annotated[bool, typer.Option("--quick", help="The same as --profile quick.")] = False,
    jobs: Annotated[int, typer.Option(min=1, help="Local cores to use.")] = 1,
    scheduler: Annotated[str | None, typer.Option(help="Run on the Dask scheduler at this address.")] = None,
    seed: options.Seed = 0,
    force: options.Force = False,
) -> None:
    """Reproduce Chen and Wu's Tables I-VI and Figures 2-3. Run it again to resume."""
    from streamguard_offline.paper.benchmark import OUTPUTS

    outputs.check_folder(output, OUTPUTS, kinds.BENCHMARK, force)
    chosen, say = "quick" if quick else profile.value, partial(print, flush=True)
    streamguard_offline.benchmark(
        config, output, data=data, profile=chosen, jobs=jobs, scheduler=scheduler, seed=seed, progress=progress, say=say
    )
    print(plain(f"Wrote the {chosen} profile's results; open {output / 'report.html'}"))


def evaluate(
    *,
    bundle: options.BundleArgument,
    recordings: options.RecordingsArgument,
    output: Folder,
    attack: Annotated[list[str] | None, typer.Option(help="Only this attack. Repeatable.")] = None,
    epsilon: Annotated[
        list[float] | None,
        typer.Option(min=0, max=100, help="Instead of 0.01 to 0.3; with a secret, 1 and 3. Repeatable."),
    ] = None,
    aim: options.Aim = None,
    hop: options.Hop = None,
    inject: options.Inject = options.InjectionPoint.stream,
    attack_data: options.AttackData = None,
    trials: Annotated[int, typer.Option(min=1, help="The most trials to attack in each recording.")] = 60,
    effort: Annotated[float, typer.Option(min=0.01, max=100, help="Multiplies every attack's steps.")] = 1.0,
    sustained: Annotated[bool, typer.Option(help="Also run each attack without pause, with the alarm on.")] = True,
    seed: options.Seed = 0,
    source: options.Files,
    force: options.Force = False,
) -> None:
    """Attack one guard with everything, and report what gets through."""
    from streamguard_offline.redteam.result import OUTPUTS

    outputs.check_folder(output, OUTPUTS, kinds.EVALUATION, force)
    loaded = options.load_bundle(bundle, hop)
    read = partial(source.read, config=loaded.config, unread=loaded.rebuilt)
    result = streamguard_offline.evaluate(
        bundle,
        read(recordings),
        attacks=attack,
        epsilons=epsilon,
        inject=inject.value,
        aim=aim,
        hop_s=hop,
        attack_data=read(attack_data),
        trials=trials,
        effort=effort,
        sustained=sustained,
        seed=seed,
        progress=progress,
    )
    result.save(output)
    for line in str(result).splitlines():
        print(plain(line))
    print(plain(f"Wrote {output / 'evaluation.json'} and {output / 'report.html'}"))
