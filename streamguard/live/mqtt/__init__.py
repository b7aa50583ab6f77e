"""Publishing over MQTT, and the embedded broker."""
