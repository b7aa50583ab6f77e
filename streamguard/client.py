"""What a consumer needs to act safely on decisions. It does not import torch."""

from streamguard_client.consumer import Command, Feedback, Stop, commands
from streamguard_client.promise import Promise

__all__ = ["Command", "Feedback", "Promise", "Stop", "commands"]
