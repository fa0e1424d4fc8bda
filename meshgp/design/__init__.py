"""Sequential design: where to measure next."""

from meshgp.design.batch import batch_expected_improvement
from meshgp.design.improvement import expected_improvement
from meshgp.design.suggestion import suggest

__all__ = ["batch_expected_improvement", "expected_improvement", "suggest"]
