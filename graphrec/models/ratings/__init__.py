"""The default rating model: a Gaussian process for each user."""
