"""Encoding models of continuous recordings."""
