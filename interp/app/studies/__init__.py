"""A study: a grid of runs, described in a TOML file."""
