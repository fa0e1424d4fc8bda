"""Messages on standard error. A diagnostic's keywords are shown as flags, and its rows as file lines."""

import shlex
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from threading import Timer
from typing import Any

from meshgp.support.errors import Diagnostic, MissingExtraError, Notice, format_keyword, format_rows


def format_message(message: object, flags: Mapping[str, str]) -> str:
    """Return the text of an error or a warning. `flags` maps the command's keywords to its flags."""
    if isinstance(message, Diagnostic):
        return message.format_message(
            partial(_format_flag, flags), lambda rows: f"{format_rows(rows)} (counted from 0)"
        )
    if isinstance(message, MemoryError):
        return "out of memory; use fewer rows, a coarser mesh or a machine with more memory"
    if isinstance(message, OSError | MissingExtraError | Warning):
        return str(message)
    return f"a fault in meshgp ({type(message).__name__}: {message}); set MESHGP_TRACEBACK=1 for a traceback"


def _format_flag(flags: Mapping[str, str], keyword: str, value: str | None) -> str:
    """Return the flag for a keyword argument, or its Python syntax if the command has no such flag."""
    flag = flags.get(f"no_{keyword}" if value == "False" else keyword)
    if flag is None:
        return format_keyword(keyword, value)
    if not value or value in ("True", "False"):
        return flag
    return flag + " " + shlex.quote(value.strip("'\""))


def print_message(message: str) -> None:
    """Print one line on standard error, replacing any progress bar."""
    clear_line = "\r\033[K" if sys.stderr.isatty() else ""
    print(f"{clear_line}meshgp: {' '.join(message.splitlines())}", file=sys.stderr, flush=True)


def print_summary(args: Namespace, summary: object, has_printed_table: bool = False) -> None:
    """Print to standard output, or to standard error if standard output holds a table."""
    if not args.quiet:
        print(summary, file=sys.stderr if has_printed_table else sys.stdout)


@contextmanager
def announce_step(args: Namespace, title: str) -> Iterator[None]:
    """Print `title` if the block takes over 3 s, since compiling and factoring report no progress."""
    timer = Timer(3, print_message, [f"{title} ..."])
    if not args.quiet:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def print_warnings(flags: Mapping[str, str]) -> Iterator[None]:
    """Print each distinct warning of the block once, as a note."""
    print_once = cache(print_message)
    with warnings.catch_warnings(action="always", category=Notice):
        warnings.showwarning = lambda message, *_, **__: print_once(f"note: {format_message(message, flags)}")
        yield


@contextmanager
def translate_rows(format_locations: Callable[[Any], str]) -> Iterator[None]:
    """In the block's errors and notices, replace the row indices with `format_locations(rows)`."""

    def translate_message(message: Any) -> Any:
        if isinstance(message, Diagnostic) and message.rows is not None:
            message.problem = message.problem.replace("{rows}", format_locations(message.rows))
            message.rows = None
        return message

    show_warning = warnings.showwarning
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *details: show_warning(translate_message(message), *details)
        try:
            yield
        except Diagnostic as error:
            translate_message(error)
            raise


def show_rows_as_lines(path: str, lines: Any) -> Any:
    """Return a context in whose errors and notices row i is shown as line `lines[i]` of `path`."""
    return translate_rows(lambda rows: f"{format_rows(lines[rows], 'line')} of {path}")
