"""The pipeline from samples to decisions."""
