"""The files that browsers are sent."""
