"""The result of a calibration."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from meshgp.emulation.calibration.sensors import SensorPlacement
from meshgp.support.checks import as_level, make_read_only
from meshgp.support.types import Floats, Mask


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """Draws from the posterior of the parameters. A fixed parameter has R-hat 1 and an infinite ESS."""

    samples: Floats  # (draws, d)
    rhat: Floats  # (d,), near 1 once the chains agree
    ess: Floats  # (d,), the effective sample size of the chains that the draws were taken from
    converged: bool
    p_value: float  # of the chi-square of y; near 0 if no parameters explain it
    discrepancy: dict[str, Floats]  # draws of its parameters that were not given
    names: tuple[str, ...]
    noise_sd: Floats | None  # its draws, or None if it was given
    at_bounds: Mask  # (d,), where the posterior is truncated by a bound
    modes: Floats  # (m, d), the mean of each separate mode, the most probable first
    mode_probabilities: Floats  # (m,)
    _placement: SensorPlacement

    @property
    def mean(self) -> Floats:
        return make_read_only(self.samples.mean(axis=0))

    @property
    def sd(self) -> Floats:
        return make_read_only(self.samples.std(axis=0))

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return (lower, upper), with equal tails."""
        tail = (1 - as_level(level)) / 2
        return tuple(make_read_only(np.quantile(self.samples, [tail, 1 - tail], axis=0)))

    def suggest_sensors(self, count: int = 1, noise_sd: Any = None, *, candidates: Any = None) -> Any:
        """Return the sites of further sensors, as `Emulator.suggest_sensors` does, given the observations.

        `noise_sd` defaults to that of the observations.
        """
        return self._placement.select_sensors(count, noise_sd, candidates)

    def __repr__(self) -> str:
        status = "converged" if self.converged else "NOT converged"
        width = max(map(len, self.names))
        lines = [
            f"Calibration: {len(self.samples):,} draws, {status}, misfit p-value {self.p_value:.2g}",
            " " * width + "".join(f"{title:>11}" for title in ("mean", "sd", "5%", "95%", "R-hat", "ESS")),
        ]
        table = np.column_stack([self.mean, self.sd, *self.interval(0.9), self.rhat, self.ess.round()])
        for name, row, is_at_bound in zip(self.names, table, self.at_bounds, strict=True):
            cells = "".join(f"{value:>11.4g}" for value in row)
            lines.append(f"{name:<{width}}{cells}{'  at a bound' if is_at_bound else ''}")
        if self.noise_sd is not None:
            lower, median, upper = map(_format_values, np.quantile(self.noise_sd, [0.05, 0.5, 0.95], axis=0))
            lines.append(f"Noise sd: {median} (5%: {lower}; 95%: {upper})")
        if len(self.modes) > 1:
            pairs = zip(self.modes, self.mode_probabilities, strict=True)
            lines += [f"Mode with probability {share:.2g}: {_format_values(mode)}" for mode, share in pairs]
        return "\n".join(lines)


def _format_values(values: Floats) -> str:
    formatter: Any = {"float": "{:.4g}".format}
    return np.array2string(np.ravel(values), 1000, separator=", ", formatter=formatter, threshold=20)[1:-1]
