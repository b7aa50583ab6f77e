"""Rules that bet on a secret stimulus, so that their bound holds for any signal: docs/secret.md."""
