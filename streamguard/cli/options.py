"""Options that several commands share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

import typer
from pydantic import ValidationError

from streamguard.config import Config, StreamGuardError
from streamguard.config.errors import explain
from streamguard.config.settings import SourceSettings
from streamguard.config.units import plain_unit
from streamguard_client.sealing import read_key

if TYPE_CHECKING:
    from streamguard.bundle import Bundle
    from streamguard.live.lsl.streams import Overrides
    from streamguard.recordings import Recording
    from streamguard.simulator.scenario import Scenario


class InjectionPoint(StrEnum):
    stream = "stream"
    epoch = "epoch"


BundleArgument = Annotated[Path, typer.Argument(help="A bundle from `fit` or `calibrate`.")]
RecordingArgument = Annotated[Path, typer.Argument(help="An EEG file, or synthetic:SUBJECT:SESSION.")]
RecordingsArgument = Annotated[list[Path], typer.Argument(help="EEG files, or synthetic:SUBJECT:SESSION.")]
ConfigArgument = Annotated[str, typer.Argument(help="A TOML file or a preset's name.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Force = Annotated[bool, typer.Option("--force", help="Write over a file of another kind.")]
Seed = Annotated[int, typer.Option(min=0, max=2**62, help="Seed of everything random.")]
SecretSeed = Annotated[int | None, typer.Option("--seed", min=0, help="Seed of dropout. By default secret and fresh.")]

FileStream = Annotated[str | None, typer.Option("--stream", help="The EEG stream of an XDF file, or a MAT file's run.")]
Rate = Annotated[float | None, typer.Option("--rate", help="The true sampling rate in Hz, if unstated or wrong.")]
Unit = Annotated[str | None, typer.Option("--unit", help="V, mV, uV or nV, if unstated or wrong.")]

Events = Annotated[
    list[str] | None,
    typer.Option("--events", help="The channel that holds the events, if its name does not say. Repeatable."),
]
Key = Annotated[Path | None, typer.Option("--key", help="The file of the key that the markers are sealed with.")]

LiveStream = Annotated[str, typer.Option("--stream", help="The name or source id of the LSL EEG stream.")]
AnyStream = Annotated[
    str | None, typer.Option("--stream", help="The LSL stream to record; with files, an XDF's stream or a MAT's run.")
]
Prompt = Annotated[bool, typer.Option("--prompt", help="Show the cues in the terminal, in place of a marker stream.")]
Markers = Annotated[
    str | None,
    typer.Option(
        "--markers", help="The LSL marker stream. Default: STREAM-markers, STREAM-annotations or a trigger channel."
    ),
]
Channels = Annotated[
    str | None, typer.Option("--channels", help="The stream's labels in order, comma-separated, if unstated or wrong.")
]
Hop = Annotated[
    float | None,
    typer.Option("--hop", min=0.005, max=600, help="Judge sliding windows this many seconds apart, not cues."),
]
Mqtt = Annotated[
    str | None, typer.Option("--mqtt", help="mqtt://HOST:PORT or mqtts://HOST:PORT. Default: the embedded broker.")
]
GuardId = Annotated[str, typer.Option("--id", help="The guard's name in its topics.")]
BrokerPort = Annotated[int, typer.Option("--broker-port", min=0, max=65535, help="The embedded broker's port.")]
Restamp = Annotated[
    bool,
    typer.Option(
        "--restamp", help="Time samples by arrival, for a source whose clock is off. Upstream delay then goes unseen."
    ),
]
Network = Annotated[bool, typer.Option("--network", help="Let LSL reach other machines.")]

Attack = Annotated[str | None, typer.Option("--attack", help="An attack's name, such as pgd, adaptive or forge.")]
Aim = Annotated[
    str | None,
    typer.Option("--aim", help="Forge this character, or this move while the user is idle. Implies an attack."),
]
Epsilon = Annotated[
    float | None,
    typer.Option(
        "--epsilon", help="The attack's L-infinity bound (default 0.1), or the size of a forged response (1)."
    ),
]
Fraction = Annotated[float, typer.Option("--fraction", help="The share of trials to attack.")]
Inject = Annotated[InjectionPoint, typer.Option("--inject", help="Before the filter, or before the classifier.")]
AttackFrom = Annotated[float, typer.Option("--attack-from", min=0, help="Leave the first seconds clean.")]
AttackSeed = Annotated[int, typer.Option("--attack-seed", min=0, help="Seed of the attack's random choices.")]
AttackData = Annotated[
    list[Path] | None, typer.Option("--attack-data", help="A recording on which the attacker practises. Repeatable.")
]
Faults = Annotated[
    list[str] | None, typer.Option("--fault", help="NAME[@START[+SECONDS]], such as gap@30+2. Repeatable.")
]
TruthOutput = Annotated[Path | None, typer.Option("--truth", help="Write what was really done here, for `report`.")]


@dataclass(frozen=True, kw_only=True)
class Group:
    """Options that several commands share. A command takes the group as one parameter: see `spread`."""


@dataclass(frozen=True, kw_only=True)
class Files(Group):
    """What the options say of the recordings that a command reads."""

    stream: FileStream = None
    rate: Rate = None
    unit: Unit = None
    events: Events = None
    key: Key = None

    def secret_key(self) -> bytes | None:
        return read_key(self.key) if self.key else None

    def over(self, base: SourceSettings) -> SourceSettings:
        unit = self.unit and plain_unit(self.unit)
        given = {"stream": self.stream, "rate_hz": self.rate, "unit": unit, "events": self.events or None}
        try:
            return SourceSettings.model_validate(base.model_dump() | {k: v for k, v in given.items() if v is not None})
        except ValidationError as error:
            raise StreamGuardError(f"--rate: {explain(error)}") from error

    def read(
        self, paths: Sequence[Path] | None, config: Config | None = None, unread: Sequence[str] = ()
    ) -> list[Recording]:
        """`unread` are channels that a guard rebuilds, so a file may mark them bad."""
        from streamguard.recordings import read_recording

        source = self.over(config.source if config else SourceSettings()).keeping(unread)
        needed = (*config.signal.channels, *config.signal.reference_channels) if config else ()
        return [read_recording(path, source, needed, key=self.secret_key()) for path in paths or ()]


@dataclass(frozen=True, kw_only=True)
class Live(Files):
    """The same of a live stream."""

    stream: LiveStream = field()
    markers: Markers = None
    channels: Channels = None
    network: Network = False

    def overrides(self) -> Overrides:
        from streamguard.live.lsl.streams import Overrides

        given = self.over(SourceSettings())
        labels = tuple(map(str.strip, self.channels.split(","))) if self.channels else None
        return Overrides(labels, given.rate_hz, given.unit, given.events)


@dataclass(frozen=True, kw_only=True)
class FilesOrLive(Live):
    stream: AnyStream = None  # type: ignore[assignment]
    prompt: Prompt = False


@dataclass(frozen=True, kw_only=True)
class Broker(Group):
    mqtt: Mqtt = None
    guard_id: GuardId = "default"
    broker_port: BrokerPort = 1883


@dataclass(frozen=True, kw_only=True)
class AttackOptions(Group):
    """What is done to a recording that is played."""

    attack: Attack = None
    aim: Aim = None
    epsilon: Epsilon = None
    fraction: Fraction = 1.0
    inject: Inject = InjectionPoint.stream
    attack_from: AttackFrom = 0.0
    attack_data: AttackData = None
    attack_seed: AttackSeed = 0
    fault: Faults = None

    def scenario(self, recording: Path, source: Files, bundle: Bundle | None, seed: int = 0) -> Scenario:
        """`seed` is the guard's, for its run without the attack."""
        from streamguard.simulator.injection import AttackPlan
        from streamguard.simulator.scenario import Scenario
        from streamguard.simulator.takeover import TAKEOVERS, USUAL_SIZE

        paths = [recording, *(self.attack_data or ())]
        clean, *data = source.read(paths, bundle.config, bundle.rebuilt) if bundle else source.read(paths)
        name = self.attack or ("forge" if bundle and bundle.config.commands.secret else "adaptive")
        plan = AttackPlan(
            name=name,
            epsilon=(USUAL_SIZE if name in TAKEOVERS else 0.1) if self.epsilon is None else self.epsilon,
            fraction=self.fraction,
            inject=self.inject.value,
            from_s=self.attack_from,
            data=tuple(data),
            seed=self.attack_seed,
            aim=self.aim,
        )
        scenario = Scenario.of(clean, bundle, plan if self.attack or self.aim else None, self.fault or ())
        return scenario.compared(clean, bundle, seed) if bundle else scenario


def spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer wants it, with each group's fields as parameters of their own."""
    groups: dict[str, type[Group]] = {}
    parameters = []
    for name, parameter in signature(command, eval_str=True).parameters.items():
        kind = parameter.annotation
        if not (isinstance(kind, type) and issubclass(kind, Group)):
            parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))
            continue
        groups[name] = kind
        hints = get_type_hints(kind, include_extras=True)
        parameters += [one.replace(annotation=hints[one.name]) for one in signature(kind).parameters.values()]

    @wraps(command)
    def gathered(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{one.name: values.pop(one.name) for one in fields(group)})
        command(**values)

    gathered.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {one.name: one.annotation for one in parameters}
    return gathered


def load_bundle(path: Path, hop_s: float | None) -> Bundle:
    from streamguard.bundle import Bundle

    return Bundle.load(path).with_hop(hop_s)
