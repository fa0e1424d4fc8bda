"""Resolvents by iteration, for graphs whose sparse factor would fill in."""
