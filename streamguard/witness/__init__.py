"""Decoders so simple that a formula gives the size below which no perturbation changes their answer.

docs/proof.md derives it.
"""
