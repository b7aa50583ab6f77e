"""What a device and a stimulus program need to work with a StreamGuard. Only these names are public."""

from streamguard_client.consumer import Command, Feedback, Stop, commands
from streamguard_client.decision import Decision
from streamguard_client.errors import StreamGuardError
from streamguard_client.promise import Promise
from streamguard_client.sealing import Sealer, read_key
from streamguard_client.status import Status
from streamguard_client.stimulus import block_marker, draw_block, draw_round

__all__ = [
    "Command",
    "Decision",
    "Feedback",
    "Promise",
    "Sealer",
    "Status",
    "Stop",
    "StreamGuardError",
    "block_marker",
    "commands",
    "draw_block",
    "draw_round",
    "read_key",
]
