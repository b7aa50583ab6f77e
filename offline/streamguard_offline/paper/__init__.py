"""Chen and Wu's protocol, from recordings to tables."""
