"""Reports for people and for machines. Each is a pure function of a result."""
