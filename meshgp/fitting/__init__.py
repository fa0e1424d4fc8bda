"""From observations to a posterior: the free parameters and the search for them."""

from meshgp.fitting.fit import fit
from meshgp.fitting.given_parameters import log_likelihood, prior_covariance, sample_prior
from meshgp.fitting.streams import Stream

__all__ = ["Stream", "fit", "log_likelihood", "prior_covariance", "sample_prior"]
