"""Progress of long work, silent unless it is asked for."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

_BAR_DELAY_SECONDS = 1.0
_FIRST_LINE_SECONDS = 5.0
_style = ContextVar[str | None]("progress_style", default=None)


@contextmanager
def show_progress(shown: bool = True, *, bars: bool = True) -> Iterator[None]:
    """Within this block, each stage that takes over a second draws a bar on standard error.

    Without `bars`, as suits a log file, it prints a line each time that its duration has doubled.
    """
    token = _style.set(("bars" if bars else "lines") if shown else None)
    try:
        yield
    finally:
        _style.reset(token)


@contextmanager
def report_stage(
    title: str, total: int | None = None, unit: str = "step"
) -> Iterator[Callable[[int], object]]:
    """Yield a function to call with the number of units just done."""
    if _style.get() is None:
        yield lambda unit_count: None
    elif _style.get() == "lines":
        yield _LineReporter(title, total, unit).advance
    else:
        from tqdm import tqdm

        with tqdm(desc=title, total=total, unit=f" {unit}", delay=_BAR_DELAY_SECONDS, mininterval=0.5) as bar:
            yield bar.update


@dataclass
class _LineReporter:
    title: str
    total: int | None
    unit: str
    done_count: int = 0
    next_report_seconds: float = _FIRST_LINE_SECONDS
    start_time: float = field(default_factory=time.monotonic)

    def advance(self, unit_count: int) -> None:
        self.done_count += unit_count
        if (seconds := time.monotonic() - self.start_time) >= self.next_report_seconds:
            self.next_report_seconds = 2 * seconds
            of_total = f" of {self.total:,}" if self.total else ""
            print(
                f"{self.title}: {self.unit} {self.done_count:,}{of_total}, {seconds:.0f} s", file=sys.stderr
            )
