"""Whole recordings put through the stream, for fitting and checking. No running guard needs these."""
