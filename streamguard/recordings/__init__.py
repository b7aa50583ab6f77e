"""Files and synthetic EEG as `Recording`s."""

from streamguard.recordings.reading import read_recording
from streamguard.recordings.recording import Array, Event, Recording

__all__ = ["Array", "Event", "Recording", "read_recording"]
