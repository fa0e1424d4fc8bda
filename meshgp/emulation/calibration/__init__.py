"""The posterior of a simulator's parameters given observations of its field, and sensor placement."""
