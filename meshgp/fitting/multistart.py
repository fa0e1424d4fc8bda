"""Global optimisation over levels: many starts on the first, and the best optima on each later one."""

from collections.abc import Callable, Sequence

import numpy as np

from meshgp.fitting.inference import Objective
from meshgp.fitting.optimiser import Evaluation, Optimum, maximise
from meshgp.fitting.starts import (
    generate_low_noise_starts,
    generate_noisy_starts,
    generate_short_scale_starts,
    generate_spread_starts,
)
from meshgp.support.types import Floats

COARSE_TOLERANCE = 0.1  # in log likelihood
_CONTENDER_MARGIN = 3.0  # an optimum this close to the best, in log likelihood, is tried on more rows too


class MultistartOptimiser:
    """`optima` are those of the latest accepted `level`, the best first."""

    def __init__(self, rng: np.random.Generator, report_progress: Callable[[int], object]) -> None:
        self.rng = rng
        self.report_progress = report_progress
        self.optima: list[Optimum] = []
        self.level: Objective

    def find_optima(self, level: Objective, tolerance: float) -> list[Optimum]:
        with level.limit_threads():
            if level.space.size == 0:
                return [Optimum(np.zeros(0), 0.0, np.zeros((0, 0)))]
            best, *others = (
                [self._continue_best(level, tolerance)] if self.optima else self._explore(level, tolerance)
            )
            return [self._try_other_scales(level, best, tolerance), *others]

    def accept(self, level: Objective, optima: list[Optimum]) -> None:
        self.level = level
        self.optima = optima

    def reduce_smoothness(self, level: Objective) -> None:
        """Lower each free nu, down to 1, until the level's solver can evaluate the best point so far."""
        point = self.optima[0].point.copy()
        indices = [x.start for name, x in level.space.slices.items() if name.rpartition(".")[2] == "nu"]
        while (point[indices] > 0).any() and not np.isfinite(level.get_score(point).value):
            point[indices] -= 0.2 * (point[indices] > 0)
            self.optima = [self.optima[0]._replace(point=point)]

    def _maximise(
        self,
        level: Objective,
        start: Floats,
        curvature: Floats | None,
        tolerance: float,
        known: Sequence[Optimum] = (),
    ) -> Optimum:
        def evaluate(point: Floats) -> Evaluation:
            self.report_progress(1)
            return level.evaluate(point)

        if curvature is None:
            curvature = np.eye(len(start)) * np.sqrt(level.data.row_count) / 2
        return maximise(evaluate, level.make_transform, start, curvature, tolerance, known)

    def _explore(self, level: Objective, tolerance: float) -> list[Optimum]:
        space = level.space
        starts = generate_spread_starts(space, 12 + space.size, self.rng)
        if not space.is_profiled:  # scale the variances to the data, as if no noise were known
            starts = np.array(
                [space.scale_variances(start, level.get_score(start).scale) for start in starts]
            )
        optima: list[Optimum] = []
        for start in sorted(starts, key=lambda start: -level.get_score(start).value)[: 3 + space.size // 4]:
            optima.append(self._maximise(level, start, None, COARSE_TOLERANCE, optima))
        optima.sort(key=lambda optimum: -optimum.value)
        for start in generate_low_noise_starts(
            space, optima[0].point, level.get_score(optima[0].point).unexplained_variance
        ):
            low_noise = self._maximise(level, start, None, COARSE_TOLERANCE, optima)
            if low_noise.value > optima[0].value + 1:
                optima.insert(0, low_noise)
        if tolerance < COARSE_TOLERANCE:
            optima[0] = self._maximise(level, optima[0].point, optima[0].curvature, tolerance)
        return optima

    def _continue_best(self, level: Objective, tolerance: float) -> Optimum:
        """Start from whichever of the distinct optima so far is best at this level."""
        contenders = self.optima[:1]
        for optimum in self.optima[1:]:
            is_distinct = all(np.abs(optimum.point - other.point).max() > 0.7 for other in contenders)
            if is_distinct and optimum.value > self.optima[0].value - _CONTENDER_MARGIN:
                contenders.append(optimum)
        start = (
            max(contenders, key=lambda x: level.get_score(x.point).value) if contenders[1:] else contenders[0]
        )
        growth = min(level.data.row_count / self.level.data.row_count, 10)
        return self._maximise(level, start.point, _scale_curvature(start.curvature, growth), tolerance)

    def _try_other_scales(self, level: Objective, optimum: Optimum, tolerance: float) -> Optimum:
        """What looked like noise in fewer rows may be a field with a short length scale, and the reverse."""
        if not np.isfinite(optimum.value):
            return optimum
        unexplained_variance = level.get_score(optimum.point).unexplained_variance
        starts = generate_short_scale_starts(
            level.space, optimum.point, level.data.row_count, unexplained_variance
        )
        if level.data.row_count <= 5000:  # with more, the subsets have tried it
            scale = level.get_profiled_scale(optimum.point)
            starts += generate_noisy_starts(level.space, optimum.point, unexplained_variance, scale)
        values = [level.get_score(start).value for start in starts]
        if not values or max(values) < optimum.value - _CONTENDER_MARGIN:
            return optimum
        other = self._maximise(level, starts[np.argmax(values)], None, tolerance)
        return other if other.value > optimum.value else optimum


def _scale_curvature(curvature: Floats, growth: float) -> Floats:
    """More rows sharpen the directions that the data already determine, and hardly the others."""
    values, vectors = np.linalg.eigh(curvature)
    values = np.maximum(values, 1e-6)
    return (vectors * values * growth ** (values / (values + 10))) @ vectors.T
