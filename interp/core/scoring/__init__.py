"""Reading one response, and scoring it against its answers."""
