"""The level of every test and interval. The SQL views and the report's sentences spell it out."""

ALPHA = 0.05
