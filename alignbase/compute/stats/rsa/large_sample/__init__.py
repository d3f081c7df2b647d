"""Inference for RDMs of many items, from a few passes over the pairs in place of resampling them."""
