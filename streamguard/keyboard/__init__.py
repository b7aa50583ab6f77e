"""A keyboard of coded lights with a secret stimulus: docs/keyboard.md."""
