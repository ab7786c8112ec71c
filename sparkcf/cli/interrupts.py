"""Ctrl-C and SIGTERM: cancel Spark's work, then let the job clean up as after any error."""

import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread, current_thread, main_thread

CANCEL_SECONDS = 10


class Interrupted(KeyboardInterrupt):
    """A signal stopped the command. Its exit code is the one that a shell would report."""

    def __init__(self, signal_number: int = signal.SIGINT) -> None:
        self.exit_code = 128 + signal_number


@contextmanager
def interruptible(cancel: Callable[[], object]) -> Iterator[None]:
    """On a signal, call `cancel` and raise Interrupted, whatever the cleanup raises after it."""
    received: list[int] = []

    def cancel_quietly() -> None:
        with suppress(Exception):  # under spark-submit the JVM got the signal too, and may be gone
            cancel()

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        logging.root.addHandler(logging.NullHandler())  # or py4j logs a stack trace
        # The main thread's connection to the JVM is in mid-call, so another thread must ask.
        canceller = Thread(target=cancel_quietly, daemon=True)
        canceller.start()
        canceller.join(CANCEL_SECONDS)
        raise Interrupted(number)

    numbers = (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ()
    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    except Exception:
        if received:
            raise Interrupted(received[0]) from None
        raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
