"""Checks and times the CUDA back end on a GPU's host. See docs/cuda.md."""
