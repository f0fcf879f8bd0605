"""Where tasks run on this machine: in this process, or in a pool of them."""

import itertools
import operator
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Self, TypeVar

import loky

from isl_envs import checks

MAX_JOBS = 1024

Item = TypeVar("Item")
Value = TypeVar("Value")

_ENVIRONMENT = {
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "4e9",  # by default, importing torch passes for a leak
}


class Workers:
    """Processes that start on first use. They need no `if __name__ == "__main__"` guard."""

    def __init__(self, jobs: int | None) -> None:
        self.jobs = loky.cpu_count() if jobs is None else checks.integer("jobs", jobs, 1, MAX_JOBS)
        self._pool: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
            self._pool = None

    def start(self, warm_up: Callable[[], None]) -> None:
        """Let the processes get ready while the caller is still busy."""
        for _ in range(self.jobs if self.jobs > 1 else 0):
            self._submit(operator.call, warm_up)

    def map(
        self, function: Callable[[Item], Value], items: Iterable[Item]
    ) -> Iterator[tuple[Item, Value | None]]:
        """Each item with its value as it finishes, or with `None` if it kills its worker.

        Processes begin at once, and not when the first value is asked for.
        """
        if self.jobs == 1:
            return ((item, function(item)) for item in items)
        waiting = iter(items)
        running: dict[Future[Value], Item] = {}

        def top_up() -> None:
            for item in itertools.islice(waiting, 4 * self.jobs - len(running)):
                running[self._submit(function, item)] = item

        def finished() -> Iterator[tuple[Item, Value | None]]:
            while running:
                done = wait(running, return_when=FIRST_COMPLETED).done
                yield from ((running.pop(f), f.result()) for f in done if not _crashed(f))
                if any(map(_crashed, done)):
                    # A dead worker takes the pool with it. Alone, only the culprit dies again.
                    self.__exit__()
                    yield from ((item, self._alone(function, item)) for item in running.values())
                    running.clear()
                top_up()

        top_up()
        return finished()

    def _alone(self, function: Callable[[Item], Value], item: Item) -> Value | None:
        future = self._submit(function, item)
        if not _crashed(future):
            return future.result()
        self.__exit__()
        return None

    def _submit(self, function: Callable[[Item], Value], item: Item) -> Future[Value]:
        self._pool = self._pool or loky.ProcessPoolExecutor(
            self.jobs, initializer=_serve, initargs=(os.getpid(),), env=_ENVIRONMENT
        )
        future: Future[Value] = Future()
        try:
            future = self._pool.submit(function, item)
        except loky.BrokenProcessPool as error:
            future.set_exception(error)
        return future


def _crashed(future: Future[Any]) -> bool:
    return isinstance(future.exception(), loky.BrokenProcessPool)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
