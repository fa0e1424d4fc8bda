"""Termination signals as exceptions, so that temporary files are removed."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

# The catchable signals with which terminals, schedulers and resource limits end a process.
_TERMINATION_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU")


@contextmanager
def handle_signals(
    handler: Callable[[int, Any], object], names: tuple[str, ...] = _TERMINATION_SIGNALS
) -> Iterator[None]:
    """Install `handler` within the block. A signal that is ignored, as under nohup, stays ignored."""
    with ExitStack() as stack:
        for number in signal.Signals:
            if number.name in names and signal.getsignal(number) != signal.SIG_IGN:
                previous_handler = signal.signal(number, handler)
                stack.callback(signal.signal, number, previous_handler)
        yield


def raise_exit(number: int, frame: Any) -> None:
    """Unwind the stack, unless an earlier signal does so already: a closed terminal sends SIGHUP twice."""
    if not isinstance(sys.exception(), SystemExit | KeyboardInterrupt):
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


@contextmanager
def defer_signals() -> Iterator[None]:
    """Deliver a termination signal that arrives within the block only after it."""
    received_numbers: list[int] = []
    with handle_signals(lambda number, _: received_numbers.append(number)):
        yield
    if received_numbers:
        signal.raise_signal(received_numbers[0])
