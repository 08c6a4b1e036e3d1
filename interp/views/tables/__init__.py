"""Tables of text, worded once for the terminal, the page and a paper."""
