"""The saved format: named arrays and a JSON header in one zip file, with no pickle."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse

from meshgp.support.atomic import replace_atomically
from meshgp.support.errors import InputError
from meshgp.support.types import FilePath

FORMAT_VERSION = 2
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    NotImplementedError,
    zlib.error,
    EOFError,
    LookupError,
    AttributeError,
    ArithmeticError,
    AssertionError,
    TypeError,
    ValueError,
    MemoryError,
)


def write_archive(path: FilePath, kind: str, content: dict[str, Any]) -> None:
    """Save nested dicts, lists and tuples of JSON scalars, numeric arrays and sparse matrices."""
    arrays: dict[str, Any] = {}
    header = {
        "format": "meshgp",
        "version": FORMAT_VERSION,
        "kind": kind,
        "content": _encode_value(content, arrays),
    }
    with replace_atomically(path) as temporary_path, open(temporary_path, "wb") as file:
        np.savez(
            file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), allow_pickle=False, **arrays
        )


@contextmanager
def read_archive(path: FilePath) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the kind and the content. An exception within the block is reported as a damaged file."""
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            _verify_checksums(arrays.zip)
            header = json.loads(arrays["header"].tobytes())
            if header["version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {header['version']}, and this meshgp reads up to "
                    f"{FORMAT_VERSION}; upgrade meshgp"
                )
            yield header["kind"], _decode_value(header["content"], arrays)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except _CORRUPTION_ERRORS as error:
        raise InputError(f"{path} is damaged, or was not saved by meshgp ({error})") from None


def is_archive(path: FilePath) -> bool:
    """Return whether a file starts with the signature of an archive, even if it is truncated."""
    try:
        with open(path, "rb") as file:
            start = file.read(40)
    except OSError:
        return False
    return start.startswith(b"PK") and start.endswith(b"header.npy")


def _verify_checksums(archive: Any) -> None:
    """Test every checksum first: numpy parses a member before it has read enough of it for that."""
    try:
        bad_entry = archive.testzip()
    except (RuntimeError, OSError) as error:  # corrupt flags are read as encryption or as another compression
        bad_entry = str(error)
    if bad_entry:
        raise zipfile.BadZipFile(f"bad entry: {bad_entry}")


def _encode_value(value: Any, arrays: dict[str, Any]) -> Any:
    if sparse.issparse(value):
        matrix = value.tocsr()
        return {"csr": _encode_value([matrix.data, matrix.indices, matrix.indptr, matrix.shape], arrays)}
    if isinstance(value, np.ndarray):
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if isinstance(value, dict):
        return {"dict": {name: _encode_value(item, arrays) for name, item in value.items()}}
    if isinstance(value, list | tuple):
        return {
            "list" if isinstance(value, list) else "tuple": [_encode_value(item, arrays) for item in value]
        }
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float | None):
        raise InputError(f"cannot save {value!r}: only text, numbers, arrays and tuples of them can be saved")
    return value


def _decode_value(value: Any, arrays: Any) -> Any:
    match value:
        case {"csr": parts}:
            data, indices, indptr, shape = _decode_value(parts, arrays)
            matrix = sparse.csr_array((data, indices, indptr), shape=shape)
            matrix.check_format()
            return matrix
        case {"array": name}:
            return arrays[name]
        case {"dict": items}:
            return {name: _decode_value(item, arrays) for name, item in items.items()}
        case {"list": items}:
            return [_decode_value(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(_decode_value(item, arrays) for item in items)
    return value
