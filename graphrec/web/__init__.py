"""Models of sessions and pages. They take arrays and return arrays."""
