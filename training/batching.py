"""Batches of rounds that are long enough to be fast, and short enough for Ctrl-C."""

import _thread
import signal
import threading
import time
from typing import Self

from isl_envs.agents.base import Population
from isl_envs.arrays import Floats

_BATCH_SECONDS = 0.05
_BATCH_ROUNDS = 4096
_GRACE_SECONDS = 0.5


class Batcher:
    """Compiled code cannot hear Ctrl-C, so it is made to return often.

    Ctrl-C would then strike just as it returns, and part the learner from its history. So it is
    held until the next batch, unless that takes too long.
    """

    def __init__(self, population: Population) -> None:
        self._population = population
        self._limit = 1
        self._grace: threading.Timer | None = None
        self._holds = (
            population.fused
            and threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )

    def __enter__(self) -> Self:
        if self._holds:
            signal.signal(signal.SIGINT, self._hold)
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if self._grace:
            self._grace.cancel()
        if self._holds:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self._grace and not error_type:
            raise KeyboardInterrupt

    def advance(self, rounds: int) -> Floats:
        if self._grace:
            raise KeyboardInterrupt
        rounds = min(rounds, self._limit)
        began = time.perf_counter()
        rows = self._population.advance(rounds)
        affordable = int(rounds * _BATCH_SECONDS / (time.perf_counter() - began + 1e-9))
        self._limit = max(1, min(affordable, 8 * rounds, _BATCH_ROUNDS))
        return rows

    def _hold(self, *_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        self._grace = threading.Timer(_GRACE_SECONDS, _thread.interrupt_main)
        self._grace.start()
