"""Reading Parquet files, and directories of them, in batches."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from meshgp.io.source import split_digits
from meshgp.io.tables.arrow import cast_to_strings, from_numpy, from_strings
from meshgp.io.tables.table import Table
from meshgp.linalg.threads import get_cpu_count
from meshgp.support.errors import InputError


def read_parquet_blocks(template: Table) -> Iterator[Table]:
    """Yield the rows of a file, or of a directory's part files in natural order, numbered from 1."""
    root = Path(template.path)
    next_row = 1
    for path in _list_part_files(root) if root.is_dir() else [root]:
        for columns, categorical_names in _read_batches(path, path.relative_to(root).parts[:-1]):
            names = template.names or tuple(name for name, _ in columns)
            if sorted(names) != sorted(name for name, _ in columns):
                raise InputError(f"{path} has other columns than the first part file, {list(names)}")
            template = replace(template, names=names, line_noun="row", categorical_names=categorical_names)
            arrays = tuple(array for _, array in sorted(columns, key=lambda item: names.index(item[0])))
            yield replace(template, columns=arrays, lines=np.arange(next_row, next_row + len(arrays[0])))
            next_row += len(arrays[0])


def _list_part_files(directory: Path) -> list[Path]:
    """Omit the names that start with '.' or '_', such as _metadata and _SUCCESS."""
    if (directory / "_delta_log").exists():
        raise InputError(
            "the part files of a Delta table include deleted rows", remedy="export it to Parquet"
        )
    paths = [
        path
        for path in directory.rglob("*")
        if path.is_file() and not any(part[0] in "._" for part in path.relative_to(directory).parts)
    ]
    return sorted(paths, key=lambda path: split_digits(str(path)))


def _read_batches(path: Path, directories: tuple[str, ...]) -> Iterator[tuple[list[Any], set[str]]]:
    """Yield pairs of a name and an array, and the names of the text and categorical columns.

    A directory 'name=value' is a column (Hive partitioning), and so is a named pandas RangeIndex.
    """
    import pyarrow.parquet

    partitions = [unquote(each).split("=", 1) for each in directories if "=" in each]
    with pa.OSFile(str(path)) as stream:
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        metadata = file.schema_arrow.pandas_metadata or {}
        # pandas stores a categorical column of numbers as plain numbers, and its type in the metadata.
        declared = {
            str(column["name"])
            for column in metadata.get("columns", ())
            if column["pandas_type"] == "categorical"
        }
        indexes = {
            str(index["name"]): range(index["start"], index["stop"], index["step"])
            for index in metadata.get("index_columns", ())
            if isinstance(index, dict) and index["name"] not in (None, *file.schema_arrow.names)
        }
        start = 0
        for batch in file.iter_batches(2**17, use_threads=get_cpu_count() > 1):
            rows = np.arange(start, start + len(batch))
            columns = [
                (name, from_numpy(index.start + index.step * rows))
                for name, index in indexes.items()
                if len(index) == file.metadata.num_rows  # Otherwise rows were removed, and it is stale.
            ]
            columns += [
                (re.sub(r"^__(index_level_\d+|null_dask_index)__$", "", name.strip()), _decode_column(column))
                for name, column in zip(batch.schema.names, batch.columns, strict=True)
            ]
            columns += [
                (
                    name,
                    pa.repeat(from_strings([text.replace("__HIVE_DEFAULT_PARTITION__", "")])[0], len(rows)),
                )
                for name, text in partitions
                if name not in batch.schema.names
            ]
            yield columns, declared | {name for name, column in columns if column.type == pa.string()}
            start += len(batch)


def _decode_column(column: Any) -> Any:
    """Convert every text or dictionary type to plain strings."""
    is_text = column.type in (pa.string(), pa.large_string(), pa.string_view())
    return cast_to_strings(column) if is_text or pa.types.is_dictionary(column.type) else column
