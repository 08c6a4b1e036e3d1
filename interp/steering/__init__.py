"""Fitting a steering: which heads to scale, and by how much. `interp.model` applies it."""
