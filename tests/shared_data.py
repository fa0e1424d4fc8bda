"""Public data sets stored next to the checkout. Tests that need them skip when they are absent."""

from pathlib import Path

import pytest

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"


def require_shared_file(name):
    """Return the path of `name`, or skip the test if it does not exist."""
    path = DATA_DIRECTORY / name
    if not path.exists():
        pytest.skip(f"{name} was not found in {DATA_DIRECTORY}")
    return path
