"""The tables and figures of generated answers."""
