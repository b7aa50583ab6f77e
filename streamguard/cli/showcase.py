"""The demo: fit, calibrate, simulate, run and report in one process, with a subscriber to what a device would get."""

import asyncio
import os
import secrets
import threading
import webbrowser
from dataclasses import replace
from pathlib import Path

from streamguard.cli.describing import proof_line
from streamguard.cli.output import plain, progress, show_rows
from streamguard.cli.watching import View, run_loop, watch
from streamguard.config import Config, StreamGuardError, load_config
from streamguard.config.settings import SourceSettings
from streamguard.fitting.calibration import calibrate
from streamguard.fitting.fit import fit, with_model
from streamguard.guard.bundle import Bundle
from streamguard.guard.commands.registry import rule_for
from streamguard.live.engine import Issued
from streamguard.live.lsl.lsl_config import configure_lsl
from streamguard.live.service import Options, Service
from streamguard.messages import Decision
from streamguard.recordings import Recording, read_recording
from streamguard.recordings.reading import recordings_in
from streamguard.recordings.synthetic import GENERATORS
from streamguard.reporting.log import Log
from streamguard.reporting.pairs import commands_by_occasion, occasion, pair_up
from streamguard.reporting.report import score
from streamguard.reporting.statistics import Share
from streamguard.simulator.injection import AttackPlan
from streamguard.simulator.outlet import Player
from streamguard.simulator.replay import replay
from streamguard.simulator.scenario import Scenario
from streamguard.simulator.script import Script
from streamguard.simulator.truth import Truth
from streamguard_client.sealing import KEY_BYTES

_SYNTHETIC = {
    "cvep": ("synthetic-cvep", 52),
    "synthetic": ("synthetic", 75),
    "p300-speller": ("synthetic-speller", 67),
    "ssvep-wheelchair": ("synthetic-flicker", 100),
}
"""A preset's generator, and the least seconds of it that show something."""
_EPSILON = 0.3
_FORGED_SIZE = 0.7


def showcase(config_name: str, data: Path | None, duration_s: float, headless: bool) -> None:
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
    show = _Show(bundle, scenario, plan, played.duration_s / duration_s, headless)
    try:
        run_loop(show.run())
    finally:
        show.view.close()
    print("\nWhat an MQTT subscriber received:")
    show_rows(score(Log(show.received, []), show.truth).rows())
    if config.commands.secret:
        _tell_of_secret(bundle, played, plan, show)
        return
    before = commands_by_occasion(pair_up(list(replay(bundle, Script.of(played), 0)), scenario.truth), show.truth)
    pairs = pair_up(show.received, show.truth)
    after, attacked = (
        commands_by_occasion(pairs, show.truth),
        {occasion(p, show.truth) for p in pairs if p.truth.attacked},
    )
    turned = Share.among(after.get(one, was) != was for one, was in before.items() if one in attacked)
    if rule_for(config).selects:
        wanted = "".join(one.label for one in show.truth.intentions)
        print(plain(f"Wanted {wanted}; spelt {_spelt(show.received, show.truth)}."))
    if turned.of:
        print(f"The attacker knows the guard. Commands that it turned into another accepted one: {turned}.")
    if guarantee:
        print(
            "No attacker of this size can turn one accepted command into another. One can stop commands, or get a "
            "wrong one accepted where there was none: see docs/proof.md."
        )


def _spelt(decisions: list[Decision], truth: Truth) -> str:
    given = commands_by_occasion(pair_up(decisions, truth), truth)
    return "".join(given.get(place, "_") for place in range(len(truth.intentions)))


def _tell_of_secret(bundle: Bundle, played: Recording, plan: AttackPlan, show: "_Show") -> None:
    """Beside the guarded device, the same decoder and the same attacker with a stimulus that anyone can know."""
    public = Scenario.of(played, bundle, replace(plan, name="insider"))
    unguarded = replay(bundle.run_with(policy={"alarm_hold": False}), public.script, 0)
    count = sum(one.start < plan.from_s for one in show.truth.intentions)
    print(plain(f"\nThe attacker took over the stream after {count} letters, and wanted {plan.aim}."))
    show_rows(
        [
            ("The user wanted", "".join(one.label for one in show.truth.intentions)),
            ("With public codes, as in most BCIs", _spelt(list(unguarded), public.truth)),
            ("With the secret stimulus", _spelt(show.received, show.truth)),
        ]
    )
    print("An attacker who owns the signal can stop commands (_), but cannot choose one: see docs/secret.md.")


def _recordings(
    config: Config, data: Path | None, duration_s: float
) -> tuple[list[Recording], Recording | None, Recording]:
    """To fit on, to calibrate on and to play. The last two are one user's, and a speller is fitted on that user."""
    if data is None:
        if config.name not in _SYNTHETIC:
            raise StreamGuardError(f"config {config.name!r} needs its recordings; give their folder with --data")
        generator, least_s = _SYNTHETIC[config.name]
        make = GENERATORS[generator]
        own, played = make(7, 1, 180), make(7, 2, max(duration_s, least_s))
        return (
            ([own], None, played) if rule_for(config).selects else ([make(s, 1, 120) for s in range(1, 7)], own, played)
        )
    paths = recordings_in(data)
    if rule_for(config).selects and paths and paths[-1].suffix == ".mat":
        own, played = (read_recording(paths[-1], SourceSettings(stream=run)) for run in ("train", "test"))
        return [own], None, played
    if config.commands.items and len(paths) > 1:
        played, own = (read_recording(path, config.source) for path in paths[-2:])
        return [own], None, played
    if len(paths) < 3:
        raise StreamGuardError(plain(f"the demo needs three recordings or more; {data} has {len(paths)}"))
    # Where each subject has a folder, the played subject stays out of the training.
    training = [path for path in paths[:-2] if path.parent != paths[-1].parent] or paths[:-2]
    *others, own, played = (read_recording(path, config.source) for path in [*training, *paths[-2:]])
    return others, own, played


class _Show:
    def __init__(self, bundle: Bundle, scenario: Scenario, plan: AttackPlan, speed: float, headless: bool) -> None:
        name, self._stop = f"streamguard-demo-{os.getpid()}", threading.Event()
        key = secrets.token_bytes(KEY_BYTES) if bundle.config.commands.secret else None
        self._service = Service(bundle, Options(name, broker_port=0, guard_id="demo", seed=0, key=key, is_sped_up=True))
        self._player = Player(scenario.script, name, speed, self._stop, key)
        self._plan, self._headless, self._announced = plan, headless, False
        self.truth, self.view = scenario.truth, View()
        self.received: list[Decision] = []
        self._tasks: list[asyncio.Task[None]] = []

    async def run(self) -> None:
        self._service.listeners.append(self._announce)
        try:
            await watch(self._service, self.view, 0, None, self._started)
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

    def _finish(self) -> None:
        self._service.ended = "Demo finished"

    def _set_origin(self, origin: float) -> None:
        self.truth = self.truth.model_copy(update={"origin": origin})

    def _announce(self, issued: Issued) -> None:
        if not self._announced and issued.decision.epoch.start - self.truth.origin >= self._plan.from_s:
            self._announced = True
            self.view.say(f"--- {self._plan.name} attack on the stream, epsilon {self._plan.epsilon:g} ---", "bold")
