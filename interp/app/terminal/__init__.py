"""What the commands print that takes more than one feature."""
