"""Run folders, and the one loop that fills them. It knows no feature."""
