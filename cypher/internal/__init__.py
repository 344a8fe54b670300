"""The queries that graphrec runs for itself."""
