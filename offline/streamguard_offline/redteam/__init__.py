"""Attacking one guard with everything."""
