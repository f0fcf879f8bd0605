"""The episode that a baseline is scored on, in the columns of its family's other learners."""

import copy
from typing import Any, ClassVar

import gymnasium
import numpy as np

from isl_envs import checks, rng
from isl_envs.agents.base import Learner, bare
from isl_envs.agents.optimizers.optimizer import OptimizerRun
from isl_envs.optimization.env import SearchEnv
from isl_envs.optimization.functions import FUNCTIONS
from isl_envs.optimization.problems import Benchmark
from isl_envs.pruning.env import PruningEnv
from isl_envs.pruning.stepwise import StepwisePruningEnv
from isl_envs.training.optimize.control import SwarmControlEnv

Env = gymnasium.Env[Any, Any]


class Account(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Keeps the figures of one episode, with a set seed, of any Gymnasium environment."""

    kind = "other"
    """Chooses the tuned settings."""
    columns: ClassVar[Any] = {"reward": float, "population": int, "steps": int}
    minimises = False
    online = False
    """Whether practice would give the answer away, so that learning must come out of the budget."""

    def __init__(self, env: Env, learner: Learner, seed: int) -> None:
        super().__init__(env)
        self.inner: Any = env.unwrapped
        self.state, self._seed = learner.state, seed
        self.reward, self.steps, self.over = 0.0, 0, False

    def reset(self, **_: Any) -> tuple[Any, dict[str, Any]]:
        observation, self.info = self.env.reset(seed=self._seed)
        return observation, self.info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        outcome = self.env.step(action)
        _, reward, terminated, truncated, self.info = outcome
        self.reward += float(reward)
        self.steps += 1
        self.over = terminated or truncated
        return outcome

    def masks(self) -> Any:
        masked = self.env.has_wrapper_attr("action_masks")
        return self.env.get_wrapper_attr("action_masks")() if masked else None

    def figures(self) -> tuple[float, ...]:
        return self.reward, 1, self.steps

    def conclude(self) -> dict[str, float]:
        return dict(zip(self.columns, self.figures(), strict=True))

    def shared(self) -> tuple[object, ...]:
        """The large parts of the environment that no episode changes."""
        return ()

    def practice(self) -> Env:
        """A copy to train on, with the user's wrappers."""
        twin: Env = copy.deepcopy(bare(self.env), {id(part): part for part in self.shared()})
        twin.unwrapped.render_mode = None
        return twin


class Minimisation(Account):
    columns = OptimizerRun.columns
    minimises = True

    def __init__(self, env: Env, learner: Learner, seed: int) -> None:
        super().__init__(env, learner, seed)
        self.online = not self.has_other_instances()
        self.kind = "objective" if self.online else "benchmark"

    @staticmethod
    def search(env: Env) -> Any:
        return env.unwrapped

    def has_other_instances(self) -> bool:
        problem = self.search(self.env).problem
        return isinstance(problem, Benchmark) and FUNCTIONS[problem.name].fixed_optimum is None

    def figures(self) -> tuple[float, ...]:
        search = self.search(self.env)
        return search.best, self.info.get("population", 1), search.evaluations

    def conclude(self) -> dict[str, float]:
        self.state["best_point"] = self.search(self.env).best_point
        return super().conclude()

    def practice(self) -> Env:
        if not self.has_other_instances():
            raise ValueError(
                "This function has no other instances to train on. Train on a shifted benchmark "
                "such as 'rastrigin', and pass the trained learner to train."
            )
        twin = super().practice()
        self.search(twin).problem.instance = None  # each reset draws a new one
        return twin


class Control(Minimisation):
    def __init__(self, env: Env, learner: Learner, seed: int) -> None:
        super().__init__(env, learner, seed)
        self.online, self.kind = False, "control"

    @staticmethod
    def search(env: Env) -> Any:
        return getattr(env.unwrapped, "problem")  # noqa: B009


class Stepwise(Account):
    """The answer is the network on which the episode ends. Practice sees training rows only."""

    kind = "stepwise"
    columns: ClassVar[Any] = {
        "risk": float, "error": float, "connections": int, "population": int, "evaluations": int,
    }  # fmt: skip
    minimises = True

    def figures(self) -> tuple[float, ...]:
        return self.info["risk"], self.info["error"], self.info["connections"], 1, self.steps

    def shared(self) -> tuple[object, ...]:
        return self.inner.task, self.inner._split

    def conclude(self) -> dict[str, float]:
        self.state["weights"] = self.inner.weights.copy()
        return dict(self.inner.metrics())


class Candidates(Stepwise):
    """The answer is the candidate of lowest risk."""

    kind = "pruning"
    online = True

    def figures(self) -> tuple[float, ...]:
        risk, error, connections, evaluations = self.inner.scorer.totals.tolist()
        return risk, error, connections, 1, evaluations


_ACCOUNTS: dict[type, type[Account]] = {
    SearchEnv: Minimisation,
    SwarmControlEnv: Control,
    StepwisePruningEnv: Stepwise,
    PruningEnv: Candidates,
    gymnasium.Env: Account,
}


def account_for(env: Any, learner: Learner, seed: np.random.SeedSequence | None) -> Account:
    if not isinstance(env, gymnasium.Env):
        raise checks.WrongType(
            f"{type(learner).__name__} needs one Gymnasium environment or a PettingZoo "
            f"ParallelEnv, not {type(env).__name__}."
        )
    kind = next(account for base, account in _ACCOUNTS.items() if isinstance(env.unwrapped, base))
    stream = learner.stream(seed)
    # With a seed, every learner of a study meets the same episode.
    seed = seed or np.random.SeedSequence(int(rng.generator(stream).integers(2**62)))
    return kind(env, learner, rng.as_int(rng.branch(seed, "environment")))
