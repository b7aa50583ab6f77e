"""Replaying recordings with attacks and faults, and the ground truth of what was done."""
