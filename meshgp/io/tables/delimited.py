"""Reading CSV and other delimited text in blocks."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import IO

from meshgp.io.source import get_suffix, open_text
from meshgp.io.tables.blocks import parse_block, split_lines
from meshgp.io.tables.header import count_matches, find_header
from meshgp.io.tables.table import Table
from meshgp.io.tables.text import SAMPLE_ROW_COUNT, decode_csv_cell
from meshgp.support.errors import InputError

_BLOCK_CHARACTER_COUNT = 2**23
_NUMBER_START = re.compile(r"[+\-\u2212]?[.,]?\d")


def read_delimited_blocks(template: Table, expected: Collection[str]) -> Iterator[Table]:
    with open_text(template.path) as file:
        head = list(islice(file, SAMPLE_ROW_COUNT))
        names, separator, line = _parse_head(template, head, expected)
        template = replace(template, names=names, decode_text=decode_csv_cell)
        text = "".join(head[line - 1 :]) + file.read(_BLOCK_CHARACTER_COUNT)
        while text := _complete_last_row(text, file):
            text = text.replace("\ufeff", "")  # the byte order marks of concatenated files
            table, line = parse_block(template, _blank_comments(text, separator, len(names)), separator, line)
            yield table
            text = file.read(_BLOCK_CHARACTER_COUNT)


def _parse_head(
    template: Table, head: list[str], expected: Collection[str]
) -> tuple[tuple[str, ...], str, int]:
    """Return the column names, the separator, and the number of the line after the header."""
    if any("\0" in line for line in head):
        raise InputError("the file has NUL characters, as UTF-16 text does", remedy="save it as 'CSV UTF-8'")
    comment_lines = {number for number, line in enumerate(head, 1) if re.match(r"\s*#( |$)", line)}
    lines = [re.sub(r"^ *#(?![,;|\t]) *", "", line) for line in head]
    first_line = next((line.strip() for line in head if line.strip() and line.lstrip()[0] != "#"), "")
    # Under a header of one word, spaces are part of the labels.
    is_word = len(first_line.split()) == 1
    is_header = get_suffix(template.path) in (".csv", ".tsv") or count_matches([first_line], expected)
    separators = "\t;|," if is_word and is_header else "\t;|, "
    separator = max(separators, key=lambda each: _score_separator(lines, each))  # A tie goes to the first.
    rows = split_lines(lines, separator)
    header = find_header(template, rows, expected, comment_lines)
    next_line = next((line for line in rows if line > header), len(head) + 1)
    names = rows[header]
    if names[0] == "#" and len(rows.get(next_line, ())) == len(names) - 1:  # '#' marks the header.
        names = names[1:]
    return tuple(map(decode_csv_cell, names)), separator, next_line


def _score_separator(lines: list[str], separator: str) -> float:
    """Return the most lines that `separator` splits into equally many cells, or 0 if it splits no header."""
    rows = [cells for cells in split_lines(lines, separator).values() if any(cells)]
    counts = Counter(len(cells) for cells in rows if len(cells) > 1)
    width = max(counts, key=lambda each: (counts[each], each), default=0)
    header_widths = [
        len(cells)
        for cells in rows
        if not any(map(_NUMBER_START.match, cells)) or re.fullmatch(r"\D+", cells[0] or cells[1])
    ]
    if counts[width] < 2 or max(header_widths, default=width) < max(width - 1, 2):
        return 0
    return counts[width] / 2 if separator == " " else counts[width]  # Titles and labels have spaces too.


def _complete_last_row(text: str, file: IO[str]) -> str:
    """Extend `text` to the end of its last line, and of a quoted cell that spans lines."""
    parts = [text, file.readline()]
    quote_count = sum(part.count('"') for part in parts if '"' in part)
    while quote_count % 2 and len(parts) < SAMPLE_ROW_COUNT:
        parts.append(file.readline())
        quote_count += parts[-1].count('"')
    text = "".join(parts)
    return text + "\n" if text and not text.endswith("\n") else text


def _blank_comments(text: str, separator: str, width: int) -> str:
    """Empty the comment lines. A row can start with a label such as '#12', and quoted text is kept."""
    single_cell = rf"|[^{separator}\t\n]*" if width > 1 else "|"
    comment = rf"^[ \t]*#(?: .*{single_cell})$"
    if "#" not in text or not re.search(comment, text, re.MULTILINE):
        return text
    quoted_cell = rf'(?<![^{separator} \n])"[^"]*(?:""[^"]*)*"'
    return re.sub(f"({quoted_cell})|{comment}", r"\1", text, flags=re.MULTILINE)
