"""SVG charts, so that the report needs no matplotlib."""

from html import escape
from typing import Any

import numpy as np
from scipy.special import ndtri

from meshgp.plot.content import compute_padded_limits, get_axis_names, predict_grid, sample_rows
from meshgp.plot.diagnostics import sample_validation_rows
from meshgp.posterior import Posterior
from meshgp.posterior.validation import Validation


class SvgChart:
    """Axes, `width` by 330 pixels, that span the values `x` and `y`. Shapes are styled by CSS class."""

    def __init__(self, x: Any, y: Any, width: int = 480) -> None:
        self.width = width
        self.x_limits, self.y_limits = compute_padded_limits(x, y)
        self.elements: list[str] = []
        for value, text in _compute_ticks(*self.x_limits):
            self.add_line([value, value], self.y_limits, "grid")
            self.elements.append(f'<text x="{self._scale_x(value):.1f}" y="300">{text}</text>')
        for value, text in _compute_ticks(*self.y_limits):
            self.add_line(self.x_limits, [value, value], "grid")
            self.elements.append(f'<text class="end" x="72" y="{self._scale_y(value) + 4:.1f}">{text}</text>')

    def add_line(self, x: Any, y: Any, css_class: str) -> None:
        points = " ".join(map("{:.1f},{:.1f}".format, self._scale_x(x), self._scale_y(y)))
        self.elements.append(f'<polyline class="{css_class}" points="{points}"/>')

    def add_band(self, x: Any, lower: Any, upper: Any) -> None:
        self.add_line(np.append(x, x[::-1]), np.append(lower, upper[::-1]), "band")

    def add_dots(self, x: Any, y: Any) -> None:
        path = "".join(map("M{:.1f} {:.1f}h0".format, self._scale_x(x), self._scale_y(y)))
        self.elements.append(f'<path class="dots" d="{path}"/>')

    def render_svg(self, x_label: str, y_label: str) -> str:
        return (
            f'<svg viewBox="0 0 {self.width} 330">{"".join(self.elements)}'
            f'<text x="{(self.width + 78) // 2}" y="324">{escape(x_label)}</text>'
            f'<text transform="translate(14 141) rotate(-90)">{escape(y_label)}</text></svg>'
        )

    def _scale_x(self, values: Any) -> Any:
        return np.interp(values, self.x_limits, [78, self.width - 14])

    def _scale_y(self, values: Any) -> Any:
        return np.interp(values, self.y_limits, [282, 14])


def _compute_ticks(low: float, high: float) -> list[tuple[float, str]]:
    """Return about five round values, each with a label of enough digits to distinguish it."""
    min_step = (high - low) / 6
    steps = 10 ** np.floor(np.log10(min_step)) * np.array([1, 2, 5, 10])
    step = steps[np.argmax(steps >= min_step)]
    digit_count = max(int(np.log10(max(abs(low), abs(high)) / step)) + 2, 6)
    multiples = range(int(np.ceil(low / step)), int(np.floor(high / step)) + 1)
    return [(multiple * step, f"{multiple * step:.{digit_count}g}") for multiple in multiples]


def render_curve(post: Posterior, name: str, bounds: Any, covariates: Any) -> str:
    """Return a chart of the mean, its 95% interval and the observations, for a model of one input."""
    (x,), prediction = predict_grid(post, bounds, covariates)
    data = post.observations.select_point_values()
    observed = np.column_stack([data.points, data.y])
    observed = observed[sample_rows(len(observed))]
    observed = observed[(observed[:, 0] >= x[0]) & (observed[:, 0] <= x[-1])]
    interval = prediction.interval()
    chart = SvgChart(x, np.append(interval, observed[:, 1]), width=960)
    chart.add_band(x, *interval)
    chart.add_line(x, prediction.mean, "curve")
    chart.add_dots(*observed.T)
    return chart.render_svg(get_axis_names(post)[0], f"{name or 'y'}: mean and 95% interval")


def render_validation_charts(scores: Validation) -> str:
    """Return charts of the observed values and of the standardised residuals, against the predictions."""
    rows = sample_validation_rows(scores)
    mean = scores.mean[rows]
    y = scores.y[rows]
    left = SvgChart([mean, y], [mean, y])
    left.add_line(left.x_limits, left.y_limits, "diagonal")
    left.add_dots(mean, y)
    right = SvgChart(mean, np.append(scores.residuals[rows], [-3, 3]))
    right.add_band(right.x_limits, ndtri([0.025, 0.025]), ndtri([0.975, 0.975]))
    right.add_dots(mean, scores.residuals[rows])
    x_label = "predicted from the others"
    return left.render_svg(x_label, "observed") + right.render_svg(x_label, "error / sd, with the 95% band")
