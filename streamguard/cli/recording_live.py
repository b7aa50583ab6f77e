"""Recording a cued run from a live stream, for `verify` and `calibrate`."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

from streamguard.bundle import Bundle
from streamguard.checking.accuracy import EARLY_CONFIDENCE, Answer, decide
from streamguard.checking.trial import answer_of, counted, cue_config
from streamguard.checking.verdicts import rest_to_record_s
from streamguard.checking.verifying import Verified, verify
from streamguard.cli.describing import rest_lines
from streamguard.cli.options import FilesOrLive
from streamguard.cli.output import console, plain, progress
from streamguard.cli.prompter import Prompter
from streamguard.config import Config, StreamGuardError
from streamguard.evaluation.play import simulated
from streamguard.guard.pipeline import CallTime
from streamguard.live.lsl.capture import Capture, Piece
from streamguard.live.lsl.lsl_config import configure_lsl
from streamguard.live.lsl.streams import marker_names
from streamguard.paradigms.registry import paradigm_of
from streamguard.preprocessing.epoching.stream import Format
from streamguard.recordings import Recording
from streamguard.recordings.markers import parts_of
from streamguard.recordings.sealed import opened

_WAIT_S = 30.0
_CUES_S = 420.0


def record(config: Config, source: FilesOrLive, duration_s: float) -> Recording:
    capture, pieces = _opened(config, source, duration_s, needs_cues=source.markers is not None)
    with progress("recording", duration_s) as advance:
        for piece in pieces:
            advance(len(piece.stamps) / capture.format.sfreq)
    return opened(capture.recording(), source.secret_key())


def verify_live(
    path: Path, source: FilesOrLive, duration_s: float | None, mends_and_says: Callable[[str], None] | None
) -> Verified:
    bundle = Bundle.load(path)
    duration_s = duration_s or _CUES_S + rest_to_record_s(bundle.config)
    recording = _cued_run(bundle, source, duration_s)
    # Minutes have passed, and what was stored in the bundle meanwhile must not be written over.
    first = verify(Bundle.load(path), [recording])
    if mends_and_says is None:
        return first
    from streamguard.fitting.mending import is_curable, mended

    if not is_curable(first.check):
        return first
    mends_and_says(f"The first check was {first.check.summary}.")
    cured = mended(first.bundle, first.check, [recording], progress, mends_and_says)
    return verify(cured, [_cued_run(cured, source, duration_s)])


def _cued_run(bundle: Bundle, source: FilesOrLive, duration_s: float) -> Recording:
    """Until the time is up or the stream ends, or as soon as the answer is clear.

    A threshold's promise needs a length that was fixed beforehand, and the running count here knows no command rule.
    """
    config = bundle.config
    may_stop_early = not (config.policy.states_a_rate or paradigm_of(config).combines_epochs)
    # A running count would tell of the stimulus before its rounds are over.
    is_counted = not (config.commands.secret or source.key)
    cues_s = max(duration_s - rest_to_record_s(config), min(duration_s / 2, _CUES_S))
    capture, pieces = _opened(config, source, duration_s, needs_cues=True, cues_s=cues_s)
    for line in rest_lines(config):
        _show(line)
    if cues_s < duration_s and not source.prompt:
        _show(f"Stop the cues after {cues_s:g} s. From then on the user should rest.")
    source_format = Format(capture.format.channels, capture.format.sfreq)
    pipeline = simulated(bundle, source_format, config=cue_config(config)) if is_counted else None
    answers: list[Answer] = []
    try:
        for piece in pieces:
            if pipeline is None:
                continue
            for marker, time in piece.marks:
                if not config.epochs.markers.keys().isdisjoint(parts_of(marker, config.epochs.marker_pattern)):
                    pipeline.mark(marker, time)
            if fresh := counted(pipeline.push(piece.samples, piece.stamps, CallTime())):
                answers += [answer_of(step, bundle) for step in fresh]
                accepted = [one for one in answers if one.accepted]
                right = sum(one.predicted == one.label for one in accepted)
                _show(f"{len(answers):>4} epochs: {len(accepted)} accepted, {right} right")
                if may_stop_early and decide(config, answers, False, EARLY_CONFIDENCE).verdict != "too_few":
                    break
    except StreamGuardError as error:
        if not capture.has_samples:
            raise
        _show(f"{error}; judging what came")
    return opened(capture.recording(), source.secret_key())


def _opened(
    config: Config, source: FilesOrLive, duration_s: float, needs_cues: bool, cues_s: float = math.inf
) -> tuple[Capture, Iterator[Piece]]:
    prompter = Prompter(config, _show, cues_s) if source.prompt else None
    configure_lsl(source.network)
    assert source.stream is not None
    capture = Capture(source.stream, config, source.overrides(), _WAIT_S, source.markers, listens=not prompter)
    if needs_cues and not (prompter or capture.cue_source):
        markers = marker_names(source.stream, source.markers)[0]
        raise StreamGuardError(
            f"no stream is named {markers!r}; name the cues' stream with --markers, their channel with --events, "
            "or add --prompt"
        )
    _show(f"Recording up to {duration_s:g} s from {source.stream!r}. The user should work as usual.")
    return capture, capture.pieces(duration_s, prompter)


def _show(line: str) -> None:
    console(stderr=True).print(plain(line))
