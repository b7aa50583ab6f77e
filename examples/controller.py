"""A device controller: python examples/controller.py [MQTT_URL [GUARD_ID]]

Replace `move` and `halt` with your device's calls. Each command is one short movement, so the device is at rest
unless the guard keeps vouching for it.
"""

import asyncio
import sys

from streamguard_client import Command, commands


def move(direction):
    print(f"move {direction!r}", flush=True)


def halt(reason):
    print(f"STOP: {reason}", flush=True)


async def main(url="mqtt://127.0.0.1:1883", guard_id="default"):
    try:
        async for event in commands(url, guard_id):
            if isinstance(event, Command):
                move(event.label)
            else:
                halt(event.reason)
    finally:
        halt("the controller is ending")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
