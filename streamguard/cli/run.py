"""`streamguard run`."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from streamguard.cli import options, outputs
from streamguard.config import kinds


class Mode(StrEnum):
    enforce = "enforce"
    shadow = "shadow"


def run(
    *,
    bundle: options.BundleArgument,
    log: Annotated[Path | None, typer.Option(help="Append each decision to this JSON Lines file.")] = None,
    mode: Annotated[Mode, typer.Option(help="Shadow mode publishes where no device listens.")] = Mode.enforce,
    ignore_no_go: Annotated[
        bool, typer.Option("--ignore-no-go", help="Give commands although the bundle's last check was a no-go.")
    ] = False,
    check_hours: Annotated[
        float, typer.Option(min=0, help="How long after `verify` a stated rate's threshold is trusted.")
    ] = 12,
    dashboard: Annotated[bool, typer.Option("--dashboard", help="Serve the page, /metrics and /healthz.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The dashboard's port; 0 picks a free one.")] = 8765,
    duration: Annotated[float | None, typer.Option(min=0.001, help="Stop after this many seconds.")] = None,
    seed: options.SecretSeed = None,
    hop: options.Hop = None,
    restamp: options.Restamp = False,
    lsl_out: Annotated[bool, typer.Option("--lsl-out", help="Also send decisions as an LSL marker stream.")] = False,
    save_rejected: Annotated[
        Path | None, typer.Option(help="Keep rejected epochs in this folder. EEG is personal data.")
    ] = None,
    save_limit: Annotated[int, typer.Option(min=1, help="The most epochs to keep there; the oldest go first.")] = 200,
    source: options.Live,
    broker: options.Broker,
    force: options.Force = False,
) -> None:
    """Guard a live LSL stream, and publish accept or reject over MQTT."""
    from streamguard.cli.watching import View, run_loop, watch
    from streamguard.live.bundle_file import BundleFile
    from streamguard.live.lsl.lsl_config import configure_lsl
    from streamguard.live.service import Options, Service

    outputs.check_output(log, kinds.LOGS, force, bundle, source.key)
    configure_lsl(source.network)
    setup = Options(
        stream=source.stream,
        markers=source.markers,
        **asdict(broker),
        mode=mode.value,
        log=log,
        seed=seed,
        overrides=source.overrides(),
        restamp=restamp,
        ignores_no_go=ignore_no_go,
        check_hours=check_hours,
        lsl_out=lsl_out,
        save_rejected=save_rejected,
        most_saved=save_limit,
        key=source.secret_key(),
    )
    service, view = Service(BundleFile(bundle, hop), setup), View()
    if log and force and kinds.holds_other_than(kinds.LOGS, log):
        log.resolve().unlink()
    try:
        run_loop(watch(service, view, port if dashboard else None, duration))
    finally:
        view.close()
