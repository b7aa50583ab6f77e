"""Detectors, one a file, and their fusion into one calibrated p-value."""
