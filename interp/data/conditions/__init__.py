"""Edits and arrangements of passages."""
