"""Probes of a prompt: PKS, CSS, attention, per-head scores, patching, leave-one-out and a user's measures."""
