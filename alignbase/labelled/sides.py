"""The two hemispheres."""

SIDES = {"L": "left", "R": "right"}
