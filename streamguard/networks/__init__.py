"""The built-in models in torch, the signal path's twin, and their training. No running guard needs these."""
