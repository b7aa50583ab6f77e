"""Scoring a log, plots and self-contained HTML pages."""
