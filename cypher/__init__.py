"""The queries, one to a file, the same for both databases."""
