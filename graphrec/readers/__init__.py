"""Files and DataFrames to clean tables."""
