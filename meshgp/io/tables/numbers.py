"""Parsing an Arrow string array as numbers, with either decimal mark."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from meshgp.io.tables.arrow import from_numpy, to_numpy
from meshgp.linalg.threads import map_parallel
from meshgp.support.checks import check_rows
from meshgp.support.types import Floats, Mask

MISSING_PATTERN = r"(?i)^\s*(|na|n/a|n\.a\.|#n/a|<na>|nan|null|none|-{1,4}|\.|\x{2013}|\x{2014})\s*$"
DECIMAL_REMEDY = "give the file's decimal mark as {decimal=','} or {decimal='.'}"
_REWRITES = [  # (pattern of the cell, pattern of the part to replace, replacement)
    (r"\x{2212}", r"\x{2212}", "-"),
    (r"^[+-]?\d{1,3}(['\x{2019} \x{a0}\x{202f}]\d{3})+([.,]\d+)?$", r"[^\d.,+-]", ""),
    (r"^[+-]?[\d.]+[dD][+-]?\d+$", "[dD]", "e"),  # Fortran's exponent
    (r"(?i)^true$", ".+", "1"),
    (r"(?i)^false$", ".+", "0"),
]


def match_cells(cells: Any, pattern: str) -> Mask:
    return to_numpy(pc.match_substring_regex(cells, pattern))


def parse_numbers(cells: Any, decimal: str | None, file_marks: frozenset[str]) -> Floats:
    """Return the cells as numbers, with NaN for missing values. An `InputError` has the invalid `rows`.

    `decimal` is the user's decimal mark. `file_marks` are the marks that cells of the file prove.
    """
    has_commas = "," in (decimal or file_marks)
    with suppress(pa.ArrowInvalid):
        return _cast_to_float(cells, has_commas)
    cells = pc.utf8_trim_whitespace(cells)
    is_short = to_numpy(pc.binary_length(cells)) <= len("null")
    cells = _replace_where(cells, is_short, MISSING_PATTERN, "nan")
    with suppress(pa.ArrowInvalid):
        return _cast_to_float(cells, has_commas)
    for cell_pattern, pattern, replacement in _REWRITES:
        cells = _replace_where(cells, match_cells(cells, cell_pattern), pattern, replacement)
    cells = _remove_thousands_separators(cells, decimal, file_marks)
    cells = pc.replace_substring(cells, ",", ".")
    is_valid = match_cells(cells, r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$")
    check_rows(~is_valid, "is not a number", remedy="correct it, or drop the row")
    return _cast_to_float(cells)


def find_decimal_marks(cells: Any, candidates: str = ".,") -> frozenset[str]:
    """Return the `candidates` that some cell proves to be the decimal mark, as '6,5' and '1.234,5' do."""
    marks = set()
    for mark in candidates:
        is_decimal = match_cells(cells, rf"^\s*[+\x{{2212}}-]?\d*[{mark}]\d+([eE][+-]?\d+)?\s*$")
        if (is_decimal & ~_is_ambiguous(cells, mark)).any() or _is_grouped(cells, mark).any():
            marks.add(mark)
    return frozenset(marks)


def _is_ambiguous(cells: Any, mark: str) -> Mask:
    """Match cells such as '1,234', in which `mark` can be a decimal mark or a thousands separator."""
    return match_cells(cells, rf"^\s*[+\x{{2212}}-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}\s*$")


def _is_grouped(cells: Any, mark: str) -> Mask:
    """Match cells with thousands separators in which only `mark` can be the decimal mark."""
    group = rf"([{'.,'.replace(mark, '')}]\d{{3}})"
    return match_cells(cells, rf"^\s*[+-]?[1-9]\d{{0,2}}({group}+[{mark}]\d*|{group}{{2,}})\s*$")


def _remove_thousands_separators(cells: Any, decimal: str | None, file_marks: frozenset[str]) -> Any:
    """Without `decimal`, refuse '1,234' unless the comma alone is proven, and '1.234' if the comma is."""
    if decimal is None:
        marks = find_decimal_marks(cells) or file_marks
        check_rows(
            (_is_ambiguous(cells, ",") & (marks != {","})) | (_is_ambiguous(cells, ".") & ("," in marks)),
            "may hold a decimal mark or a thousands separator",
            remedy=DECIMAL_REMEDY,
        )
    for mark, separator in [(".", ","), (",", ".")]:
        has_separator = _is_grouped(cells, mark)
        if mark == decimal:
            has_separator |= _is_ambiguous(cells, separator)
        cells = _replace_where(cells, has_separator, f"[{separator}]", "")
    return cells


def _cast_to_float(cells: Any, has_commas: bool = False) -> Floats:
    """Raise `ArrowInvalid` unless all cells are plain numbers. With `has_commas`, a point is invalid."""
    numbers = np.empty(len(cells))
    slice_size = 2**16

    def cast_slice(start: int) -> None:
        part = cells.slice(start, slice_size)
        if has_commas:
            part = pc.replace_substring(pc.replace_substring(part, ".", "?"), ",", ".")
        numbers[start : start + slice_size] = to_numpy(part.cast(pa.float64()))

    cast_slice(0)  # A failed cast is slow, so fail on the first slice alone if possible.
    map_parallel(cast_slice, range(slice_size, len(cells), slice_size))
    return numbers


def _replace_where(cells: Any, is_selected: Mask, pattern: str, replacement: str) -> Any:
    if not is_selected.any():
        return cells
    mask = from_numpy(is_selected)
    replaced = pc.replace_substring_regex(cells.filter(mask), pattern, replacement)
    return pc.replace_with_mask(cells, mask, replaced)
