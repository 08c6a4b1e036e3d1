"""Templates as text files, and the only conversion of characters to tokens."""
