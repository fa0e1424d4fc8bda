"""The geometry of pictures, independent of matplotlib: cells, layout and visibility."""
