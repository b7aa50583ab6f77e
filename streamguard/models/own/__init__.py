"""Adapters for users' own models. Each is loaded only when a bundle holds one of its kind."""
