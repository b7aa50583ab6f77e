"""The classifier that a guard runs: a built-in model in NumPy, or a user's own."""

import importlib
from typing import Any

__all__ = ["build"]


def __getattr__(name: str) -> Any:
    """`build` makes a torch network, so it is loaded only when it is asked for."""
    if name == "build":
        return importlib.import_module("streamguard.networks.registry").build
    raise AttributeError(f"module 'streamguard.models' has no attribute {name!r}")
