"""`init`: a commented config, drafted from recordings."""
