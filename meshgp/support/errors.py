"""The errors and notices that users see."""

import importlib
import re
import sys
import warnings
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

_MAX_ROWS_SHOWN = 5
_KEYWORD_MARKUP = re.compile(r"\{(\w+)(?:=([^{}]*))?\}")


def format_rows(rows: Any, noun: str = "row") -> str:
    """Return 'row 3', or 'rows 3, 4, 9, 11, 12 and 20 more'."""
    plural = "s" if len(rows) > 1 else ""
    shown = ", ".join(str(row) for row in rows[:_MAX_ROWS_SHOWN])
    hidden_count = len(rows) - _MAX_ROWS_SHOWN
    suffix = f" and {hidden_count:,} more" if hidden_count > 0 else ""
    return f"{noun}{plural} {shown}{suffix}"


def format_keyword(name: str, value: str | None) -> str:
    """Return a keyword argument in Python syntax."""
    return name if value is None else f"{name}={value}"


class Diagnostic(Exception):
    """A message whose parts are fields, so that each interface formats it in its own terms.

    The text is "<argument> <problem>; <remedy>".

    - `argument` is the name of the argument at fault.
    - `problem` says what is wrong. It may quote the user's text. `{rows}` in it stands for `rows`.
    - `rows` are indices from 0 into the caller's input. A file reader maps them to line numbers.
    - `remedy` says what to do. `{rank}`, `{noise_sd=}` and `{solver='dense'}` in it mark keyword arguments,
      which the command line shows as flags. It must not quote the user's text.
    """

    def __init__(
        self,
        problem: str,
        *,
        argument: str | None = None,
        rows: Any = None,
        remedy: str | None = None,
    ) -> None:
        self.problem = problem
        self.argument = argument
        self.rows = rows
        self.remedy = remedy
        super().__init__(self.format_message())

    def format_message(
        self,
        format_keyword: Callable[[str, str | None], str] = format_keyword,
        format_rows: Callable[[Any], str] = format_rows,
    ) -> str:
        message = self.problem
        if self.rows is not None:
            message = message.replace("{rows}", format_rows(self.rows))
        if self.argument:
            message = f"{format_keyword(self.argument, None)} {message}"
        if self.remedy:
            message += "; " + _KEYWORD_MARKUP.sub(
                lambda match: format_keyword(match[1], match[2]), self.remedy
            )
        return message

    def __str__(self) -> str:
        return self.format_message()


class InputError(Diagnostic, ValueError):
    """Input that cannot be used."""


class TooLargeError(InputError):
    """A job that exceeds a stated limit or the available memory."""


class Notice(Diagnostic, UserWarning):
    """The input was modified, or the result needs the user's attention."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def notify(problem: str, **fields: Any) -> None:
    """Issue a `Notice` with the `Diagnostic` fields, attributed to the caller's own line."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("meshgp", "functools"):
        frame = frame.f_back
        level += 1
    warnings.warn(Notice(problem, **fields), stacklevel=level)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module.partition('.')[0]}: install meshgp with its '{extra}' extra, "
            f'as in pip install ".[{extra}]"'
        ) from error
