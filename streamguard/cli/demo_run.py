"""The demo: fit, calibrate, simulate, run and report in one process, with a subscriber to what a device would get."""

import asyncio
import secrets
import threading
import webbrowser
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from streamguard.bundle import Bundle
from streamguard.cli.demo_story import Attack, Detected, Perturbation, Takeover
from streamguard.cli.describing import proof_line
from streamguard.cli.output import plain, progress, show_rows
from streamguard.cli.watching import View, run_loop, watch
from streamguard.config import Config, StreamGuardError, load_config
from streamguard.config.settings import SourceSettings
from streamguard.dashboard.story import Story
from streamguard.fitting.calibration import calibrate
from streamguard.fitting.example import example_guard
from streamguard.fitting.fit import fit, with_model
from streamguard.live.lsl.lsl_config import configure_lsl
from streamguard.live.outputs.outbox import Issued
from streamguard.live.service import Options, Service
from streamguard.paradigms.registry import paradigm_of
from streamguard.recordings import Recording, read_recording
from streamguard.recordings.reading import recordings_in
from streamguard.recordings.synthetic import GENERATORS, synthetic
from streamguard.reporting.log import Log
from streamguard.reporting.report import score
from streamguard.simulator.injection import AttackPlan
from streamguard.simulator.outlet import Player
from streamguard.simulator.scenario import Scenario
from streamguard.simulator.sealing import trial_key
from streamguard_client import Decision

_SYNTHETIC = {
    "cvep": ("synthetic-cvep", 52),
    "synthetic": ("synthetic", 75),
    "p300-speller": ("synthetic-speller", 67),
    "ssvep-wheelchair": ("synthetic-flicker", 100),
}
"""A preset's generator, and the least seconds of it that show something."""
_EPSILON = 0.3
_FORGED_SIZE = 0.7
_DETECTED_S = 66
_DETECTED_SHARE = 0.35
"""Of the whole demo's time."""


@dataclass(frozen=True)
class _Act:
    """One guard, undisturbed at first and then attacked."""

    bundle: Bundle
    scenario: Scenario
    from_s: float
    attack: Attack
    speed: float

    @classmethod
    def of(cls, bundle: Bundle, played: Recording, plan: AttackPlan, kind: type[Attack], duration_s: float) -> "_Act":
        scenario = Scenario.of(played, bundle, plan).compared(played, bundle, seed=0)
        return cls(
            bundle, scenario, plan.from_s, kind(bundle, played, plan, scenario.truth), played.duration_s / duration_s
        )


def run_demo(config_name: str | None, data: Path | None, duration_s: float, headless: bool, port: int) -> None:
    if config_name:
        acts = [_act_for(config_name, data, duration_s)]
    elif data:
        raise StreamGuardError("--data needs --config, to say what its recordings are")
    else:
        acts = [_detected(_DETECTED_SHARE * duration_s), _act_for("cvep", None, (1 - _DETECTED_SHARE) * duration_s)]
    configure_lsl(network=False)
    story, view = Story(""), View()
    shows = [
        _Show(act, story, view, opens_page=not headless and act is acts[0], is_last=act is acts[-1]) for act in acts
    ]

    async def run() -> None:
        at = port
        for show in shows:
            at = await show.run(at)
            if not show.is_complete:
                return

    try:
        run_loop(run())
    finally:
        view.close()
    for act, show in zip(acts, shows, strict=True):
        if show.is_complete:
            print(f"\nWhat an MQTT subscriber received, {act.attack.title}:")
            show_rows(score(Log(show.received, []), show.truth).headline())
            print()
            show_rows(act.attack.ending(show.received, show.truth))
            print(act.attack.moral)


def _detected(duration_s: float) -> _Act:
    print("Fitting a guard with detectors on synthetic motor imagery.", flush=True)
    played = synthetic(7, 2, max(duration_s, _DETECTED_S))
    plan = AttackPlan("pgd", _EPSILON, from_s=played.duration_s / 2)
    return _Act.of(example_guard(progress), played, plan, Detected, duration_s)


def _act_for(config_name: str, data: Path | None, duration_s: float) -> _Act:
    config, own_model = with_model(load_config(config_name))
    training, calibration, played = _recordings(config, data, duration_s)
    kind = "synthetic" if played.synthetic else "real"
    then = ", and calibrating it on another" if calibration else ""
    print(
        f"Fitting the guard {config.name!r} on {len(training)} {kind} recording{'s' * (len(training) > 1)}{then}.",
        flush=True,
    )
    bundle = fit(config, training, own_model, progress=progress)
    bundle = calibrate(bundle, [calibration]) if calibration else bundle
    print(proof_line(bundle), flush=True)
    if config.commands.secret:
        plan = AttackPlan("forge", _FORGED_SIZE, from_s=0.45 * played.duration_s, aim=config.choices[-1])
        return _Act.of(bundle, played, plan, Takeover, duration_s)
    from_s = (played.duration_s + config.policy.warmup_s) / 2
    plan = AttackPlan("adaptive", config.policy.guarantee or _EPSILON, from_s=from_s, unit_uv=bundle.baseline.unit_uv)
    return _Act.of(bundle, played, plan, Perturbation, duration_s)


def _recordings(
    config: Config, data: Path | None, duration_s: float
) -> tuple[list[Recording], Recording | None, Recording]:
    """To fit on, to calibrate on and to play. The last two are one user's, and a speller is fitted on that user."""
    # A classifier of flashes or bits is fitted on its own user.
    is_shared = paradigm_of(config).classes_are_commands
    if data is None:
        if config.name not in _SYNTHETIC:
            raise StreamGuardError(f"config {config.name!r} needs its recordings; give their folder with --data")
        generator, least_s = _SYNTHETIC[config.name]
        make = GENERATORS[generator]
        own, played = make(7, 1, 180), make(7, 2, max(duration_s, least_s))
        return ([make(other, 1, 120) for other in range(1, 7)], own, played) if is_shared else ([own], None, played)
    paths = recordings_in(data)
    if not is_shared and paths and paths[-1].suffix == ".mat":
        own, played = (read_recording(paths[-1], SourceSettings(stream=run)) for run in ("train", "test"))
        return [own], None, played
    if not is_shared and len(paths) > 1:
        played, own = (read_recording(path, config.source) for path in paths[-2:])
        return [own], None, played
    if len(paths) < 3:
        raise StreamGuardError(plain(f"the demo needs three recordings or more; {data} has {len(paths)}"))
    # Where each subject has a folder, the played subject stays out of the training.
    training = [path for path in paths[:-2] if path.parent != paths[-1].parent] or paths[:-2]
    *others, own, played = (read_recording(path, config.source) for path in [*training, *paths[-2:]])
    return others, own, played


class _Show:
    def __init__(self, act: _Act, story: Story, view: View, opens_page: bool, is_last: bool) -> None:
        self._act, self._story, self._view = act, story, view
        self._opens_page, self._is_last = opens_page, is_last
        self._stop = threading.Event()
        self._tasks: list[asyncio.Task[None]] = []
        self.truth = act.scenario.truth
        self.received: list[Decision] = []
        self.is_complete = False

    async def run(self, port: int) -> int:
        """Returns the dashboard's port, on which an open page finds the next act."""
        act, key = self._act, trial_key(self._act.bundle.config)
        name = f"streamguard-demo-{secrets.token_hex(4)}"
        self._service = Service(
            act.bundle, Options(name, broker_port=0, guard_id="demo", seed=0, key=key, is_sped_up=True)
        )
        self._player = Player(act.scenario.script, name, act.speed, self._stop, key)
        self._story.line = f"{act.attack.calm} The EEG is {'synthetic' if self.truth.synthetic else 'real'}."
        self._service.listeners.append(self._announce)
        try:
            await watch(self._service, self._view, port, None, self._started, self._story)
        finally:
            self._stop.set()
            for task in self._tasks:
                task.cancel()
        return self._port

    def _started(self, url: str | None) -> None:
        assert url
        self._port = urlsplit(url).port or 0
        if self._opens_page:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        self._tasks.append(asyncio.create_task(self._subscribe()))
        self._tasks[0].add_done_callback(lambda _: self._service.finished.set())

    async def _subscribe(self) -> None:
        async with replace(self._service.endpoint, client_id=None).client() as client:
            await client.subscribe(self._service.topics.decisions(), 1)

            async def listen() -> None:
                async for message in client.messages:
                    self.received.append(Decision.from_json(message.payload))

            self._tasks.append(asyncio.create_task(listen()))
            await asyncio.to_thread(self._player.wait_for_consumer)
            self._view.say(f"--- {self._story.line} ---", "bold")
            await asyncio.to_thread(self._player.play, self._set_origin, sent=self._finish)
            self._tasks[-1].cancel()
            self._story.line = f"The attack is over. {self._act.attack.moral}"
            self._story.is_attack = False
            self._story.ending += self._act.attack.ending(self.received, self.truth)
            self.is_complete = True

    def _finish(self) -> None:
        self._service.ended = "Demo finished" if self._is_last else "Next: another guard"

    def _set_origin(self, origin: float) -> None:
        self.truth = self.truth.model_copy(update={"origin": origin})

    def _announce(self, issued: Issued) -> None:
        has_begun = issued.decision.epoch.start - self.truth.origin >= self._act.from_s
        if has_begun and not self._story.is_attack and not self._service.ended:
            self._story.line = self._act.attack.opening
            self._story.is_attack = True
            self._view.say(f"--- {self._story.line} ---", "bold")
