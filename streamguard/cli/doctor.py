"""`streamguard doctor`."""

import typer

from streamguard.cli import options
from streamguard.cli.output import console, plain


def doctor(
    bundle: options.BundleArgument,
    stream: options.LiveStream,
    markers: options.Markers = None,
    mqtt: options.Mqtt = None,
    guard_id: options.GuardId = "default",
    broker_port: options.BrokerPort = 1883,
    hop: options.Hop = None,
    channels: options.Channels = None,
    rate: options.Rate = None,
    unit: options.Unit = None,
    events: options.Events = None,
    restamp: options.Restamp = False,
    network: options.Network = False,
) -> None:
    """Check a bundle against a live stream and a broker. Exits with 2 if something needs fixing."""
    from streamguard.live.doctor import examine
    from streamguard.live.lsl.lsl_config import configure_lsl
    from streamguard.live.service import Options

    configure_lsl(network)
    given = options.Reading(None, rate, unit, events).live(channels)
    setup = Options(stream, markers, mqtt, broker_port, guard_id, overrides=given, restamp=restamp)
    is_fine, screen = True, console()
    for finding in examine(options.load_bundle(bundle, hop), setup):
        is_fine &= finding.is_fine
        line = f"{'ok ' if finding.is_fine else 'FIX'}  {finding.part:<8} {finding.text}"
        screen.print(plain(line), style=None if finding.is_fine else "red")
    if not is_fine:
        raise typer.Exit(2)
