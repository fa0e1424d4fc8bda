"""Argparse types: each converts the text of an argument, and checks its value."""

import math
from argparse import ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def _build_converter(
    convert: Callable[[str], Any], is_valid: Callable[[Any], bool], expected: str
) -> Callable[[str], Any]:
    def parse_text(text: str) -> Any:
        with suppress(ValueError):
            if is_valid(value := convert(text)):
                return value
        raise ArgumentTypeError(f"must be {expected}, but is {text!r}")

    return parse_text


def _split_list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def _parse_range(text: str) -> tuple[str, tuple[float, float]]:
    name, _, limits = text.rpartition("=")
    low, high = map(parse_number, limits.split(":"))
    return name, (low, high)


parse_number = _build_converter(float, math.isfinite, "a number")
parse_positive = _build_converter(float, lambda value: 0 < value < math.inf, "a number above 0")
parse_non_negative = _build_converter(float, lambda value: 0 <= value < math.inf, "a number, 0 or more")
parse_distance = _build_converter(float, lambda value: value >= 0, "a number, 0 or more, or inf")
parse_level = _build_converter(float, lambda value: 0 < value < 1, "between 0 and 1, such as 0.95")
parse_count = _build_converter(int, lambda value: value > 0, "an integer above 0")
parse_fold_count = _build_converter(int, lambda value: value > 1, "an integer above 1")
parse_seed = _build_converter(int, lambda value: value >= 0, "an integer, 0 or more")
parse_path = _build_converter(str, bool, "a path")
parse_names = _build_converter(
    _split_list,
    lambda names: all(names) and len(set(names)) == len(names),
    "distinct names, as in a,b",
)
parse_ranges = _build_converter(
    lambda text: dict(map(_parse_range, _split_list(text))),
    lambda ranges: all(name and low <= high for name, (low, high) in ranges.items()),
    "ranges, as in a=0:1,b=-5:5",
)


def parse_positives(text: str) -> float | list[float]:
    """Return one number, or a list with one for each input."""
    numbers = list(map(parse_positive, _split_list(text)))
    return numbers if len(numbers) > 1 else numbers[0]
