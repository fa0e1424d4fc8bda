"""Predicates and conversions for the text of one cell."""

import re
import unicodedata

SAMPLE_ROW_COUNT = 200  # rows from which the separator, the header and the column types are determined
_NUMBER = re.compile(r"[+\-\u2212]?[.,]?\d[\d.,]*([eEdD][+-]?\d+)?")


def looks_numeric(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def normalise_label(text: str) -> str:
    """Return `text` in Unicode form NFC, without padding, and with plain spaces for no-break spaces."""
    if text.isascii():
        return text.strip()
    return re.sub("[\u00a0\u2007\u202f]", " ", unicodedata.normalize("NFC", text)).strip()


def escape_formula(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `text` as a formula."""
    return "'" + text if re.match(r"'*[=+\-@\t\r]", text) and not looks_numeric(text) else text


def decode_csv_cell(text: str) -> str:
    """Apply `normalise_label`, and invert `escape_formula`."""
    text = normalise_label(text)
    return text[1:] if text.startswith("'") and escape_formula(text[1:]) == text else text
