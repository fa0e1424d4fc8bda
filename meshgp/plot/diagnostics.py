"""A model's cross-validation, as a figure and as text."""

import numpy as np
from scipy.special import ndtri

from meshgp.plot.content import check_posterior, sample_rows
from meshgp.plot.figures import ACCENT_COLOUR, DARK_COLOUR, Figure, create_figure, label_axes
from meshgp.posterior import Posterior
from meshgp.posterior.validation import Validation
from meshgp.support.types import Indices


def leave_one_out(post: Posterior) -> Figure:
    """Plot each observation against its prediction from the others, and the standardised residuals.

    Suspect observations are circled.
    """
    check_posterior(post)
    scores = post.validate()
    rows = sample_validation_rows(scores)
    figure, ((left, middle, right),) = create_figure(1, 3, aspect_ratio=0.7)
    figure.set_figwidth(12)
    dot_style = {"color": ACCENT_COLOUR, "s": 12, "linewidths": 0, "alpha": 0.75}
    line_style = {"color": DARK_COLOUR, "linewidth": 0.7}

    mean = scores.mean[rows]
    left.scatter(mean, scores.y[rows], **dot_style)
    left.axline((mean[0], mean[0]), slope=1, **line_style)
    label_axes(left, f"leave-one-out RMSE {scores.rmse:.3g}", "predicted from the others", "observed")

    middle.axhspan(*ndtri([0.025, 0.975]), color=ACCENT_COLOUR, alpha=0.1, linewidth=0)
    middle.axhline(0, **line_style)
    middle.scatter(mean, scores.residuals[rows], **dot_style)
    suspects = np.intersect1d(rows, scores.suspects)
    middle.scatter(
        scores.mean[suspects], scores.residuals[suspects], s=50, facecolors="none", edgecolors="#c0392b"
    )
    label_axes(
        middle, f"{scores.coverage:.1%} inside the 95% interval", "predicted from the others", "error / sd"
    )

    residuals = np.sort(scores.residuals[np.isfinite(scores.sd)])
    count = len(residuals)
    ranks = np.union1d(sample_rows(count), np.arange(-20, 20) % count)  # always include both tails
    right.scatter(ndtri((ranks + 0.5) / count), residuals[ranks], **dot_style)
    right.axline((0, 0), slope=1, **line_style)
    label_axes(right, "on the line if calibrated", "normal quantile", "error / sd")
    return figure


def sample_validation_rows(scores: Validation) -> Indices:
    """Return a sample of the rows whose sd is finite, and the 100 worst suspects."""
    rows = np.flatnonzero(np.isfinite(scores.sd))
    return np.union1d(rows[sample_rows(len(rows))], scores.suspects[:100])


def format_validation(
    post: Posterior, scores: Validation, max_suspect_count: int
) -> tuple[str, list[tuple[str, str]]]:
    """Return a title, and a (label, text) pair for each score and for each of the worst suspects."""
    title, *lines = repr(scores).splitlines()
    parts = [line.strip().partition("  ") for line in lines]
    entries = [(label, text.strip()) for label, _, text in parts if label != "suspects"]
    entries.append(("suspects", str(len(scores.suspects) or "none")))
    entries += [("", _format_suspect(post, scores, row)) for row in scores.suspects[:max_suspect_count]]
    return title, entries


def _format_suspect(post: Posterior, scores: Validation, row: int) -> str:
    """Name the row by its file line if that is known. Of several fields, show the worst."""
    location = f"observation {row + 1} (y[{row}])" if post.lines is None else f"line {post.lines[row]}"
    column = np.abs(scores.residuals[row]).argmax()
    y, mean, sd = (np.ravel(array[row])[column] for array in (scores.y, scores.mean, scores.sd))
    return f"{location}: {y:.6g}, where the others predict {mean:.6g} with sd {sd:.3g}"
