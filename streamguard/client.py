"""What a consumer needs to act safely on decisions. It does not import torch."""

from streamguard_client.consumer import Command, Feedback, Stop, commands

__all__ = ["Command", "Feedback", "Stop", "commands"]
