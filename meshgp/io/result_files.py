"""Pairing the rows of a parameter table with the files in a directory of results."""

from pathlib import Path
from typing import Any

import numpy as np

from meshgp.io.meshes.formats import READERS
from meshgp.io.runs import is_run_label
from meshgp.io.source import FileError, get_suffix, split_digits
from meshgp.io.tables.table import Table
from meshgp.io.tables.text import normalise_label
from meshgp.support.errors import notify
from meshgp.support.types import FilePath

FILE_COLUMNS = ("file", "filename", "file_name", "path")
_FILE_COLUMN_REMEDY = "add a column 'file' that names each row's file"


def find_result_files(table: Table, directory: FilePath) -> list[Path]:
    """Return each row's file: by the column 'file', else by the run's label, else in natural order."""
    if not Path(directory).is_dir():
        raise FileError(f"cannot read {directory}: it is not a directory")
    entries = sorted(Path(directory).iterdir(), key=lambda path: split_digits(path.name))
    if column := table.find_column(*FILE_COLUMNS):
        entries_by_name = {normalise_label(path.name): path for path in entries}
        files = [entries_by_name.get(name, Path(directory, name)) for name in table.text(column)]
    else:
        files = [path for path in entries if get_suffix(path) in READERS and path.name[0] != "."]
        if not files:
            raise FileError(f"{directory} holds no result files; they may end in {', '.join(READERS)}")
        column = next((name for name in table.list_columns() if is_run_label(table, name)), None)
        if column is None:
            return _pair_in_order(table, files)
        files = _pair_by_label(table, column, files)
    table.check_unique(column, files, "give each run its own file")
    return files


def _pair_in_order(table: Table, files: list[Path]) -> list[Path]:
    if len(files) != len(table):
        raise FileError(
            f"{table.path} has {len(table):,} rows, but {files[0].parent} has {len(files):,} result files",
            remedy=_FILE_COLUMN_REMEDY,
        )
    notify(
        f"the rows of {table.path} were paired with the files in order, {files[0].name} to {files[-1].name}"
    )
    return files


def _pair_by_label(table: Table, column: str, files: list[Path]) -> list[Path]:
    """A label is a file's stem, or the last number in it. An unmatched row gets a nonexistent path."""
    directory = files[0].parent
    files_by_key: dict[Any, list[Path]] = {}
    for file in files:
        stem = normalise_label(Path(file.name.removesuffix(".gz")).stem)
        for key in (stem, *split_digits(stem)[-2:-1]):
            files_by_key.setdefault(key, []).append(file)
    labels = [text.removesuffix(".0") for text in table.text(column)]
    matches = [files_by_key.get(int(label) if label.isdecimal() else label, []) for label in labels]
    match_counts = np.array(list(map(len, matches)))
    table.check_cells(column, match_counts > 1, f"fits several files in {directory}", _FILE_COLUMN_REMEDY)
    if match_counts.sum() < len(files):  # Otherwise rows from 1 would pair with files from 0.
        problem = f"fits no file in {directory}, yet some fit no row"
        table.check_cells(column, match_counts == 0, problem, _FILE_COLUMN_REMEDY)
    return [
        match[0] if match else directory / f"{column} {label}"
        for match, label in zip(matches, labels, strict=True)
    ]
