"""Writing a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from meshgp.support.errors import InputError
from meshgp.support.types import FilePath


def check_writable(path: FilePath) -> Path:
    """Return the resolved `path`, or refuse it if it cannot be written. Call this before long work."""
    target = Path(path).resolve()
    if target.is_dir():
        raise InputError(f"cannot write {path}: it is a directory", remedy="give a file name")
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise InputError(f"cannot write {path}: it is read-only, or not a regular file")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: the directory {target.parent} does not exist")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"cannot write {path}: no permission to write in {target.parent}")
    return target


@contextmanager
def replace_atomically(path: FilePath) -> Iterator[Path]:
    """Yield a temporary path with the same file name, which replaces `path` if the block succeeds."""
    target = check_writable(path)
    with tempfile.TemporaryDirectory(prefix=".meshgp-", dir=target.parent) as directory:
        temporary_path = Path(directory, Path(path).name)
        yield temporary_path
        if target.exists():
            shutil.copymode(target, temporary_path)
        os.replace(temporary_path, target)
