"""Surfaces that are known only by points on them."""
