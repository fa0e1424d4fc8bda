"""Graphs whose edges have weights or lengths."""
