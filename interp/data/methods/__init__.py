"""Which prompts a method sends, and in which order."""
