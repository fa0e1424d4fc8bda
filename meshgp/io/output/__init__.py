"""Writing fields and tables."""
