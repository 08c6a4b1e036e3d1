"""Finding the rows that a run folder lacks, computing them here or on Ray, and storing them."""
