"""Figures and reports. Each function but `report` and `save` returns a matplotlib Figure."""

from meshgp.plot.diagnostics import leave_one_out
from meshgp.plot.fields import mean_and_sd, overview, values
from meshgp.plot.figures import check_picture, save
from meshgp.plot.gradients import gradient
from meshgp.plot.page.report import report

__all__ = [
    "check_picture",
    "gradient",
    "leave_one_out",
    "mean_and_sd",
    "overview",
    "report",
    "save",
    "values",
]
