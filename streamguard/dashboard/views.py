"""What the dashboard's routes answer."""

import asyncio
import json
import math
import time
from collections import Counter
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np
from aiohttp import web

from streamguard.arrays import Array
from streamguard.checking.diagnosis import MOST_SCALE_CHANGE
from streamguard.dashboard.monitor import Monitor
from streamguard.dashboard.promise import how_met, promise_sentence
from streamguard.dashboard.record import PAGE, Epoch, Record, thinned
from streamguard.dashboard.story import Story
from streamguard.live.outputs.metrics import Metrics
from streamguard.live.outputs.outbox import Issued
from streamguard.paradigms.intentions import separator
from streamguard.paradigms.registry import paradigm_of

_MOST_CHANNELS = 22
_TRACES_WANTED_S = 2.0
_STEPS_PER_SD = 20
_STOPPED_S = 1.5


class Views:
    def __init__(self, monitor: Monitor, story: Story | None) -> None:
        self._monitor = monitor
        self._service = service = monitor.service
        self._story = story
        self._channels = service.bundle.config.signal.channels
        self._metrics = Metrics()
        self._record = Record(service.bundle.amplitude_uv)
        self.polled = -math.inf
        """When a page last asked."""
        self.is_final = False
        """Whether the last decision has been made."""
        self.handed_over = asyncio.Event()
        """Set once a page has taken its copy of the last epochs."""

    def observe(self, issued: Issued) -> None:
        self._metrics.observe(issued)
        self._record.add(issued)

    async def state(self, request: web.Request) -> web.Response:
        """A page says what it has of which run, and gets the rest."""
        status, (seen, *others) = self._monitor.look()
        if self._story and self._story.is_attack and seen.tone == "good":
            seen = replace(seen, headline="Guarding, under attack", tone="warn")
        self.polled = time.monotonic()
        self._service.engine.traces_wanted_until = self.polled + _TRACES_WANTED_S

        def asked(name: str, otherwise: int = 0) -> int:
            text = request.query.get(name, "")
            is_usable = request.query.get("run") == status.run and text.isdecimal() and len(text) < 18
            return int(text) if is_usable else otherwise

        bundle = self._service.bundle
        is_secret, tally = bundle.config.commands.secret, self._monitor.tally
        state = {
            **self._constants,
            **self._signal(request.query.get("channel")),
            "status": status.to_dict(),
            "banner": asdict(seen),
            "problems": [asdict(one) for one in others],
            "promise": promise_sentence(bundle, status.promise, self._service.engine.snapshot.condition),
            "check": self._check(),
            "story": self._story and asdict(self._story),
            "ended": bool(self._service.ended),
            "final": self.is_final,
            "tally": {"recent": Counter(tally.recent), "overall": tally.overall},
            **self._attempts(),
            "n_given": self._record.n_commands - self._record.n_undelivered,
            "n_undelivered": self._record.n_undelivered,
            "commands": [
                {
                    "number": number,
                    "label": one.label,
                    "issued_at": one.issued_at,
                    "undelivered": one.undelivered,
                    "how": how_met(status.promise, is_secret, one.guarantee_met_uv),
                }
                for number, one in self._record.commands(asked("command")).items()
            ],
            "incidents": self._incidents(asked("incident")),
        }
        # The decisions are JSON already.
        decisions = ",".join(self._record.decisions(asked("after", -1) + 1))
        text = f'{json.dumps(state)[:-1]}, "decisions": [{decisions}]}}'
        return web.Response(text=text, content_type="application/json")

    async def epoch(self, request: web.Request) -> web.Response:
        seq = int(request.match_info["seq"])
        traces = next((self._traces(one) for one in self._record.listed if one.seq == seq), None)
        if traces is None:
            raise web.HTTPNotFound(text="that epoch had no samples, or is no longer held")
        return web.json_response(traces)

    async def last_epochs(self, request: web.Request) -> web.Response:
        """All at once, for a page that will outlive the server. While the guard runs, that would hold it up."""
        if not self.is_final:
            raise web.HTTPNotFound(text="the run is not over")
        reply = web.json_response({one.seq: self._traces(one) for one in self._record.listed})
        await reply.prepare(request)
        await reply.write_eof()
        self.handed_over.set()
        return reply

    async def metrics(self, request: web.Request) -> web.Response:
        return web.Response(
            body=self._metrics.render(self._service.status()),
            headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"},
        )

    async def health(self, request: web.Request) -> web.Response:
        status, (seen, *_) = self._monitor.look()
        return web.json_response(status.to_dict() | {"headline": seen.headline}, status=200 if seen.is_well else 503)

    @cached_property
    def _constants(self) -> dict[str, Any]:
        bundle = self._service.bundle
        config, paradigm = bundle.config, paradigm_of(bundle.config)
        return {
            "name": config.name,
            "synthetic": bundle.provenance.synthetic,
            "channels": self._channels,
            "budget": config.policy.false_reject_budget,
            "is_secret": config.commands.secret,
            "attempts_name": paradigm.attempts_name,
            "has_rule": paradigm.combines_epochs,
            "spells": not paradigm.classes_are_commands,
            "separator": separator(config.choices),
            "phrases": {name: one.phrase for name, one in bundle.panel.detectors.items()},
            "max_ratio": config.quality.max_ratio,
            "skipped": bundle.skipped,
        }

    def _check(self) -> dict[str, str] | None:
        """A go that no longer counts is not shown as one."""
        check, condition = self._service.bundle.last_check, self._service.engine.snapshot.condition
        if check is None:
            return None
        if check.verdict == "go" and condition.hold:
            return {
                "verdict": "expired" if time.time() > condition.expires_at else "void",
                "summary": condition.hold.why,
            }
        return {"verdict": check.verdict, "summary": check.summary}

    def _attempts(self) -> dict[str, Any]:
        """An attempt that is still going on is not undecided yet, and nothing builds up once the cues have stopped."""
        tally, config = self._monitor.tally, self._service.bundle.config
        last = None if self._service.ended else tally.last
        is_going = last is not None and time.time() - last.issued_at < max(_STOPPED_S, 2 * (config.epochs.hop_s or 0))
        is_open = is_going and tally.is_last_undecided and self._constants["has_rule"]
        return {
            "attempts": {"all": tally.n_attempts - is_open, "given": tally.n_given},
            "leading": asdict(last.leading) if last and is_going and last.leading and not last.accepted else None,
        }

    def _incidents(self, first: int) -> list[dict[str, Any]]:
        monitor = self._monitor
        return [
            {
                "number": number,
                "title": one.title,
                "account": one.account,
                "start": one.start,
                "end": None if monitor.stands(one) else one.end,
                "may_change": monitor.incidents.is_open(one),
            }
            for number, one in enumerate(monitor.incidents.found[first : first + PAGE], first)
        ]

    def _signal(self, chosen: str | None) -> dict[str, Any]:
        """The live traces, on the page of the chosen channel, or else of one that is at fault."""
        snapshot = self._service.engine.snapshot
        blamed = snapshot.signal_problem.channel if snapshot.signal_problem else None
        if snapshot.traces is None:
            return {"blamed": blamed, "first": 0, "traces": None, "rms": None}
        traces = snapshot.traces.T
        ratios = np.nan_to_num(traces[:, traces.shape[1] // 2 :]).std(axis=1)
        oddness = np.abs(np.log(ratios.clip(1e-9)))
        if blamed is None and oddness.max() > math.log(MOST_SCALE_CHANGE):
            blamed = self._channels[oddness.argmax()]
        shown = self._page_of(chosen or blamed)
        return {
            "blamed": blamed,
            "first": shown.start,
            "traces": _integers(thinned(traces[shown]), _STEPS_PER_SD),
            "rms": _integers(ratios, 100),
        }

    def _traces(self, epoch: Epoch) -> dict[str, Any] | None:
        if epoch.signal is None:
            return None
        shown = self._page_of(epoch.channel)
        return {"traces": _integers(epoch.signal[shown], _STEPS_PER_SD), "first": shown.start, "blamed": epoch.channel}

    def _page_of(self, channel: str | None) -> slice:
        place = self._channels.index(channel) if channel in self._channels else 0
        first = place - place % _MOST_CHANNELS
        return slice(first, first + _MOST_CHANNELS)


def _integers(values: Array, factor: int) -> Any:
    """Whole numbers are several times quicker to write as JSON."""
    return (np.nan_to_num(values).clip(-1000, 1000) * factor).round().astype(int).tolist()
