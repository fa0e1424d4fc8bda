"""Rows that are read once, in blocks: from iterators, arrays on disk and Dask collections."""

from meshgp.fitting.streams.reduction import read_stream
from meshgp.fitting.streams.stream import Stream

__all__ = ["Stream", "read_stream"]
