"""All that the store and the models exchange."""
