"""Figures show the model's values at the right positions."""

import pickle
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.quiver import Quiver
from numpy.testing import assert_allclose
from shapes import build_square_mesh

import meshgp as mg

KINDS = ["surface", "flat", "volume", "cloud", "roads", "weights", "1 input", "2 inputs", "3 inputs"]


def get_arrows(figure):
    (arrows,) = (artist for artist in figure.axes[0].collections if isinstance(artist, Quiver))
    return arrows


@pytest.mark.parametrize("kind", KINDS)
def test_overview_draws_every_kind(kind, models, tmp_path):
    settings = dict(dict.items(matplotlib.rcParams))
    figure = mg.plot.overview(models[kind], name="$a_$ <b>", view=None)
    mg.plot.save(figure, tmp_path / "picture.png")
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")
    assert dict(dict.items(matplotlib.rcParams)) == settings


def test_pixel_colours_match_values():
    vertices, cells = build_square_mesh(5)
    figure = mg.plot.values(mg.Mesh(vertices * [4, 2, 1], cells), {"y": vertices[:, 1]})
    (image,) = figure.axes[0].images
    assert_allclose(image.get_extent(), [0, 4, 0, 2], atol=0.05)
    pixels = image.get_array()
    for fraction in (0.2, 0.7):
        colour = pixels[int(fraction * len(pixels)), 300] / 255
        assert_allclose(colour, matplotlib.colormaps["viridis"](fraction), atol=0.03)


def test_map_of_two_inputs_is_not_transposed(models):
    post = models["2 inputs"]
    figure = mg.plot.mean_and_sd(post, bounds=[(0, 1), (0, 0.5)])
    image = figure.axes[0].images[0].get_array()
    assert_allclose([image[0, -1], image[-1, 0]], post.predict([[1, 0], [0, 0.5]]).mean)


def test_only_visible_observations_have_markers(models):
    post = models["surface"]
    figure = mg.plot.mean_and_sd(post, view=(0, 0))
    marker_count = len(figure.axes[0].collections[-1].get_offsets())
    depths = post.observations.points.positions[:, 0]
    assert np.sum(depths > 0.1) <= marker_count <= np.sum(depths > -0.2)


@pytest.mark.parametrize("kind", ["flat", "roads", "2 inputs"])
def test_arrows_point_along_the_gradient(kind, models):
    arrows = get_arrows(mg.plot.gradient(models[kind]))
    assert np.median(arrows.U) > 3 * np.median(np.abs(arrows.V))


def test_curved_edge_carries_its_segments_markers_and_arrows():
    """The edge runs 1 up, 1 right and 5 down, so that its midpoint is on the last leg."""
    corners = [[0, 0], [0, 1], [1, 1], [1, -4]]
    graph = mg.Graph.from_edges([0], [1], lengths=[7], coordinates=corners[::3], geometry=[corners])
    sites = graph.along_edges([0, 0, 0], [1.5 / 7, 3 / 7, 6 / 7])
    post = mg.fit(sites, [1.5, 3, 6], mg.Matern(1.5, 5, 9), extra_noise_sd=0.01)
    edges, *_, markers = mg.plot.mean_and_sd(post).axes[0].collections
    assert np.linalg.norm(np.diff(edges.get_segments(), axis=1), axis=2).sum() == pytest.approx(7)
    assert_allclose(markers.get_offsets(), [[0.5, 1], [1, 0], [1, -3]], atol=1e-12)
    arrows = get_arrows(mg.plot.gradient(post))
    assert_allclose(arrows.U, 0, atol=1e-12)
    assert arrows.V[0] < 0


def test_leave_one_out_plots_observed_against_predicted(models):
    post = models["3 inputs"]
    dots = mg.plot.leave_one_out(post).axes[0].collections[0].get_offsets()
    assert_allclose(dots.T, [post.leave_one_out().mean, post.observations.y])


def test_overview_without_covariates_falls_back_to_leave_one_out(models):
    mesh = models["flat"].domain
    depth = mesh.vertices[:, 1]
    kernel = models["flat"].kernel
    post = mg.fit(mesh.at(range(20)), depth[:20], kernel, extra_noise_sd=0.1, covariates=depth[:20])
    assert mg.plot.overview(post, covariates=depth).axes[0].images
    assert mg.plot.gradient(post, covariates=depth).axes[0].collections
    assert "leave-one-out" in mg.plot.overview(post).axes[0].get_title("left")


def test_constant_and_missing_values_are_drawn(models):
    mesh = models["flat"].domain
    arrays = {"constant": np.full(36, 3.0), "missing": np.full(36, np.nan)}
    figure = mg.plot.values(mesh, arrays, mesh.at([1]))
    assert pickle.loads(pickle.dumps(figure))._repr_png_().startswith(b"\x89PNG")


def test_invalid_input_raises_input_error(models, tmp_path):
    post = models["flat"]
    multi_field_post = mg.fit(np.eye(3), np.eye(3), post.kernel, extra_noise_sd=0.1)
    for call, message in [
        (lambda: mg.plot.overview(multi_field_post), "post.field"),
        (lambda: mg.plot.overview(post.predict()), "result of fit"),
        (lambda: mg.plot.mean_and_sd(post, view=(1, 2, 3)), "azimuth"),
        (lambda: mg.plot.mean_and_sd(models["3 inputs"]), "3 inputs"),
        (lambda: mg.plot.mean_and_sd(models["1 input"], bounds=(1, 0)), "bounds"),
        (lambda: mg.plot.gradient(models["weights"]), "lengths"),
        (lambda: mg.plot.values(post.domain, {"a": [1, 2]}), "36 vertices"),
        (lambda: mg.plot.save(Figure(), tmp_path / "picture.txt"), ".png"),
        (lambda: mg.plot.save(Figure(), tmp_path / "missing" / "picture.png"), "does not exist"),
    ]:
        with pytest.raises(mg.InputError, match=message):
            call()
    assert not list(tmp_path.iterdir())


def test_report_imports_no_matplotlib_and_figures_no_pyplot(tmp_path):
    script = (
        "import sys, meshgp as mg\n"
        "post = mg.fit([[0.0, 0], [1, 2], [2, 1]], [1, 2, 4], mg.RBF(1, 1), extra_noise_sd=0.1)\n"
        "mg.plot.report(post, 'report.html')\n"
        "assert 'matplotlib' not in sys.modules\n"
        "mg.plot.save(mg.plot.overview(post), 'picture.svg')\n"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
