"""The keyboard's three jobs: calibrating, testing and typing."""

import tomllib
from contextlib import nullcontext, suppress
from pathlib import Path

import typer

from streamguard.bundle import Bundle
from streamguard.checking.delay import found_delay_s
from streamguard.checking.verifying import check_decoder
from streamguard.cli import options, outputs
from streamguard.cli.describing import check_lines
from streamguard.cli.output import plain
from streamguard.config import Config, StreamGuardError
from streamguard.config.files import read_text, write_atomically
from streamguard.fitting.tuning import tune
from streamguard.keyboard.copying import record_copying
from streamguard.keyboard.screen import WARNING, Screen
from streamguard.keyboard.setup import keyboard_config, own_guard, places_of
from streamguard.keyboard.typing import Session
from streamguard.keyboard.typist import APART, DENSE, Typist
from streamguard.live.lsl.capture import Capture, eeg_channels
from streamguard.live.lsl.lsl_config import configure_lsl
from streamguard.live.lsl.streams import marker_names
from streamguard.recordings import Recording
from streamguard.recordings.mne_files import write_fif

_WAIT_S = 30.0


def calibrate(path: Path, is_dense: bool, duration_s: float, source: options.Live, force: bool) -> None:
    if path.suffix != ".fif":
        raise StreamGuardError(f"{path} must end in .fif")
    layout, config_path = DENSE if is_dense else APART, path.with_suffix(".toml")
    for output in (path, config_path):
        outputs.check_output(output, (), force)
    configure_lsl(source.network)
    channels = eeg_channels(source.stream, source.overrides(), _WAIT_S)
    settings = keyboard_config(layout, channels, path.stem)
    recording = _copied(Config.model_validate(tomllib.loads(settings)), source, duration_s)
    write_fif(recording, path)
    write_atomically(config_path, settings.encode())
    print(plain(f"Wrote {path} and {config_path}. Next: streamguard fit {config_path} {path} -o keyboard.sg"))


def test(path: Path, duration_s: float, source: options.Live) -> None:
    bundle = Bundle.load(path)
    configure_lsl(source.network)
    recording = _copied(bundle.config, source, duration_s)
    if (delay_s := found_delay_s(bundle, [recording])) is None:
        print("No other lag of the screen fits better than the guard's own.")
    else:
        change_ms = 1000 * (delay_s - bundle.config.epochs.delay_s)
        (bundle := tune(bundle, {"epochs.delay_s": delay_s})).save(path)
        print(plain(f"The screen's lag has changed by {change_ms:+.0f} ms. {path} now allows for it."))
    check = check_decoder(bundle, [recording])
    print(*map(plain, check_lines(check, bundle.config)), sep="\n")
    if check.verdict != "go":
        raise typer.Exit(1)


def type_text(path: Path, text_path: Path, source: options.Live, broker: options.Broker) -> None:
    if text_path.suffix != ".txt":
        raise StreamGuardError(f"--text {text_path} must end in .txt")
    outputs.check_output(text_path, (), True)
    config = Bundle.load(path).config
    typist = Typist(list(places_of(config)), read_text(text_path) if text_path.exists() else "")
    configure_lsl(source.network)
    markers = marker_names(source.stream, source.markers)[0]
    key = source.secret_key()
    guard = nullcontext((key, lambda: None)) if key else own_guard(path, _as_arguments(source, broker))
    screen = _screen(config)
    session = Session(screen, config, typist, lambda text: write_atomically(text_path, text.encode(), is_private=True))
    with guard as (key, check_guard), suppress(KeyboardInterrupt):
        session.listen(broker.mqtt or f"mqtt://127.0.0.1:{broker.broker_port}", broker.guard_id)
        session.run(markers, key, check_guard)
    print(plain(f"Typed {typist.text!r}, which {text_path} keeps. {screen.n_dropped} frames were dropped."))


def _copied(config: Config, source: options.Live, duration_s: float) -> Recording:
    places_of(config)
    capture = Capture(source.stream, config, source.overrides(), _WAIT_S, listens=False)
    return record_copying(_screen(config), config, capture, duration_s)


def _screen(config: Config) -> Screen:
    print(WARNING, flush=True)
    typer.confirm("Start the lights?", abort=True)
    return Screen(places_of(config), config.model.symbol_hz)


def _as_arguments(source: options.Live, broker: options.Broker) -> list[str]:
    """The same options, for `run`."""
    given = {
        "--stream": source.stream,
        "--markers": source.markers,
        "--channels": source.channels,
        "--rate": source.rate,
        "--unit": source.unit,
        "--mqtt": broker.mqtt,
        "--id": broker.guard_id,
        "--broker-port": broker.broker_port,
    }
    return [f"{name}={value}" for name, value in given.items() if value is not None] + ["--network"] * source.network
