"""Compiled loops, threads and frames. Nothing here knows of statistics."""
