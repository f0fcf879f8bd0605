"""A file from which `minimize` carries on. It is a saved `Memetic`."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np

from isl_envs import storage
from isl_envs.agents.optimizers.memetic import Memetic
from isl_envs.optimization.box import Box
from isl_envs.optimization.problems import Objective
from isl_envs.training.loop import Training

_OVERHEAD = 0.05  # the most that saving may add to the time


class Checkpoint:
    def __init__(self, path: storage.PathLike) -> None:
        self._path, self._due = Path(path), 0.0

    def resume(self, new: Memetic, objective: Objective, seeded: bool, resize: bool) -> Memetic:
        """The saved search if there is one, provided that it began as `new` does."""
        if not self._path.exists():
            return new
        saved = Memetic.load(self._path)
        expected: dict[str, Any] = new.settings | (
            {} if resize else {"batch_size": saved.batch_size}
        )
        differences = [k for k, v in expected.items() if not np.array_equal(v, saved.settings[k])]
        if not all(np.array_equal(new.state[name], saved.state[name]) for name in Box._fields):
            differences.append("bounds, x0 or integrality")
        if seeded and new.state["stream"][0] != saved.state["stream"][0]:
            differences.append("seed")
        try:
            if differences:
                raise ValueError(f"It differs in {' and '.join(differences)}.")
            if math.isfinite(saved.best_value):
                saved.check_function(lambda action: objective.values(action[None], action).item(0))
        except ValueError as error:
            error.add_note(f"The checkpoint {self._path} holds another search. Name a new file.")
            raise
        return saved

    def save(self, training: Training[Memetic], force: bool = False) -> None:
        if (began := time.monotonic()) >= self._due or force:
            training.progress.conclude()
            training.learner.save(self._path)
            self._due = began + (time.monotonic() - began) / _OVERHEAD
