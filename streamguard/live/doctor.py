"""Checking a bundle against a live stream and a broker."""

import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import aiomqtt
import numpy as np

from streamguard.bundle import Bundle
from streamguard.checking.diagnosis import MOST_SCALE_CHANGE
from streamguard.config import StreamGuardError
from streamguard.guard.check_status import CheckStatus
from streamguard.guard.guard import Guard
from streamguard.live.lsl.capture import Capture
from streamguard.live.lsl.streams import marker_names
from streamguard.live.mqtt.broker import is_taken
from streamguard.live.mqtt.broker_check import publishing_problem
from streamguard.live.service import NEEDS_KEY, Options
from streamguard.markers.reader import MarkerReader
from streamguard.paradigms.paradigm import Paradigm, plain_config
from streamguard.paradigms.registry import paradigm_of
from streamguard.preprocessing.path.bridge import advised_bridge_s
from streamguard.preprocessing.recorded.survey import own_amplitude
from streamguard_client import Decision, loops
from streamguard_client.endpoint import Endpoint
from streamguard_client.topics import Topics

_WAIT_S = 3.0
_JUDGED_S = 3.0


@dataclass(frozen=True)
class Finding:
    part: str
    is_fine: bool
    text: str


def examine(bundle: Bundle, options: Options) -> Iterator[Finding]:
    config, paradigm = bundle.config, paradigm_of(bundle.config)
    skipped = "".join(f"; skips {name} ({why})" for name, why in bundle.skipped.items())
    yield Finding("bundle", True, f"checks {', '.join(bundle.panel.detectors)}{skipped}")
    check = bundle.provenance.last_check
    unchecked = "this bundle has passed no check on cues; `streamguard verify` tells whether the decoder works today"
    sfreq = bundle.stored_check.sfreq if bundle.stored_check else bundle.provenance.sfreq
    if hold := CheckStatus(bundle, sfreq, options.check_rules).hold:
        yield Finding("check", False, hold.why)
    else:
        yield Finding("check", True, f"the last check was {check.summary}" if check else unchecked)
    if config.commands.secret and options.key is None:
        yield Finding("key", False, NEEDS_KEY)
    marker_reader = MarkerReader(config.epochs.marker_pattern, paradigm.is_cue, options.key)
    try:
        duration_s = config.signal.settle_s + config.epochs.length_s + _JUDGED_S
        captured = Capture(options.stream, config, options.overrides, _WAIT_S, options.markers, paradigm.hears_markers)
        captured.take(duration_s)
    except StreamGuardError as error:
        yield Finding("stream", False, str(error))
    else:
        found = captured.format
        yield Finding(
            "stream", True, f"{len(found.channels)} channels at {found.sfreq:g} Hz in {found.unit}, all mapped"
        )
        if paradigm.hears_markers:
            yield _markers(paradigm, captured, marker_names(options.stream, options.markers)[0], marker_reader)
        is_fine = captured.clock.problem is None or options.restamp
        yield Finding("clock", is_fine, captured.clock.problem or "the stamps keep step with this machine")
        if (bridge_s := advised_bridge_s(recording := captured.recording())) > config.quality.bridge_s:
            advice = f"improve the link, or `tune` quality.bridge_s={bridge_s:g}"
            yield Finding("losses", False, f"{len(recording.gaps)} in {recording.duration_s:.0f} s; {advice}")
        yield from _signal(bundle, captured)
    yield _broker(options)


def _markers(paradigm: Paradigm, captured: Capture, name: str, marker_reader: MarkerReader) -> Finding:
    if not captured.cue_source:
        advice = "name it with --markers, or a trigger channel with --events, or slide windows with --hop"
        return Finding("markers", False, f"no stream is named {name!r}; {advice}")
    said = [marker_reader(text, stamp) for text, stamp in captured.sent]
    if marker_reader.problem and (marker_reader.has_key or not any(said)):
        return Finding("markers", False, marker_reader.problem)
    heard = list(dict.fromkeys(one.text for one in said if one))
    if not heard:
        return Finding("markers", True, f"found {captured.cue_source}, but it sent nothing, so its codes are unchecked")
    if known := list(filter(paradigm.is_cue, heard)):
        understood = "its cues" if paradigm.config.commands.secret else ", ".join(known[:12])
        return Finding("markers", True, f"found {captured.cue_source}, and understood {understood}")
    return Finding(
        "markers",
        False,
        f"{captured.cue_source} sent {', '.join(repr(text[:40]) for text in heard[:8])}, but the guard's cues are "
        f"{paradigm.cue_names}; send those, or fit with these under epochs.markers",
    )


def _signal(bundle: Bundle, captured: Capture) -> Iterator[Finding]:
    recording, config = captured.recording(), bundle.config
    guard = Guard(bundle.under(plain_config(config, hop_s=0.25)), recording.channels, recording.sfreq)
    settled = captured.stamps[0] + config.signal.settle_s
    decisions = [d for d in guard.push(recording.samples, captured.stamps) if d.epoch.start > settled]
    unscored = Counter(decision.detail for decision in decisions if decision.prediction is None)
    if not decisions or unscored.total() > len(decisions) / 2:
        yield Finding("signal", False, unscored.most_common(1)[0][0] if unscored else "no whole epoch arrived")
        return
    ratio = own_amplitude(recording, config, bundle.baseline.repair) / bundle.amplitude_uv
    worst = int(np.abs(np.log(ratio)).argmax())
    is_fine = 1 / MOST_SCALE_CHANGE < ratio[worst] < MOST_SCALE_CHANGE
    advice = "" if is_fine else "; check that electrode, or run `calibrate` for this user and headset"
    text = (
        f"the least typical channel, {config.signal.channels[worst]}, is {ratio[worst]:.1f} times its calibrated size"
    )
    yield Finding("signal", is_fine, text + advice)
    yield _speed(bundle, decisions)


def _speed(bundle: Bundle, decisions: list[Decision]) -> Finding:
    cost_ms = statistics.median(abs(np.diff([0.0, *(decision.latency_ms for decision in decisions)])))
    allowed_ms = 1000 * min(bundle.config.policy.ttl_s / 2, paradigm_of(bundle.config).epoch_spacing_s)
    advice = "" if cost_ms < allowed_ms else "; raise policy.ttl_s or epochs.hop_s, or use a smaller model"
    return Finding("speed", cost_ms < allowed_ms, f"a verdict takes {cost_ms:.1f} ms of {allowed_ms:.0f}{advice}")


def _broker(options: Options) -> Finding:
    if not options.mqtt:
        is_free = not is_taken(options.broker_port)
        advice = "is free for the embedded broker" if is_free else "is taken; use --mqtt or --broker-port"
        return Finding("broker", is_free, f"port {options.broker_port} {advice}")
    endpoint = Endpoint.parse(options.mqtt)
    try:
        problem = loops.run(publishing_problem(endpoint, Topics(options.guard_id)))
    except (aiomqtt.MqttError, OSError) as error:
        return Finding("broker", False, f"{endpoint}: {error}; check the address, the login and the certificate")
    return Finding("broker", not problem, problem or f"logged in to {endpoint}, which passes on the guard's topics")
