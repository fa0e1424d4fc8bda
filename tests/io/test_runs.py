import numpy as np
import pandas as pd
import pytest

from meshgp.io import read_table
from meshgp.io.result_files import find_result_files
from meshgp.io.runs import extract_runs
from meshgp.support.errors import InputError, Notice


@pytest.fixture
def parse_table(tmp_path):
    def parse(text):
        (tmp_path / "runs.csv").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "runs.csv")

    return parse


def test_labels_are_not_inputs_and_indicators_are(parse_table):
    runs = extract_runs(parse_table("run,a,is_steel,y\n1,0.5,True,7\n2,1.5,False,8\n2b,2.5,False,9\n"))
    assert runs.inputs.columns == ("a", "is_steel")
    assert np.asarray(runs.inputs).tolist() == [[0.5, 1], [1.5, 0], [2.5, 0]]
    assert np.asarray(runs.inputs[["is_steel", "a"]])[0].tolist() == [1, 0.5]
    assert runs.y.tolist() == [7, 8, 9]


@pytest.mark.parametrize("cells", [["1", "low", "low"], ["1 mm", "2 mm", "3 mm"], ["NA", "NA", "3"]])
def test_input_with_invalid_cells_is_refused(parse_table, cells):
    table = parse_table("a,b,y\n" + "".join(f"1,{cell},2\n" for cell in cells))
    with pytest.raises(InputError, match=r"line [23], column 'b'"):
        extract_runs(table)


def test_text_column_is_reported(parse_table):
    with pytest.warns(Notice, match="'material'.*indicator"):
        assert extract_runs(parse_table("a,material,y\n1,oak,2\n2,ash,3\n")).inputs.columns == ("a",)


def test_categorical_input_is_refused(tmp_path):
    frame = pd.DataFrame({"a": [1.0, 2.0], "grade": pd.Categorical([3, 1]), "y": [5.0, 6.0]})
    frame.to_parquet(tmp_path / "runs.parquet")
    with pytest.raises(InputError, match=r"'grade'.*indicator"):
        extract_runs(read_table(tmp_path / "runs.parquet"))


def test_result_file_is_found_under_its_decomposed_name(parse_table, tmp_path):
    path = tmp_path / "cafe\u0301.vtu"
    path.touch()
    (found,) = find_result_files(parse_table(f"file,a\n{path.name},1\n"), tmp_path)
    assert found.samefile(path)
