"""Files and synthetic EEG as `Recording`s."""

from streamguard.recordings.reading import read_recording
from streamguard.recordings.recording import Event, Recording

__all__ = ["Event", "Recording", "read_recording"]
