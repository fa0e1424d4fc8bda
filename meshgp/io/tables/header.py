"""Finding the header among the first rows of a text file or a worksheet."""

from collections.abc import Collection
from statistics import median_low

from meshgp.io.tables.table import Table
from meshgp.io.tables.text import looks_numeric
from meshgp.support.errors import InputError, format_rows, notify
from meshgp.support.frames import normalise_name

type NumberedRows = dict[int, list[str]]  # the cells of each row, by the number of its first line


def count_matches(cells: list[str], expected: Collection[str]) -> int:
    """Return how many of the `expected` column names are among `cells`."""
    return len(set(map(normalise_name, expected)).intersection(map(normalise_name, cells)))


def find_header(
    table: Table, rows: NumberedRows, expected: Collection[str], comment_lines: Collection[int] = ()
) -> int:
    """Return the header's line: that of the first row that is as wide as the table and is no comment.

    Two exceptions apply, both to rows without numbers:
    - A row above is the header if that first row has a number, or if it has two `expected` names. It is a
      comment of the same width, as `numpy.savetxt` writes, or a row with unnamed columns.
    - A later row with more of the `expected` names is the header, unless its cells recur as data.
    """
    widths = {line: sum(map(bool, cells)) for line, cells in rows.items()}
    lines = [line for line in rows if widths[line] and line not in comment_lines]
    if not lines:
        raise InputError("the file holds no table")
    table_width = median_low(widths[line] for line in lines[len(lines) // 2 :])
    first = next(line for line in lines if widths[line] + (not rows[line][0]) >= table_width)
    text_lines = [line for line in rows if not any(map(looks_numeric, rows[line]))]
    candidates = [
        line
        for line in text_lines
        if line < first and (first not in text_lines or count_matches(rows[line], expected) > 1)
        if (len(rows[line]) == len(rows[first]) if line in comment_lines else widths[line] > 1)
    ]
    # `max` takes the first of equals: the widest row, and the comment that is nearest to the data.
    candidates.sort(key=lambda line: (widths[line], line * (line in comment_lines)), reverse=True)
    candidates += [first, *(line for line in text_lines if line > first and line not in comment_lines)]
    header = max(
        candidates,
        key=lambda line: (count_matches(rows[line], expected), line == first and line in text_lines),
    )
    other_cells = {cell for line in lines if rows[line] != rows[header] for cell in rows[line] if cell}
    if header > first and other_cells.intersection(rows[header]):
        header = first
    if all(map(looks_numeric, rows[header])):
        raise InputError(
            "the table has no header", remedy="add a first line that names the columns, as in 'x,y,z,value'"
        )
    if skipped_lines := [line for line in lines if line < header and widths[line] >= min(table_width, 2)]:
        notify(f"{table.path}: skipped {format_rows(skipped_lines, table.line_noun)}, above the header")
    return header
