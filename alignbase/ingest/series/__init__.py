"""Timelines of stories and films, and the continuous recordings that were made during them."""
