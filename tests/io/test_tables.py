import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_array_equal

from meshgp.io import iter_tables, read_table, write_table
from meshgp.io.tables import delimited
from meshgp.support.errors import InputError, Notice

pytestmark = pytest.mark.filterwarnings("error::meshgp.support.errors.Notice")


@pytest.fixture
def parse_table(tmp_path):
    def parse(text, name="t.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / name, **options)

    return parse


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("x,value\n1.5,-2\n3,4.25\n", [2, 3]),
        ("\ufeffX , Value \r\n 1.5 , -2 \r\n3,4.25", [2, 3]),
        ("x,value\r1.5,-2\r3,4.25\r", [2, 3]),
        ("x;value\n1,5;-2\n3;4,25\n", [2, 3]),
        ("sep=;\nx;value\n1,5;\u22122\n3;4,25\n", [3, 4]),
        ("x\tvalue\n1,5\t-2\n3\t4,25\n", [2, 3]),
        ("x|value\n1.5|-2\n3|4.25\n", [2, 3]),
        ('"x","value"\n"1,5","-2"\n"3","4,25"\n', [2, 3]),
        ('x, value\n"1.5", "-2"\n3, "4.25"\n', [2, 3]),
        ("  x   value\n1.5      -2\n  3    4.25\n", [2, 3]),
        ("x  value \n1.5\t -2 \n  \n 3 4.25 \n", [2, 4]),
        ("id x value\nA 1,5 -2\nB 3 4,25\n", [2, 3]),
        ("# x value\n1.5e+00 -2.0D0\n3 4.25\n", [2, 3]),
        ("#x value\n1.5 -2\n3 4.25\n", [2, 3]),
        ("# x value\n1.5\t-2\n3\t4.25\n", [2, 3]),
        ("#\tx\tvalue\n1.5\t-2\n3\t4.25\n", [2, 3]),
        ("#\tx\tvalue\n1\t1.5\t-2\n2\t3\t4.25\n", [2, 3]),
        ("# Well survey\n# x value\n# saved in March\n1.5 -2\n3 4.25\n", [4, 5]),
        ("# Well survey\nx value\n1.5 -2\n3 4.25\n", [3, 4]),
        ("# x,value\n1.5,-2\n# a remark, with a comma\n#another\n3,4.25\n", [2, 5]),
        ("Survey of March\n\nx,value\n1.5,-2\n\n,\n3,4.25\n\n", [4, 7]),
        ("Survey\nx,value,2020\n1.5,-2,7\n3,4.25,8\n", [3, 4]),
        (",x,value\n0,1.5,-2\n1,3,4.25\n", [2, 3]),
        ("x,,value\n1.5,a,-2\n3,b,4.25\n", [2, 3]),
        ("x,value\n1.5,-2,\n3,4.25,\n", [2, 3]),
        ('x,note,value\n1.5,"two\n# lines",-2\n3,a;b,4.25\n', [2, 4]),
        ('x,"two\nlines",value\n1.5,a,-2\n3,b,4.25\n', [3, 4]),
        ("x,value,note\n1.5,-2,a;b\n3,4.25,c;d\n", [2, 3]),
        ('x,value,note\n1.5,-2\n3,4.25,5" nail\n', [2, 3]),
        ("x,value,unit\n1.5,-2,µm\n3,4.25,µm\n".encode("cp1252"), [2, 3]),
    ],
)
def test_each_layout_gives_the_same_table(parse_table, text, lines):
    table = parse_table(text)
    assert table.numbers("x").tolist() == [1.5, 3]
    assert table.numbers("VALUE").tolist() == [-2, 4.25]
    assert table.lines.tolist() == lines


@pytest.mark.parametrize(
    ("text", "lines", "notice"),
    [
        ("x,value\nm,µg/m3\n1.5,-2\n3,4.25\n", [3, 4], "line 2, which holds the units"),
        ("node;x;value\n;[km];(°C)\na;1,5;-2\nb;3;4,25\n", [3, 4], "line 2, which holds the units"),
        ("time,x,value\nUTC,degrees_east,1/s\nT1,1.5,-2\nT2,3,4.25\n", [3, 4], "units"),
        ("x,value\n1.5,-2\n\ufeffx,Value \n3,4.25\n", [2, 4], "equal to the header, the first on line 3"),
        ("Survey, second visit\nx,value,id\n1.5,-2,a\n3,4.25,b\n", [3, 4], "line 1, above"),
        ("Survey;;\nYear;2024;\n;;\nx;value;id\n1,5;-2;a\n3;4,25;b\n", [5, 6], "line 2, above"),
        ("Inputs,,Output\nx,id,value\n1.5,a,-2\n3,b,4.25\n", [3, 4], "line 1, above"),
        ("By,Ann\nYear,2024\n\nx,value\n1.5,-2\n3,4.25\n", [5, 6], "lines 1, 2, above the header"),
    ],
)
def test_skipped_rows_are_reported(parse_table, text, lines, notice):
    with pytest.warns(Notice, match=notice):
        table = parse_table(text, expected=["value"])
    assert table.matrix(["x", "value"]).tolist() == [[1.5, -2], [3, 4.25]]
    assert table.lines.tolist() == lines


@pytest.mark.parametrize(
    "text",
    [
        "site,kind,1990\na,spring,\nb,lake,4\n",
        "site,depth\nA,unknown\nB,2\n",
        "node,depth\nhub,deep\n1,2\n",
        "node\nhub\n2\n",
        "node\nWell 1\nWell B\n",
        "a,b\n-,-\nc,-\n",
        "x,y\nNA,NA\n1,2\n",
        "x,y\nTrue,False\n1,0\n",
        "site,depth\nA,1\nTotal,7\n",
        "site,next,depth\nA,B,1\nSum,C,1\n",
        'site,depth\n"# 1",1\n#2,2\n',
        "site,kind\nA,x\nB,value\nvalue,C\n",
    ],
)
def test_data_rows_are_never_skipped(parse_table, text):
    header, *rows = text.replace('"', "").splitlines()
    table = parse_table(text, expected=["value"])
    assert table.names == tuple(header.split(","))
    assert [",".join(row) for row in zip(*map(table.text, table.names), strict=True)] == rows


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["1,234", "0,5"], None, [1.234, 0.5]),
        (["1,234", "7"], ",", [1.234, 7]),
        (["1,234", "7"], ".", [1234, 7]),
        (["1.234", "7,5"], ",", [1234, 7.5]),
        (["1.234", "7"], None, [1.234, 7]),
        (["1.234,5", "1.234.567"], None, [1234.5, 1234567]),
        (["1,234.5", "1,234,567"], None, [1234.5, 1234567]),
        (["1 234,5", "1'234"], None, [1234.5, 1234]),
        (["NA", "", "#N/A", "nan", "+1"], None, [np.nan] * 4 + [1]),
        (["True", "FALSE"], None, [1, 0]),
    ],
)
def test_number_formats(parse_table, cells, decimal, expected):
    table = parse_table("id;v\n" + "".join(f"a;{cell}\n" for cell in cells), decimal=decimal)
    assert_array_equal(table.numbers("v"), expected)


@pytest.mark.parametrize("row_format", ["{};{}\n", "{}\t{}\n", "{} {}\n", '{},"{}"\n'])
def test_late_decimal_comma_makes_a_point_ambiguous(parse_table, tmp_path, monkeypatch, row_format):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTER_COUNT", 500)
    rows = [("mass", "v"), *[("4.500", "1")] * 600, ("7", "0,25")]
    text = "".join(row_format.format(*row) for row in rows)
    with pytest.raises(InputError, match=r"line 2, column 'mass'.*decimal=','"):
        parse_table(text).numbers("mass")
    with pytest.raises(InputError, match="decimal=','"):
        [chunk.numbers("mass") for chunk in iter_tables(tmp_path / "t.csv", 100)]
    assert parse_table(text, decimal=",").numbers("mass")[0] == 4500


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;v\n1;7\n2;1,234\n", r"t.csv, line 3, column 'v': '1,234' may hold.*decimal="),
        ('x,v\n1.5,7\n2,"1,234"\n', "line 3, column 'v': '1,234' may hold"),
        ("x;v\n1,5;7\n2;1.234\n", "line 3, column 'v': '1.234' may hold"),
        ("x;y;v\n1,5;2.5;7\n2;3;1.234\n", "line 3, column 'v': '1.234' may hold"),
        ("x,v\n1,2\n\n3,4 mm\n", "line 4, column 'v': '4 mm' is not a number"),
        ("x,v\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ("x,v\n3,4,5\n6,7,8\n", "line 2 has 3 cells"),
        ("x y v\n1 2 3\n4 5\n6 7 8\n", "line 3 has 2 cells"),
        ('x,v,n\n1,2,"a\n3,4,b\n', "line 2: a quotation mark"),
        ("run,v\nsum,1\nb,2\nTotal,3\n\n", "line 4: the row 'Total'"),
        ("u,v\nt,u\nu,v\n", "line 3: the row repeats the header"),
        ("x,y\n1,2\n", "no column 'v'; its columns are 'x', 'y'"),
        ("v,v\n1,2\n", "2 columns named 'v'"),
        ("1,2\n3,4\n", "no header"),
        ("x,v\n", "no rows"),
        ("", "empty"),
        ("\n\n", "no table"),
        ("x,v\n1,2\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_errors_name_the_line_and_the_cause(parse_table, text, message):
    with pytest.raises(InputError, match=message):
        parse_table(text).numbers("v")


def test_labels_stay_text(parse_table):
    table = parse_table("node,v\n007,1\nNA,2\n 1e3 ,3\n#4,4\nLe\u00a0Puy,5\ncafe\u0301,6\n")
    assert table.text("node").tolist() == ["007", "NA", "1e3", "#4", "Le Puy", "caf\u00e9"]
    with pytest.raises(InputError, match=r"line 2.*UTF-8"):
        parse_table("node,v\ncafé,1\n".encode("cp1252")).text("node")


def test_plain_columns_keep_labels(parse_table):
    table = parse_table("node,a,b,c,d,e\n1.10,null,007,1e3,4,0.5\n1.1,2,7.5,inf,5,NA\n")
    columns = table.get_output_columns()
    assert [columns[name].tolist() for name in ["node", *"abcd"]] == [
        ["1.10", "1.1"],
        ["null", "2"],
        ["007", "7.5"],
        ["1e3", "inf"],
        [4, 5],
    ]
    assert_array_equal(columns["e"], [0.5, np.nan])


def test_gzipped_single_column(parse_table):
    assert parse_table(gzip.compress(b"v\n1,5\n\n2\n"), "t.csv.gz").numbers("v").tolist() == [1.5, 2]


def test_chunks_keep_their_line_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTER_COUNT", 100)
    rows = [f'{i},"a\nb"' if i % 97 == 0 else "" if i % 50 == 0 else f"{i},c" for i in range(1, 600)]
    text = "v,note\n" + "\n".join(rows)
    (tmp_path / "t.csv").write_text(text)
    chunks = list(iter_tables(tmp_path / "t.csv", 250))
    assert [len(chunk) for chunk in chunks] == [250, 250, 88]
    lines = text.split("\n")
    for chunk in chunks:
        assert [float(lines[line - 1].split(",")[0]) for line in chunk.lines] == chunk.numbers("v").tolist()


def test_parquet_types(tmp_path):
    columns = {"Node": pa.array(["007", None, "'=b"]).dictionary_encode(), "v": [1, None, 3], "l": [[1]] * 3}
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert table.text("node").tolist() == ["007", "", "'=b"]
    assert_array_equal(table.numbers("v"), [1, np.nan, 3])
    assert [chunk.lines.tolist() for chunk in iter_tables(tmp_path / "t.parquet", 2)] == [[1, 2], [3]]
    with pytest.raises(InputError, match="column 'l'"):
        table.numbers("l")


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(9, 0, -3, name="vertex"),
        pd.Index([4, 1, 7], name="vertex"),
        pd.MultiIndex.from_arrays([[4, 1, 7], [0, 0, 1]], names=["vertex", "step"]),
    ],
)
def test_parquet_named_index_is_a_column(tmp_path, index):
    frame = pd.DataFrame({"v": [0.5, 1.5, 2.5]}, index)
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=2)
    columns = read_table(tmp_path / "t.parquet").read_numeric_columns()
    assert {name: column.tolist() for name, column in columns.items()} == frame.reset_index().to_dict("list")


def test_parquet_unnamed_index_is_not_a_column(tmp_path):
    pd.DataFrame({"v": [0.5, 1.5, 2.5]}, [4, 1, 7]).to_parquet(tmp_path / "t.parquet")
    assert list(read_table(tmp_path / "t.parquet").read_numeric_columns()) == ["v"]


def test_parquet_directory_is_read_in_natural_order(tmp_path):
    (tmp_path / "_SUCCESS").touch()
    for index in range(12):
        frame = pd.DataFrame({"id": [index], "v": [index / 2 if index % 2 else index // 2]})
        frame[["id", "v"] if index < 6 else ["v", "id"]].to_parquet(tmp_path / f"part.{index}.parquet")
    table = read_table(tmp_path)
    assert_array_equal(table.matrix(["id", "v"]), np.outer(np.arange(12), [1, 0.5]))
    assert table.lines.tolist() == list(range(1, 13))
    pd.DataFrame({"id": [1], "w": [1]}).to_parquet(tmp_path / "part.12.parquet")
    with pytest.raises(InputError, match=r"part\.12\.parquet has other columns"):
        read_table(tmp_path)


def test_parquet_partition_is_a_column(tmp_path):
    frame = pd.DataFrame({"node": ["a/b", "c=d", "a/b"], "v": [1, 2, 3]})
    frame.to_parquet(tmp_path / "t.parquet", partition_cols=["node"])
    table = read_table(tmp_path / "t.parquet")
    assert sorted(zip(table.numbers("v"), table.text("node"), strict=True)) == [
        (1, "a/b"),
        (2, "c=d"),
        (3, "a/b"),
    ]


@pytest.mark.parametrize("expected", [[], ["value"]])
def test_workbook(tmp_path, expected):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["About this survey"])
    sheet = book.create_sheet("Data")
    for row in (["Title"], [], ["node", "value"], [None, "mV"], ["007", 1.234], [], [8, "2,5"], [9.0, None]):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.warns(Notice, match="'Data'|row 4, which holds the units"):
        table = read_table(tmp_path / "t.xlsx", expected=expected)
    assert table.text("node").tolist() == ["007", "8", "9"]
    assert_array_equal(table.numbers("value"), [1.234, 2.5, np.nan])
    assert table.lines.tolist() == [5, 7, 8]


@pytest.mark.parametrize("name", ["+name", "# of wells"])
@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_written_tables_round_trip(tmp_path, suffix, name):
    labels = ["=1+1", 'a,"b"', "-3", "# 4"]
    values = np.array([0.1 + 0.2, np.nan, 1e-300, -np.inf])
    write_table(tmp_path / f"t{suffix}", {name: labels, "v": values, "g": np.eye(4)[:, :2]})
    table = read_table(tmp_path / f"t{suffix}")
    assert table.names == (name, "v", "g_x", "g_y")
    assert table.text(name).tolist() == labels
    assert_array_equal(table.numbers("v"), values)


def test_masked_entries_are_written_as_missing(tmp_path):
    mask = [False, True]
    write_table(
        tmp_path / "t.csv", {"a": np.ma.array([1, -9], mask=mask), "b": np.ma.array(["p", "q"], mask=mask)}
    )
    assert (tmp_path / "t.csv").read_text().replace('"', "").split() == ["a,b", "1,p", "nan,"]


def test_no_written_cell_starts_a_formula(tmp_path):
    write_table(tmp_path / "t.csv", {"=h": ["=1+1", "@a", "-b", "-3"]})
    assert (tmp_path / "t.csv").read_text().replace('"', "").split() == ["'=h", "'=1+1", "'@a", "'-b", "-3"]


def test_reading_does_not_import_pandas(tmp_path):
    (tmp_path / "t.csv").write_text("n,v\na,1\n,\nb,NA\nc\n")
    write_table(tmp_path / "t.parquet", {"n": ["a", "b"], "v": [1, 2]})
    script = """
import sys, meshgp.io
for table in map(meshgp.io.read_table, ["t.csv", "t.parquet"]):
    table.numbers("v"), table.text("n")
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
