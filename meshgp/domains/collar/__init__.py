"""Open boundaries: the domain continues into a hidden collar."""
