"""Kernels, and the blocks that they run in."""
