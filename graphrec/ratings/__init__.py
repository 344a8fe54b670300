"""Models of users and items. They take arrays and return arrays."""
