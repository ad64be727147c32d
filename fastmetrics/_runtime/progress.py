"""A line on the terminal that shows how far a long read has come."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TextIO

DELAY_SECONDS = 1.0
_REFRESH_SECONDS = 0.2


@contextlib.contextmanager
def show_progress(
    total: float | None = None, pass_number: int = 1
) -> Iterator[Callable[[float], object]]:
    """Gives a function that any thread may tell how much more it has read.

    That is a part of `total` or, where there is none, a number of rows.
    """
    if not _is_wanted():
        yield lambda amount: None
        return
    line = _ProgressLine(sys.stderr, total, pass_number)
    # A thread of its own keeps the clock going while a query sorts or joins, and gives no rows.
    drawer = threading.Thread(target=line.draw_until_done, name="fastmetrics progress", daemon=True)
    drawer.start()
    try:
        yield line.advance
    finally:
        line.is_done.set()
        drawer.join()


def _is_wanted() -> bool:
    if os.environ.get("FASTMETRICS_PROGRESS", "").strip() == "0" or sys.is_finalizing():
        return False
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # there is none, or it is closed
        return False


class _ProgressLine:
    def __init__(self, terminal: TextIO, total: float | None, pass_number: int) -> None:
        self._title = "Reading" if pass_number == 1 else f"Reading, pass {pass_number}"
        self._terminal, self._total = terminal, total
        self._amount, self._start = 0.0, time.monotonic()
        self._lock = threading.Lock()
        self.is_done = threading.Event()

    def advance(self, amount: float) -> None:
        with self._lock:
            self._amount += amount

    def draw_until_done(self) -> None:
        if self.is_done.wait(DELAY_SECONDS):
            return
        with contextlib.suppress(OSError, ValueError):  # a terminal that has gone stops no job
            while True:
                text = self._describe()  # never shorter than the one before, which it must cover
                self._write(f"\r{text}")
                if self.is_done.wait(_REFRESH_SECONDS):
                    break
            self._write(f"\r{' ' * len(text)}\r")

    def _describe(self) -> str:
        minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
        if self._total:
            done = f"{min(self._amount / self._total, 1):.0%}"
        else:
            done = f"{self._amount:,.0f} rows"
        return f"{self._title}: {done} in {minutes}:{seconds:02}"

    def _write(self, text: str) -> None:
        self._terminal.write(text)
        self._terminal.flush()
