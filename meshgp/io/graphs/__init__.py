"""Readers of graph files and networkx graphs."""
