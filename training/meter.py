"""A line on standard error that says how far a long training run has come."""

import datetime
import sys
import threading
import time

from isl_envs.training.progress import Progress

_QUIET_SECONDS, _SCREEN_SECONDS, _LOG_SECONDS = 3.0, 0.5, 60.0


class Meter:
    """On a screen the line is rewritten and then cleared. A log gets a new one each minute."""

    def __init__(self, wanted: bool) -> None:
        self._screen = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._began, self._width = time.monotonic(), 0
        self._first: tuple[float, float] | None = None
        shown = wanted and threading.current_thread() is threading.main_thread()
        self._due = (_QUIET_SECONDS if self._screen else _LOG_SECONDS) if shown else float("inf")

    def show(self, progress: Progress) -> None:
        seconds = time.monotonic() - self._began
        self._first = self._first or (seconds, progress.spent)  # the first rounds also compile
        if seconds < self._due:
            return
        self._due = seconds + (_SCREEN_SECONDS if self._screen else _LOG_SECONDS)
        score = next(iter(progress.population.columns))
        line = f"round {progress.rounds:,}, {progress.size:,} members, {score} {progress.score:.4g}"
        if (spent := progress.spent) > self._first[1]:
            pace = (seconds - self._first[0]) / (spent - self._first[1])
            left = datetime.timedelta(seconds=round(pace * (1 - spent)))
            line = f"{spent:.0%}, {left} left: {line}"
        self._width = max(self._width, len(line))
        print(line.ljust(self._width), end="\r" if self._screen else "\n", file=sys.stderr)

    def close(self) -> None:
        if self._screen and self._width:
            print(" " * self._width, end="\r", file=sys.stderr, flush=True)
