"""Questions and passages: records, readers, named data sets and retrieval."""
