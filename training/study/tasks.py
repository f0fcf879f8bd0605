"""One run, as any worker carries it out. A worker needs no file: it returns the bytes to store."""

import sys
import threading
import traceback
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from threadpoolctl import ThreadpoolController

from isl_envs import rng
from isl_envs.training.families import family_of
from isl_envs.training.records import Case

# Thread limits and other libraries' random state belong to the whole process.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Task:
    case: Case
    run: int
    seed: int
    keeps_model: bool


@dataclass(frozen=True)
class Outcome:
    run: bytes = b""
    model: bytes = b""
    error: str = ""
    traceback: str = ""


def seed_of(study_seed: int, run: int) -> int:
    """A run's seed, the same for all its cases. It has few enough digits for a spreadsheet."""
    return int(rng.branch(study_seed, f"run {run}").generate_state(1, np.uint64)[0]) >> 16


def warm_up() -> None:
    """Do what would delay a worker's first run: these imports, and setting Numba up."""
    rng.reserve(np.zeros(1, np.uint64), 0)


def execute(task: Task) -> Outcome:
    try:
        family = family_of(task.case.env["id"])
        # One thread, so that results do not depend on the number of cores.
        with _ONE_AT_A_TIME, _thread_pools(len(sys.modules)).limit(limits=1):
            run, learner = family.run(task.case, task.seed)
        return Outcome(run.to_bytes(), learner.to_bytes() if task.keeps_model else b"")
    except (Exception, SystemExit) as error:
        return Outcome(error=f"{type(error).__name__}: {error}", traceback=traceback.format_exc())


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the pools takes as long as a small run, so look again only after an import."""
    return ThreadpoolController()
