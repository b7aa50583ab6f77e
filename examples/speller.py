"""A speller's text line: python examples/speller.py [MQTT_URL [GUARD_ID]]

Your stimulus program flashes the grid and sends each flash's code as a marker. It may stop a character's flashes
as soon as the command comes.
"""

import asyncio
import sys

from streamguard_client import Command, Feedback, commands


async def main(url="mqtt://127.0.0.1:1883", guard_id="default"):
    text = ""
    async for event in commands(url, guard_id, feedback=True):
        if isinstance(event, Command):
            text, hint = text + event.label, ""
        elif isinstance(event, Feedback):
            hint = f"{event.leading.label}? {event.leading.nearness:.0%}" if event.leading else ""
        else:
            hint = f"paused: {event.reason}"
        print(f"\r{text}_  {hint:<50}", end="", flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
