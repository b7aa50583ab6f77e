"""Attacks, one a file. `registry.perturb` runs one and holds it to its budget."""
