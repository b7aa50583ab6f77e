"""Command rules, which turn the verdicts on epochs into commands."""
