"""Sufficient statistics against direct sums over the rows."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from shapes import build_cube_mesh, build_square_mesh

import meshgp as mg
from meshgp.functionals import LinearFunctional
from meshgp.solvers import RowData
from meshgp.solvers.statistics import BandedMoments, SufficientStatistics
from meshgp.solvers.statistics.chebyshev import VarianceRange
from meshgp.support.archive import read_archive, write_archive

ROW_COUNT = 3000
MESH = mg.Mesh(*build_square_mesh(7))


def sample_cell_sites(mesh, rng):
    return mesh.locate(rng.random((ROW_COUNT, 3)) * mesh.vertices.max(axis=0))


def sample_edge_sites(rng):
    import networkx

    path = networkx.path_graph(6)
    networkx.set_edge_attributes(path, 1.0, "length")
    first = rng.integers(5, size=ROW_COUNT)
    return mg.Graph.from_networkx(path, length="length").along(first, first + 1, rng.random(ROW_COUNT))


SITES = {
    "vertices": lambda rng: MESH.at(np.sort(rng.integers(40, size=ROW_COUNT))),
    "triangles": lambda rng: sample_cell_sites(MESH, rng),
    "tetrahedra": lambda rng: sample_cell_sites(mg.Mesh(*build_cube_mesh(3)), rng),
    "zero boundary": lambda rng: mg.Mesh(*build_square_mesh(7), boundary="zero").at(
        np.arange(ROW_COUNT) * 49 // ROW_COUNT
    ),
    "edges": sample_edge_sites,
}
NOISES = {
    "none": lambda rng: np.zeros(ROW_COUNT),
    "equal": lambda rng: np.full(ROW_COUNT, 0.3),
    "in steps": lambda rng: np.repeat([0.0, 0.2, 0.3], ROW_COUNT // 3),
    "wide": lambda rng: 10 ** rng.uniform(-12, 2, ROW_COUNT),
}


def accumulate_partitions(data, partition_count=9):
    first, *others = (data[rows] for rows in np.array_split(np.arange(ROW_COUNT), partition_count))
    return reduce(SufficientStatistics.join, others, SufficientStatistics.accumulate(first))


def build_data(sites, columns, known_variance):
    return RowData(LinearFunctional(sites), columns, known_variance, term_count=0, extra_variance=0.0)


def assert_close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("extra_variance", [0.0, 1e-6, 1e-2, 0.1, 0.3, 0.6, 1.0, 2.0, 4.0, 10.0, 1e2, 1e6])
def test_every_weight_is_interpolated_across_a_band(extra_variance):
    variance_range = VarianceRange(0.5, 7.9)
    known_variance = np.geomspace(0.5, 8, 200)
    terms = np.array([variance_range.evaluate_polynomials(variance) for variance in known_variance])
    for power, tolerance in ((-1, 2e-10), (-2, 1e-8), (1, 1e-13)):
        interpolated = terms @ variance_range.interpolate(
            lambda v, power=power: (v + extra_variance) ** power
        )
        np.testing.assert_allclose(interpolated, (known_variance + extra_variance) ** power, rtol=tolerance)
    assert (
        np.abs(
            terms @ variance_range.interpolate(lambda v: np.log(v + extra_variance))
            - np.log(known_variance + extra_variance)
        ).max()
        < 1e-11
    )


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("site_case", SITES)
def test_sums_match_those_over_the_rows(site_case, noise):
    rng = np.random.default_rng(0)
    is_last_tenth = np.arange(ROW_COUNT) > 0.9 * ROW_COUNT
    columns = np.column_stack([np.ones(ROW_COUNT), is_last_tenth, rng.normal(size=(ROW_COUNT, 3))])
    rows = build_data(SITES[site_case](rng), columns, NOISES[noise](rng))
    statistics = accumulate_partitions(rows)
    latent = rng.normal(size=(len(rows.support), 5))
    assert (statistics.row_count, statistics.min_known_variance) == (ROW_COUNT, rows.min_known_variance)
    np.testing.assert_array_equal(statistics.support, rows.support)
    for extra_variance, power in ((1e-13, 1), (0.1, 1), (0.1, 2)):
        actual, expected = (data.with_extra_variance(extra_variance) for data in (statistics, rows))
        assert_close(actual.compute_total_precision(), expected.compute_total_precision())
        assert_close(actual.compute_precision(power).toarray(), expected.compute_precision(power).toarray())
        assert_close(actual.compute_information_vector(power), expected.compute_information_vector(power))
        assert_close(*(abs(data.compute_residual_factor(latent, power)) for data in (actual, expected)))


def test_small_residual_inside_cells_is_accurate():
    rng = np.random.default_rng(0)
    sites = sample_cell_sites(MESH, rng)
    field = rng.normal(size=(sites.matrix.shape[1], 1))
    rows = build_data(
        sites, sites.matrix @ field + 1e-7 * rng.normal(size=(ROW_COUNT, 1)), np.ones(ROW_COUNT)
    )
    latent = field[rows.support]
    actual = abs(SufficientStatistics.accumulate(rows).compute_residual_factor(latent))
    assert_close(actual, abs(rows.compute_residual_factor(latent)), 1e-6)


def test_small_residual_is_accurate_among_noisy_rows():
    rng = np.random.default_rng(0)
    sites = SITES["vertices"](rng)
    field = rng.normal(size=(40, 1))
    sd = rng.choice([1e-8, 2e-8, 10], ROW_COUNT)
    rows = build_data(sites, field[sites.vertices] + (sd * rng.normal(size=ROW_COUNT))[:, None], sd**2)
    assert_close(
        *(abs(data.compute_residual_factor(field)) for data in (accumulate_partitions(rows), rows)), 1e-7
    )


@pytest.mark.parametrize("site_case", ["vertices", "triangles", "zero boundary"])
def test_nearly_collinear_columns_keep_full_rank(site_case):
    rng = np.random.default_rng(0)
    time = 1e5 + np.linspace(0, 1, ROW_COUNT)
    columns = np.column_stack([time**0, time, time**2, 1e9 + rng.normal(size=ROW_COUNT)])
    rows = build_data(SITES[site_case](rng), columns, rng.uniform(1, 2, ROW_COUNT))
    zero_latent = np.zeros((len(rows.support), 4))
    actual, expected = (
        abs(data.compute_residual_factor(zero_latent).diagonal())
        for data in (accumulate_partitions(rows), rows)
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-3)


def test_size_does_not_grow_and_the_state_can_be_saved(tmp_path):
    rng = np.random.default_rng(0)
    rows = build_data(
        sample_cell_sites(MESH, rng), rng.normal(size=(ROW_COUNT, 2)), rng.uniform(1, 20, ROW_COUNT)
    )
    once = SufficientStatistics.accumulate(rows)
    write_archive(tmp_path / "once", "summary", once.moments.get_state())
    write_archive(
        tmp_path / "twice", "summary", once.join(replace(rows, columns=-rows.columns)).moments.get_state()
    )
    assert (tmp_path / "once").stat().st_size == (tmp_path / "twice").stat().st_size
    with read_archive(tmp_path / "once") as (_, state):
        restored = replace(once, moments=BandedMoments.restore(state))
        np.testing.assert_array_equal(
            restored.compute_information_vector(), once.compute_information_vector()
        )
