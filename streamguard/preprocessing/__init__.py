"""Causal, stateful preprocessing, and its differentiable twin."""
