"""Showing the native module's messages."""

import os
import sys
import time
import warnings

# Work that ends sooner than this shows no status line, and the line changes no more often.
STATUS_SECONDS = 0.5


class Progress:
    """Writes to `sys.stderr`, which a notebook shows. Warnings are given in any case."""

    __slots__ = ("_shown", "_due", "_width")

    def __init__(self, shown: bool) -> None:
        self._shown = shown and sys.stderr is not None
        self._due = time.monotonic() + STATUS_SECONDS
        self._width = 0

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        self._clear()

    def info(self, line: str) -> None:
        if self._shown:
            self._clear()
            print(line, file=sys.stderr, flush=True)

    def warning(self, line: str) -> None:
        self._clear()
        warnings.warn(line, stacklevel=_depth_of_caller())

    def status(self, line: str) -> None:
        """A line that the next one replaces, so it is not written to a log file."""
        if self._shown and time.monotonic() >= self._due and _is_interactive():
            self._due = time.monotonic() + STATUS_SECONDS
            print(f"\r{line:<{self._width}}", end="", file=sys.stderr, flush=True)
            self._width = len(line)

    def _clear(self) -> None:
        if self._width:
            print(f"\r{'':<{self._width}}\r", end="", file=sys.stderr, flush=True)
            self._width = 0


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or sys.stderr.isatty()


def _depth_of_caller() -> int:
    """The `stacklevel` of the nearest frame outside this package."""
    package = os.path.dirname(__file__)
    frame, depth = sys._getframe(1), 1
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == package:
        frame, depth = frame.f_back, depth + 1
    return depth
