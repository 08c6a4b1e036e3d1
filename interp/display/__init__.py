"""Charts, typeset tables, terminal printing and the frame of a page. It knows no feature."""
