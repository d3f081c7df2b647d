"""Predicting a model's vectors, or the items' classes, from the responses."""
