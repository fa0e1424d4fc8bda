"""An output file: the choice of its writer, and its atomic replacement."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from meshgp.support.atomic import check_writable, replace_atomically
from meshgp.support.errors import InputError
from meshgp.support.types import FilePath


def choose_writer[Writer](path: FilePath, writers: Mapping[str, Writer], subject: str) -> Writer:
    check_writable(path)
    suffix = Path(path).suffix.lower()
    if suffix not in writers:
        raise InputError(
            f"cannot write {subject} to {path}", remedy=f"end the name with one of {', '.join(writers)}"
        )
    return writers[suffix]


@contextmanager
def open_output_path(path: FilePath) -> Iterator[Path]:
    """Yield a temporary path with the same file name, which replaces `path` if the block succeeds."""
    try:
        with replace_atomically(path) as temporary_path:
            yield temporary_path
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
