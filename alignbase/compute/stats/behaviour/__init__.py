"""People's choices and ratings."""
