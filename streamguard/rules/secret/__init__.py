"""Rules that bet on a secret stimulus, so that their bound holds against an attacker too: docs/secret.md."""
