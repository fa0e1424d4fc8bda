"""The fitted model, and all that can be asked of it."""

from meshgp.posterior.model import Model
from meshgp.posterior.posterior import Posterior, restore_posterior
from meshgp.posterior.prediction import Prediction

__all__ = ["Model", "Posterior", "Prediction", "restore_posterior"]
