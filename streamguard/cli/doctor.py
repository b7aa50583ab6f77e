"""`streamguard doctor`."""

from dataclasses import asdict

import typer

from streamguard.cli import options
from streamguard.cli.output import console, plain


def doctor(
    *,
    bundle: options.BundleArgument,
    hop: options.Hop = None,
    restamp: options.Restamp = False,
    source: options.Live,
    broker: options.Broker,
) -> None:
    """Check a bundle against a live stream and a broker. Exits with 2 if something needs fixing."""
    from streamguard.live.doctor import examine
    from streamguard.live.lsl.lsl_config import configure_lsl
    from streamguard.live.service import Options

    configure_lsl(source.network)
    setup = Options(
        source.stream,
        source.markers,
        **asdict(broker),
        overrides=source.overrides(),
        restamp=restamp,
        key=source.secret_key(),
    )
    is_fine, screen = True, console()
    for finding in examine(options.load_bundle(bundle, hop), setup):
        is_fine &= finding.is_fine
        line = f"{'ok ' if finding.is_fine else 'FIX'}  {finding.part:<8} {finding.text}"
        screen.print(plain(line), style=None if finding.is_fine else "red")
    if not is_fine:
        raise typer.Exit(2)
