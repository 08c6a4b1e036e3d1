"""Scores and statistics on plain values."""
