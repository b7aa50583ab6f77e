"""Where else decisions go: the log, metrics, saved epochs and traces."""
