"""Settings and presets."""

from streamguard.config.errors import StreamGuardError, StreamGuardWarning
from streamguard.config.loading import load_config, revised
from streamguard.config.settings import Config

__all__ = ["Config", "StreamGuardError", "StreamGuardWarning", "load_config", "revised"]
