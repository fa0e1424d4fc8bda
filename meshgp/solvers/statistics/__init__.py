"""Sufficient statistics of any number of rows on a domain, for any extra noise variance."""

from meshgp.solvers.statistics.bands import BandedMoments, SufficientStatistics
from meshgp.solvers.statistics.chebyshev import count_terms

__all__ = ["BandedMoments", "SufficientStatistics", "count_terms"]
