"""A regression suite and version bisector for Ray."""
