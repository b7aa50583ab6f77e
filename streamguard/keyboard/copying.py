"""Recording a user who looks at the lights that the screen names, for `fit` or for a test."""

import math
import queue
import random
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

from streamguard.config import Config, StreamGuardError, StreamGuardWarning
from streamguard.keyboard.flashing import PAUSE_S, flash
from streamguard.keyboard.screen import Picture, Screen
from streamguard.live.lsl.capture import Capture, Mark
from streamguard.recordings import Recording
from streamguard_client.decision import Leading

_TRIAL_S = 6.0
_SETTLE_S = 2.0


def record_copying(screen: Screen, config: Config, capture: Capture, duration_s: float) -> Recording:
    """Escape ends it early, and what was recorded until then is kept."""
    marks: queue.SimpleQueue[Mark] = queue.SimpleQueue()
    is_over = threading.Event()

    def record() -> None:
        for _ in capture.pieces(2 * duration_s + 60, lambda _: [marks.get() for _ in range(marks.qsize())]):
            if is_over.is_set():
                return

    lights = config.commands.items
    count = max(round(duration_s / (_TRIAL_S + PAUSE_S)), 1)
    targets = [light for _ in range(math.ceil(count / len(lights))) for light in random.sample(lights, len(lights))][
        :count
    ]
    with ThreadPoolExecutor(1) as pool:
        recording = pool.submit(record)
        try:
            screen.wait(_SETTLE_S)
            for number, light in enumerate(targets, 1):
                if recording.done():
                    break
                hint = f"Look at the + until it moves ({number} of {count})"
                screen.picture = Picture(hint=hint, labels={light: "+"}, leading=Leading(light, 1.0))
                screen.wait(PAUSE_S)
                for _ in flash(screen, config, lambda *mark: marks.put(mark), _TRIAL_S, [light]):
                    pass
            screen.wait(PAUSE_S)
        except KeyboardInterrupt:
            pass
        finally:
            is_over.set()
    if error := recording.exception():
        if not (capture.has_samples and isinstance(error, StreamGuardError)):
            raise error
        warnings.warn(f"{error}; keeping what came", StreamGuardWarning, stacklevel=2)
    return capture.recording()
