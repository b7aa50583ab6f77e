"""The asyncio shell: LSL in, the guard in a worker thread, and MQTT, the log and metrics out."""
