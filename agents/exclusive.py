"""An environment holds one episode, so only one thread at a time may play in it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_PLAYERS: dict[int, int] = {}


@contextmanager
def exclusive(env: Any) -> Iterator[None]:
    """Hold `env` for this thread, which may take it again, as a callback that evaluates does."""
    key, thread = id(getattr(env, "unwrapped", env)), threading.get_ident()
    held = _PLAYERS.get(key) == thread
    if _PLAYERS.setdefault(key, thread) != thread:
        raise ValueError("Another thread is using this environment. Give each thread its own.")
    try:
        yield
    finally:
        if not held:
            del _PLAYERS[key]
