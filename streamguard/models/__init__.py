"""Built-in networks and users' own models."""

from streamguard.models.builtin import build

__all__ = ["build"]
