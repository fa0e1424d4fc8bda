import numpy as np
import pandas as pd
import pytest

from meshgp.domains import Graph, Mesh
from meshgp.io import iter_observations, read_graph, read_observations
from meshgp.support.errors import InputError, Notice

CELLS = [[0, 1, 2], [0, 2, 3]]
FLAT = Mesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], CELLS)
FOLDED = Mesh([[0, 0, 0], [1, 0, 1], [1, 1, 0], [0, 1, 0]], CELLS)
ROADS = Graph.from_edges(["007", "NA"], ["NA", "7"], lengths=[1, 2], coordinates=[[0, 0], [1, 0], [1, 2]])


@pytest.fixture
def write_file(tmp_path):
    def write(text):
        (tmp_path / "o.csv").write_text(text, encoding="utf-8")
        return tmp_path / "o.csv"

    return write


@pytest.mark.parametrize(
    ("domain", "text", "options", "position"),
    [
        (FLAT, "Vertex,Value\n2,5\n", {}, [1, 1, 0]),
        (FLAT, "Second survey\nvertex,value\n2.0,5\n", {}, [1, 1, 0]),
        (FLAT, "x,y,z,value\n0.5,0.25,0.01,5\n", {}, [0.5, 0.25, 0]),
        (FLAT, "x,y,value\n0.5,0.25,5\n", {}, [0.5, 0.25, 0]),
        (FLAT, "e,n,vertex,t\n0.5,0.25,0,5\n", {"coordinates": ["e", "n"], "value": "t"}, [0.5, 0.25, 0]),
        (ROADS, "node,value\n007,5\n", {}, [0, 0]),
        (ROADS, "source,target,fraction,value\n7,NA,0.25,5\n", {}, [1, 1.5]),
        (ROADS, "node,road,part,value\n7,1,0.25,5\n", {"edge": "road", "fraction": "part"}, [1, 0.5]),
        (ROADS, "edge,fraction,value\n1,0.25,5\n", {}, [1, 0.5]),
    ],
)
def test_rows_are_located(write_file, domain, text, options, position):
    observations = read_observations(write_file(text), domain, **options)
    np.testing.assert_allclose(observations.sites.positions, [position], atol=1e-12)
    assert (
        observations.y.tolist(),
        observations.noise_sd,
        observations.covariates,
        observations.skipped,
    ) == ([5], None, None, 0)


def test_rows_without_a_value_are_counted(write_file):
    path = write_file("vertex,value,sd,depth\n0,1,0.1,7\n?,,,\n\n1,NA,0.2,8\n2,3,0.3,9\n")
    with pytest.warns(Notice, match="skipped 2 rows with no value, the first on line 3"):
        observations = read_observations(path, FLAT, covariates=["depth"])
    assert (observations.y.tolist(), observations.noise_sd.tolist(), observations.covariates.tolist()) == (
        [1, 3],
        [0.1, 0.3],
        [[7], [9]],
    )
    assert (observations.lines.tolist(), observations.skipped) == ([2, 6], 2)
    with pytest.warns(Notice, match="skipped 2 rows"):
        chunks = list(iter_observations(path, FLAT, 1))
    assert [(chunk.y.tolist(), chunk.skipped) for chunk in chunks] == [([1], 0), ([3], 2)]


def test_noise_column_can_be_named_noise_sd(write_file):
    assert read_observations(write_file("vertex,value,noise_sd\n0,1,2\n"), FLAT).noise_sd.tolist() == [2]


def test_conflicting_positions_are_reported(write_file, recwarn):
    read_observations(write_file("vertex,x,y,z,value\n0,0,0,0,1\n1,1,0,0,1\n"), FLAT)
    assert not recwarn
    with pytest.warns(Notice, match="count from 0.*coordinates='x,y,z'"):
        read_observations(write_file("vertex,x,y,z,value\n1,0,0,0,1\n2,1,0,0,1\n"), FLAT)


def test_unused_sd_column_is_reported(write_file):
    with pytest.warns(Notice, match="sd='sigma'"):
        read_observations(write_file("vertex,value,sigma\n0,1,2\n"), FLAT)


@pytest.mark.parametrize(
    ("domain", "text", "message"),
    [
        (FLAT, "vertex,value\n0,1\n\n4,1\n", "line 4, column 'vertex'.*from 0 to 3"),
        (FLAT, "vertex,value\n1.5,1\n", "line 2, column 'vertex'"),
        (FLAT, "vertex,value\n1,inf\n", "line 2, column 'value'"),
        (FLAT, "vertex,value,sd\n1,1,-1\n", "line 2, column 'sd': '-1' is negative"),
        (FLAT, "vertex,value,sd\n1,1,1\n2,1,\n", "line 3, column 'sd': an empty cell"),
        (FLAT, "vertex,value\n1,NA\n", "no row has a value"),
        (FLAT, "vertex,speed\n1,1\n", "'speed'.*value="),
        (FLAT, "Title\nx,y,z,value\n0,0,0,1\n0,0,12,1\n", "line 4"),
        (FOLDED, "x,y,value\n0,0,1\n", "'z'.*coordinates="),
        (Graph.from_edges([5], [9]), "node,value\n5.0,1\n6,1\n", "line 3.*'6' is not a node"),
        (ROADS, "node,value\n7,1\n07,1\n", "line 3.*'07'"),
        (ROADS, "# roads\nedge,fraction,value\n0,0.5,1\n1,1.5,1\n", "line 4"),
        (ROADS, "# roads\nedge,fraction,value\n0,0.5,1\n2,0.5,1\n", "line 4"),
        (ROADS, "# roads\nsource,target,fraction,value\n7,NA,0.5,1\n7,007,0.5,1\n", "line 4"),
        (Graph.from_edges([1], ["1"]), "node,value\n1,1\n", "line 2.*several labels"),
        (Graph.from_edges([0], [1]), "x,y,value\n0,0,1\n", "no coordinates.*nodes"),
    ],
)
def test_errors_name_the_line(write_file, domain, text, message):
    with pytest.raises(InputError, match=rf"o\.csv.*{message}"):
        read_observations(write_file(text), domain, max_distance=7)


def test_invalid_row_in_the_last_chunk(write_file):
    with pytest.raises(InputError, match="line 1002"):
        list(iter_observations(write_file("vertex,value\n" + "0,1\n" * 1000 + "9,1\n"), FLAT, 300))


@pytest.mark.parametrize("label", ["Le Puy", "Le\u00a0Puy"])
@pytest.mark.parametrize("cell", ["Le Puy", "Le\u00a0Puy"])
def test_no_break_space_matches_a_space(write_file, label, cell):
    graph = Graph.from_edges(["Sum"], [label])
    observations = read_observations(write_file(f"node,value\n{cell},1\nSum,2\n"), graph)
    assert observations.sites.vertices.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("soil", "suffix"),
    [
        (["clay", "sand", "loam"], ".csv"),
        (["1", "3", "2"], ".parquet"),
        (pd.Categorical([1, 3, 2]), ".parquet"),
        (pd.Categorical(["1", "3", "2"]), ".parquet"),
    ],
)
def test_categorical_covariate_is_refused(write_file, tmp_path, soil, suffix):
    frame = pd.DataFrame({"node": [0, 1, 2], "value": [1.0, 2.0, 3.0], "soil": soil})
    path = tmp_path / f"soil{suffix}"
    getattr(frame, f"to_{suffix[1:]}")(path)
    with pytest.raises(InputError, match=r"'soil'.*indicator"):
        read_observations(path, FLAT, covariates=["soil"])
    graph = read_graph(write_file("source,target\n0,1\n1,2\n"), nodes=path)
    with pytest.raises(InputError, match=r"'soil'.*indicator"):
        read_observations(write_file("node,value\n0,1\n"), graph, covariates=["soil"])


def test_indicator_columns_of_pandas_are_covariates(write_file):
    frame = pd.DataFrame({"node": [0, 1, 2], "value": [1, 2, 3], "soil": ["clay", "sand", "loam"]})
    path = write_file(pd.get_dummies(frame, drop_first=True).to_csv())
    observations = read_observations(path, FLAT, covariates=["soil_loam", "soil_sand"])
    assert observations.covariates.tolist() == [[0, 0], [0, 1], [1, 0]]
