"""Reading lines and blocks of numbers from a file's bytes. No count in a header is trusted."""

import re
from functools import cached_property
from itertools import filterfalse
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from meshgp.support.errors import InputError
from meshgp.support.types import Indices


def build_truncation_error(section: str) -> InputError:
    return InputError(f"the file ends within {section}; it is cut off, or its header is wrong")


def parse_numbers(text: bytes | str, dtype: DTypeLike) -> NDArray[Any]:
    """Parse numbers that are separated by whitespace."""
    dtype = np.dtype(dtype)
    wide_dtype = "f8" if dtype.kind == "f" else "u8" if dtype.str.endswith("u8") else "i8"
    try:
        with np.errstate(over="ignore"):
            return np.fromstring(text.strip(), wide_dtype, sep=" ").astype(dtype, copy=False)
    except ValueError:
        words = (text if isinstance(text, str) else text.decode(errors="replace")).split()
        pattern = r"(?i)[-+]?(\d*\.?\d*(e[-+]?\d+)?|nan|inf)" if dtype.kind == "f" else r"[-+]?\d+"
        invalid_word = next(filterfalse(re.compile(pattern).fullmatch, words), "other text")
        expected = "numbers" if dtype.kind == "f" else "integers"
        raise InputError(f"expected {expected}, but found {invalid_word[:40]!r}") from None


def to_native_order(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(array.dtype.newbyteorder("="), copy=False)


class Cursor:
    """A position in a file that mixes lines of text with blocks of numbers."""

    def __init__(self, data: bytes | memoryview, position: int = 0) -> None:
        self.data = data
        self.position = position

    def read_match(self, pattern: bytes) -> str:
        """Return the stripped text that `pattern` matches here, in any letter case, or '' if none."""
        match = re.compile(pattern, re.IGNORECASE).match(self.data, self.position)
        if match is None:
            return ""
        self.position = match.end()
        return match[0].decode(errors="replace").strip()

    def read_line(self) -> str:
        return self.read_match(rb".*\n?")

    def read_words(self) -> list[str]:
        """Return the words of the next line that is not blank, or none at the end of the file."""
        return self.read_match(rb"\s*.*\n?").split()

    def read_binary(self, count: int, dtype: DTypeLike, section: str) -> NDArray[Any]:
        start = self.position
        self.position += int(count) * np.dtype(dtype).itemsize
        if not start <= self.position <= len(self.data):
            raise build_truncation_error(section)
        return np.frombuffer(self.data, dtype, int(count), start)

    def read_text(self, count: int, dtype: DTypeLike, section: str) -> NDArray[Any]:
        start = self.position
        first_word = int(np.searchsorted(self.word_ends, start, side="right"))
        if not 0 <= count <= len(self.word_ends) - first_word:
            raise build_truncation_error(section)
        self.position = int(self.word_ends[first_word + count - 1]) if count else start
        try:
            return parse_numbers(bytes(self.data[start : self.position]), dtype).reshape(count)
        except ValueError as error:
            raise InputError(f"{section} should hold {count:,} numbers ({error})") from None

    @cached_property
    def word_ends(self) -> Indices:
        is_printable = np.append(np.frombuffer(self.data, np.uint8) > ord(" "), False)
        return np.flatnonzero(is_printable[:-1] > is_printable[1:]) + 1
