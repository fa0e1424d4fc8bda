"""Opening input files, and attaching the path to errors."""

import gzip
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from meshgp.support.errors import InputError, MissingExtraError
from meshgp.support.types import FilePath

INDICATOR_REMEDY = "replace a categorical column with an indicator column (0 or 1) for each category but one"


class FileError(InputError):
    """An `InputError` that names its file: in `location`, which precedes the message, or in `problem`."""

    def __init__(self, problem: str, *, location: FilePath = "", **fields: Any) -> None:
        self.location = location
        super().__init__(problem, **fields)

    def format_message(self, *args: Any, **kwargs: Any) -> str:
        message = super().format_message(*args, **kwargs)
        return f"{self.location}: {message}" if self.location else message


def format_name_keyword(keyword: str, name: str) -> str:
    """Return the markup of `keyword=name` for a remedy, without the name if its braces would break it."""
    return f"{{{keyword}}}" if set(name) & set("{}") else f"{{{keyword}={name!r}}}"


def get_suffix(path: FilePath) -> str:
    """Return '.gii' for 'Pial.GII.gz', and '.parquet' for a directory that contains Parquet files."""
    if Path(path).is_dir() and any(Path(path).rglob("*.parquet")):
        return ".parquet"
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def split_digits(text: str) -> list[Any]:
    """Return ['run', 10, '.vtu'] for 'run10.vtu'. As a sort key, it puts run2 before run10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", text)]


def open_file(path: FilePath, mode: str = "rb", **options: Any) -> IO[Any]:
    opener: Any = gzip.open if _is_gzipped(path) else open
    return opener(path, mode, **options)


def open_text(path: FilePath) -> IO[str]:
    return open_file(path, "rt", encoding="utf-8-sig", errors="replace")


def read_text(path: FilePath) -> str:
    with open_text(path) as file:
        return file.read()


def read_bytes(path: FilePath, limit: int = -1) -> bytes:
    with open_file(path) as file:
        return file.read(limit)


def read_buffer(path: FilePath) -> bytes | memoryview:
    """Return the file's bytes. For a large file, a NumPy buffer is twice as fast as `read_bytes`."""
    return read_bytes(path) if _is_gzipped(path) else np.fromfile(path, np.uint8).data


def _is_gzipped(path: FilePath) -> bool:
    return str(path).lower().endswith(".gz")


@contextmanager
def attach_path(path: FilePath) -> Iterator[None]:
    """Convert an `InputError` from the block to a `FileError` at `path`, with the same fields."""
    try:
        yield
    except FileError:
        raise
    except InputError as error:
        raise FileError(
            error.problem, location=path, argument=error.argument, rows=error.rows, remedy=error.remedy
        ) from None


@contextmanager
def report_parse_errors(path: FilePath) -> Iterator[None]:
    """Convert any exception from the block to a `FileError`: on corrupt files, parsers raise many types."""
    try:
        with attach_path(path):
            if not Path(path).is_dir() and not read_bytes(path, 1):
                raise InputError("the file is empty")
            yield
    except (InputError, MissingExtraError):
        raise
    except MemoryError as error:
        raise FileError(f"{path} is too large for this machine's memory, or its header is wrong") from error
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise FileError(f"cannot read {path}: {error.strerror}") from None
        cause = str(error).strip()[:300] or type(error).__name__
        detail = f"{cause} is missing or unknown" if isinstance(error, KeyError) else cause
        raise FileError(
            f"{path} is cut off, damaged, or not in the format of its suffix ({detail})"
        ) from error
