"""A posterior as plain data, and back. Later releases must read this format; see docs/saving.md."""

from meshgp.posterior.saving.state import get_posterior_state, restore_state

__all__ = ["get_posterior_state", "restore_state"]
