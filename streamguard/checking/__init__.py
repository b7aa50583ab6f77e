"""Whether a decoder works on this user today, and if not, why."""
