"""What a run writes while it is under way: checkpoints, and TensorBoard's logs."""

import math
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from isl_envs import checks, storage
from isl_envs.agents.base import Learner
from isl_envs.arrays import Array
from isl_envs.training.history import log_spaced
from isl_envs.training.loop import Training
from isl_envs.training.progress import Progress

CHECKPOINT_SECONDS = 30.0
_LOG_SECONDS = 5.0


class Checkpoints:
    """Saves a run twice a minute, if its learner can resume exactly."""

    def __init__(self, training: Training[Any], path: Path | None, seconds: float) -> None:
        self._training, self._path, self._seconds = training, path, seconds
        wanted = path and training.population.resumable
        self._due = time.monotonic() + seconds if wanted else math.inf

    def follow(self, progress: Progress) -> None:
        if (began := time.monotonic()) < self._due or not progress.room or not self._path:
            return
        progress.conclude()
        learner, history = self._training.learner, progress.history | {"seconds": progress.seconds}
        with suppress(OSError):  # on a full disk, the run itself may still be stored
            header = learner.header() | {"history": history}
            storage.write_atomically(self._path, storage.pack(header, learner.state))
        self._due = time.monotonic() + max(self._seconds, 20 * (time.monotonic() - began))


def restore(blank: Learner, path: Path | None) -> tuple[Learner, dict[str, Array] | None]:
    """A checkpoint's learner and its history so far, or else `blank` and no history."""
    with suppress(FileNotFoundError, storage.DamagedFile):
        if path:
            history = storage.read(path)[0]["history"]
            return load_like(blank, path), {name: np.array(c) for name, c in history.items()}
    return blank, None


def load_like(blank: Learner, path: Path) -> Learner:
    """A saved learner, with the functions of `blank`, which were not saved."""
    return blank.load(path, **{key: v for key, v in blank.settings.items() if callable(v)})


class Logs:
    """Sends the history to TensorBoard, whatever the learner."""

    def __init__(self, folder: Path) -> None:
        load = partial(checks.require, extra="tensorboard", purpose="tensorboard_log")
        self._event = load("tensorboard.compat.proto.event_pb2").Event
        self._writer = load("tensorboard.summary.writer.event_file_writer").EventFileWriter(
            str(folder)
        )
        self._logged, self._due = 0, 0.0

    def follow(self, progress: Progress, last: bool = False) -> None:
        if not last and time.monotonic() < self._due:
            return
        history = progress.history
        rounds = history.pop("round")
        due = (rounds > self._logged) & log_spaced(rounds, per_doubling=256)
        due[-1:] |= last and progress.rounds > self._logged
        for row in np.flatnonzero(due):
            self._logged = int(rounds[row])
            values = [{"tag": f"history/{k}", "simple_value": v[row]} for k, v in history.items()]
            event = self._event(wall_time=time.time(), step=self._logged, summary={"value": values})
            self._writer.add_event(event)
        self._writer.flush()
        self._due = time.monotonic() + _LOG_SECONDS

    def close(self) -> None:
        self._writer.close()
