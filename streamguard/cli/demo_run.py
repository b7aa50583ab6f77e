"""The demo: fit, calibrate, simulate, run and report in one process, with a subscriber to what a device would get."""

import asyncio
import os
import threading
import webbrowser
from dataclasses import replace
from pathlib import Path

from streamguard.bundle import Bundle
from streamguard.cli.demo_story import Perturbation, Takeover
from streamguard.cli.describing import proof_line
from streamguard.cli.output import plain, progress, show_rows
from streamguard.cli.watching import View, run_loop, watch
from streamguard.config import Config, StreamGuardError, load_config
from streamguard.config.settings import SourceSettings
from streamguard.dashboard.story import Story
from streamguard.fitting.calibration import calibrate
from streamguard.fitting.fit import fit, with_model
from streamguard.live.engine import Issued
from streamguard.live.lsl.lsl_config import configure_lsl
from streamguard.live.service import Options, Service
from streamguard.paradigms.registry import paradigm_of
from streamguard.recordings import Recording, read_recording
from streamguard.recordings.reading import recordings_in
from streamguard.recordings.synthetic import GENERATORS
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


def run_demo(config_name: str, data: Path | None, duration_s: float, headless: bool) -> None:
    config, own_model = with_model(load_config(config_name))
    training, calibration, played = _recordings(config, data, duration_s)
    kind = "synthetic" if played.synthetic else "real"
    then = ", and calibrating it on another" if calibration else ""
    print(f"Fitting a guard on {len(training)} {kind} recording{'s' * (len(training) > 1)}{then}.", flush=True)
    bundle = fit(config, training, own_model, progress=progress)
    bundle = calibrate(bundle, [calibration]) if calibration else bundle
    guarantee, from_s = bundle.config.policy.guarantee, (played.duration_s + config.policy.warmup_s) / 2
    plan = AttackPlan("adaptive", guarantee or _EPSILON, from_s=from_s, unit_uv=bundle.baseline.unit_uv)
    if config.commands.secret:
        plan = AttackPlan("forge", _FORGED_SIZE, from_s=from_s, aim=config.choices[-1])
    print(proof_line(bundle), flush=True)
    configure_lsl(network=False)
    scenario = Scenario.of(played, bundle, plan)
    attack = (Takeover if config.commands.secret else Perturbation)(bundle, played, plan, scenario.truth)
    show = _Show(bundle, scenario, plan.from_s, attack, played.duration_s / duration_s, headless)
    try:
        run_loop(show.run())
    finally:
        show.view.close()
    print("\nWhat an MQTT subscriber received:")
    show_rows(score(Log(show.received, []), show.truth).headline())
    print()
    show_rows(attack.ending(show.received, show.truth))
    print(attack.moral)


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
    def __init__(
        self,
        bundle: Bundle,
        scenario: Scenario,
        from_s: float,
        attack: Takeover | Perturbation,
        speed: float,
        headless: bool,
    ) -> None:
        name, self._stop = f"streamguard-demo-{os.getpid()}", threading.Event()
        key = trial_key(bundle.config)
        self._service = Service(bundle, Options(name, broker_port=0, guard_id="demo", seed=0, key=key, is_sped_up=True))
        self._player = Player(scenario.script, name, speed, self._stop, key)
        self._from_s = from_s
        self._attack = attack
        self._headless = headless
        kind = "synthetic" if scenario.truth.synthetic else "real"
        self._story = Story(f"The user works undisturbed, on {kind} EEG. An attack will follow.")
        self.truth, self.view = scenario.truth, View()
        self.received: list[Decision] = []
        self._tasks: list[asyncio.Task[None]] = []

    async def run(self) -> None:
        self._service.listeners.append(self._announce)
        try:
            await watch(self._service, self.view, 0, None, self._started, self._story)
        finally:
            self._stop.set()
            for task in self._tasks:
                task.cancel()

    def _started(self, url: str | None) -> None:
        if url and not self._headless:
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
            self.view.say("--- Clean EEG ---", "bold")
            await asyncio.to_thread(self._player.play, self._set_origin, sent=self._finish)
            self._tasks[-1].cancel()
            self._story.line = f"The attack is over. {self._attack.moral}"
            self._story.is_attack = False
            self._story.ending = self._attack.ending(self.received, self.truth)

    def _finish(self) -> None:
        self._service.ended = "Demo finished"

    def _set_origin(self, origin: float) -> None:
        self.truth = self.truth.model_copy(update={"origin": origin})

    def _announce(self, issued: Issued) -> None:
        has_begun = issued.decision.epoch.start - self.truth.origin >= self._from_s
        if has_begun and not self._story.is_attack and not self._service.ended:
            self._story.line = self._attack.opening
            self._story.is_attack = True
            self.view.say(f"--- {self._attack.opening} ---", "bold")
