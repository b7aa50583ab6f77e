"""The paper's protocol and the red-team evaluation. Private: use the `benchmark` and `evaluate` commands."""
