"""Emulation of a simulator's field from a set of runs, and calibration of its parameters from sensors."""

from meshgp.emulation.emulator import Emulator, emulate

__all__ = ["Emulator", "emulate"]
