"""Finding and reading LSL streams."""
