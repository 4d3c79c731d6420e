"""A package, so that the three scenes can share modules."""
