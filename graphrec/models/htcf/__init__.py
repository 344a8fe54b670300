"""Hierarchical Temporal Collaborative Filtering (Ma et al., 2016), and the methods that its paper compares."""
