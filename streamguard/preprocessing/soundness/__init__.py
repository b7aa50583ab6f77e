"""Whether a stretch of signal can be vouched for."""
