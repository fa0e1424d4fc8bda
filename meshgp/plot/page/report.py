"""Assembling the report from its templates."""

from collections.abc import Iterable
from html import escape
from importlib.resources import read_text
from string import Template
from typing import Any

from meshgp.plot.content import can_draw_field, check_posterior
from meshgp.plot.diagnostics import format_validation
from meshgp.plot.page.charts import render_curve, render_validation_charts
from meshgp.plot.page.payload import encode_viewer_data
from meshgp.posterior import Posterior
from meshgp.posterior.summary import format_summary_rows
from meshgp.support.atomic import replace_atomically
from meshgp.support.errors import InputError
from meshgp.support.types import FilePath


def report(
    post: Posterior,
    path: FilePath,
    *,
    title: str = "Gaussian process posterior",
    name: str = "",
    bounds: Any = None,
    covariates: Any = None,
) -> None:
    """Write a self-contained HTML page with an interactive picture, the model and its validation.

    The other options are those of `mean_and_sd`.
    """
    check_posterior(post)
    with replace_atomically(path) as temporary_path:
        page = Template(_read_asset("page.html")).substitute(
            title=escape(str(title)),
            style=_read_asset("page.css"),
            picture=_render_picture(post, name, bounds, covariates),
            model=_render_table(format_summary_rows(post).items()),
            validation=_render_validation(post),
        )
        temporary_path.write_text(page, "utf-8", "xmlcharrefreplace")


def _read_asset(name: str) -> str:
    return read_text("meshgp.plot.page", f"assets/{name}")


def _render_picture(post: Posterior, name: str, bounds: Any, covariates: Any) -> str:
    if not can_draw_field(post, covariates):
        reason = (
            "has more than two inputs" if post.model.input_count > 2 else "needs covariates at every point"
        )
        return f"<p class='note'>The field is not drawn, because the model {reason}.</p>"
    if post.model.input_count == 1:
        return f"<section>{render_curve(post, name, bounds, covariates)}</section>"
    return Template(_read_asset("viewer.html")).substitute(
        data=encode_viewer_data(post, name, bounds, covariates),
        script="\n".join(map(_read_asset, ["shaders.js", "renderer.js", "viewer.js"])),
    )


def _render_validation(post: Posterior) -> str:
    try:
        scores = post.validate()
    except InputError as error:
        return f"<p class='note'>Not available: {escape(str(error))}.</p>"
    title, entries = format_validation(post, scores, max_suspect_count=100)
    return (
        f"<p class='note'>{escape(title)}</p>{_render_table(entries)}"
        f"<div class='charts'>{render_validation_charts(scores)}</div>"
    )


def _render_table(entries: Iterable[tuple[str, str]]) -> str:
    rows = "".join(f"<tr><th>{escape(label)}<td>{escape(text)}" for label, text in entries)
    return f"<table>{rows}</table>"
