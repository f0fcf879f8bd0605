"""The seam between studies and a family of problems. Runner and report know nothing else."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from isl_envs import checks, rng
from isl_envs.agents.base import Learner
from isl_envs.arrays import Array, Image
from isl_envs.training.families import names
from isl_envs.training.history import log_spaced
from isl_envs.training.loop import Result, train
from isl_envs.training.records import Case, Measure, Problem, Run
from isl_envs.training.schedules import Schedule

if TYPE_CHECKING:
    from isl_envs.training.report.blocks import Block


class Family(ABC):
    drawn: str
    """The argument that a study draws for each run, the same for all variants, unless it is set."""
    learner_modules: tuple[str, ...]
    """The modules whose `__all__` lists the learners that a study can name."""
    default_learner: str
    measures: tuple[Measure, ...]
    """What the results table shows. Variants are ranked and tested on the first."""

    def make_env(self, case: Case, seed: int, **extra: Any) -> Any:
        """The environment of the run with this seed. It may raise `checks.Unavailable`."""
        settings = names.with_code({key: v for key, v in case.env.items() if key != "id"})
        draw = rng.as_int(rng.branch(seed, "problem"))
        return self.construct(case.env["id"], {self.drawn: draw} | settings | extra)

    def construct(self, env_id: str, settings: dict[str, Any]) -> Any:
        return gymnasium.make(env_id, **settings)

    def make_learner(self, case: Case) -> Learner:
        table = {"name": self.default_learner} | case.learner
        learner = names.create("learner", table, self.learner_modules)
        if not isinstance(learner, Learner):
            raise checks.WrongType(f"learner.name must name a Learner, not {table['name']!r}.")
        return learner

    def make_schedule(self, case: Case) -> Schedule | None:
        modules = ["isl_envs.training.schedules"]
        return names.create("schedule", case.schedule, modules) if case.schedule else None

    def env_parameters(self, env_id: str) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(
            load_env_creator(str(gymnasium.spec(env_id).entry_point))
        ).parameters

    def with_defaults(self, case: Case) -> Case:
        """Spell out the defaults that are plain values, so that a study's folder records them."""
        env_id, name = case.env["id"], case.learner.get("name", self.default_learner)
        env = {key: item.default for key, item in self.env_parameters(env_id).items()}
        env.pop(self.drawn, None)
        for key in gymnasium.spec(env_id).kwargs:
            env.pop(key, None)
        settings = inspect.signature(names.find("learner", name, self.learner_modules)).parameters
        takes_any = any(item.kind is item.VAR_KEYWORD for item in settings.values())
        learner = {
            k: v for k, v in self.make_learner(case).settings.items() if takes_any or k in settings
        }
        schedule = None if names.code_in(case.schedule) else self.make_schedule(case)
        return replace(
            case,
            env={"id": env_id} | _plain(env) | case.env,
            learner={"name": name} | _plain(learner) | case.learner,
            schedule=case.schedule | _plain(vars(schedule) if schedule else {}),
        )

    def check(self, case: Case, seed: int) -> None:
        """Raise whatever error the case's settings would cause, before any run starts."""
        population = self.make_learner(case).start(self.make_env(case, seed), None)
        if self.make_schedule(case):
            _ = population.capacity

    def run(self, case: Case, seed: int) -> tuple[Run, Learner]:
        env, learner = self.make_env(case, seed), self.make_learner(case)
        schedule = self.make_schedule(case)
        result = train(env, learner, schedule=schedule, rounds=case.rounds, seed=seed)
        return self.record(env, result), result.learner

    @abstractmethod
    def record(self, env: Any, result: Result[Any]) -> Run:
        """Score a finished run, and keep what the report needs of it."""

    @abstractmethod
    def blocks(self, problem: Problem) -> "Iterable[Block]":
        """The figures and tables that follow a problem's results table in the report."""

    def overview(self, problems: list[Problem]) -> "Iterable[Block]":
        """Figures and tables across all of a study's problems of this family."""
        return ()

    @abstractmethod
    def replay(self, case: Case, seed: int, learner: Learner) -> Iterable[Image]:
        """The frames of an animation of a trained learner."""


def thinned(result: Result[Any]) -> dict[str, Array]:
    """A result's curves at log-spaced rounds, for problems whose rounds are many and cheap."""
    kept = log_spaced(result.history["round"], per_doubling=16)
    kept[-1:] = True
    return {name: c[kept] for name, c in (result.history | {"seconds": result.seconds}).items()}


def _plain(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: v for key, v in settings.items() if type(v) in (bool, int, float, str)}
