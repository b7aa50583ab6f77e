"""Recording a cued run from a live stream, for `verify` and `calibrate`."""

from collections.abc import Iterator

from streamguard.checking.rule import EARLY_CONFIDENCE, decide
from streamguard.checking.trial import answer_of, counted, cue_pipeline
from streamguard.checking.verifying import checked
from streamguard.cli.options import FilesOrLive
from streamguard.cli.output import console, plain, progress
from streamguard.cli.prompter import Prompter
from streamguard.config import Config, StreamGuardError
from streamguard.guard.bundle import Bundle
from streamguard.guard.pipeline import Moment, Step
from streamguard.guard.provenance import Check
from streamguard.live.lsl.capture import Capture, Piece
from streamguard.live.lsl.lsl_config import configure_lsl
from streamguard.live.lsl.streams import marker_names
from streamguard.preprocessing.epoching.stream import Format
from streamguard.recordings import Recording

_WAIT_S = 30.0


def record(config: Config, source: FilesOrLive, duration_s: float) -> Recording:
    capture, pieces = _opened(config, source, duration_s, needs_cues=source.markers is not None)
    with progress("recording", duration_s) as advance:
        for piece in pieces:
            advance(len(piece.stamps) / capture.format.sfreq)
    return capture.recording()


def verify_live(bundle: Bundle, source: FilesOrLive, duration_s: float) -> Check:
    """Stops as soon as the answer is clear, or when the time is up or the stream ends."""
    capture, pieces = _opened(bundle.config, source, duration_s, needs_cues=True)
    pipeline = cue_pipeline(bundle, Format(capture.format.channels, capture.format.sfreq))
    steps: list[Step] = []
    try:
        for piece in pieces:
            for marker, time in piece.marks:
                if marker in bundle.config.epochs.markers:
                    pipeline.mark(marker, time)
            if fresh := counted(pipeline.push(piece.samples, piece.stamps, Moment())):
                steps += fresh
                early = decide(bundle.config, [answer_of(step, bundle) for step in steps], False, EARLY_CONFIDENCE)
                right = sum(one.right for one in early.classes.values())
                _show(f"{early.cues:>4} epochs: {early.accepted} accepted, {right} right")
                if early.verdict != "too_few":
                    break
    except StreamGuardError as error:
        if not steps:
            raise
        _show(f"{error}; judging what came")
    return checked(bundle, [capture.recording()], steps)


def _opened(
    config: Config, source: FilesOrLive, duration_s: float, needs_cues: bool
) -> tuple[Capture, Iterator[Piece]]:
    prompter = Prompter(config, _show) if source.prompt else None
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
