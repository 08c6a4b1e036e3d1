"""The built-in measures. Each is a `Measure`, as a user's is."""
