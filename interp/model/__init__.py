"""Loading a model and reading its inner states."""
