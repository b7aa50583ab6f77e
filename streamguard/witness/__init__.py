"""Decoders so simple that their distance to a change of mind has a closed form. docs/proof.md derives it."""
