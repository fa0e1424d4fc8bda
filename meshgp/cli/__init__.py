"""The `meshgp` command. Only `commands` and their dependencies import numpy, so that --help is fast."""

from meshgp.cli.run import main

__all__ = ["main"]
