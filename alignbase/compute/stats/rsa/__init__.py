"""Representational similarity analysis: scores between RDMs or kernels, and what builds on them."""
