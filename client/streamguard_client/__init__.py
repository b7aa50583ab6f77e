"""What a device needs to act safely on a StreamGuard's decisions. Only these names are public."""

from streamguard_client.consumer import Command, Feedback, Stop, commands
from streamguard_client.decision import Decision
from streamguard_client.errors import StreamGuardError
from streamguard_client.promise import Promise
from streamguard_client.status import Status

__all__ = ["Command", "Decision", "Feedback", "Promise", "Status", "Stop", "StreamGuardError", "commands"]
