"""Writing columns as CSV, TSV, Parquet or npz."""

import sys
import zipfile
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from meshgp.io.meshes.raw import Arrays
from meshgp.io.output.columns import as_arrays, flatten_columns, is_text
from meshgp.io.output.target import choose_writer, open_output_path
from meshgp.io.tables.text import escape_formula
from meshgp.support.types import FilePath


def write_table(path: FilePath, columns: Mapping[str, Any]) -> None:
    """Write named columns of numbers or text. The suffix chooses .csv, .tsv, .parquet or .npz."""
    write = get_table_writer(path)
    with open_output_path(path) as temporary_path:
        write(temporary_path, as_arrays(columns, "columns", None, "rows in the first column"))


def print_table(columns: Mapping[str, Any]) -> None:
    """Write named columns as CSV to standard output."""
    sys.stdout.flush()
    _write_delimited(",", None, as_arrays(columns, "columns", None, "rows in the first column"))
    sys.stdout.flush()


def get_table_writer(path: FilePath) -> Callable[[Path, Arrays], None]:
    return choose_writer(path, TABLE_WRITERS, "a table")


def write_npz(path: Path, arrays: Arrays) -> None:
    """Unlike `numpy.savez`, accept arrays named 'file' or 'allow_pickle'."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _write_delimited(separator: str, path: Path | None, arrays: Arrays) -> None:
    """Write to `path`, or to standard output if it is None."""
    import pyarrow.csv

    table = _build_arrow_table(arrays, escape_formula)
    # Arrow would quote every name.
    names = [
        '"' + name.replace('"', '""') + '"' if set(name) & set(',;|#"\t\r\n') else name
        for name in table.column_names
    ]
    with open(path, "wb") if path else nullcontext(sys.stdout.buffer) as file:
        file.write((separator.join(names) + "\n").encode())
        pyarrow.csv.write_csv(
            table, file, pyarrow.csv.WriteOptions(include_header=False, delimiter=separator)
        )


def _write_parquet(path: Path, arrays: Arrays) -> None:
    import pyarrow.parquet

    with open(path, "wb") as file:
        pyarrow.parquet.write_table(_build_arrow_table(arrays, str), file)


def _build_arrow_table(arrays: Arrays, encode_text: Callable[[str], str]) -> Any:
    import pyarrow as pa

    from meshgp.io.tables.arrow import from_numpy, from_strings

    columns = flatten_columns(arrays)
    converted = [
        from_strings(map(encode_text, column.tolist())) if is_text(column) else from_numpy(column)
        for column in columns.values()
    ]
    return pa.Table.from_arrays(converted, list(map(encode_text, columns)))


TABLE_WRITERS: dict[str, Callable[[Path, Arrays], None]] = {
    ".csv": partial(_write_delimited, ","),
    ".tsv": partial(_write_delimited, "\t"),
    ".parquet": _write_parquet,
    ".npz": write_npz,
}
