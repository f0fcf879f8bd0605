"""Episodes of a PettingZoo `ParallelEnv`, through its own `reset` and `step`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pettingzoo import ParallelEnv

from isl_envs import checks, rng
from isl_envs.agents.base import Population
from isl_envs.arrays import Floats
from isl_envs.protocols import can_grow, collective_reward, max_agents

if TYPE_CHECKING:
    from isl_envs.agents.team import TeamLearner

ByAgent = dict[Any, Any]


class Step(NamedTuple):
    """One step of an episode.

    Args:
        observations: What each agent that took part saw before it.
        actions: What each of those agents did.
        rewards: By agent, as the environment's `step` returned them.
        next_observations: Likewise. They may include agents that have just joined.
        terminations: Likewise.
        infos: Likewise.
    """

    observations: ByAgent
    actions: ByAgent
    rewards: ByAgent
    next_observations: ByAgent
    terminations: ByAgent
    infos: ByAgent


class Start(NamedTuple):
    """All that fixes how an episode begins."""

    agents: int
    episode: int
    seed: int | None = None

    def reset(self, env: ParallelEnv) -> ByAgent:
        """Begin the episode, and return the first observations."""
        options = {"num_agents": self.agents, "episode": self.episode} if can_grow(env) else None
        seen: ByAgent = env.reset(seed=self.seed, options=options)[0]
        if options and len(env.agents) != self.agents:
            raise ValueError(f"reset(options={options}) started {len(env.agents)} agents.")
        return seen


class Episodes(Population):
    """Trains a `TeamLearner`, one episode a round."""

    columns = {"reward": float, "population": int, "agent_steps": int}  # noqa: RUF012
    default_rounds = 1000

    def __init__(
        self, env: Any, learner: "TeamLearner", seed: np.random.SeedSequence | None
    ) -> None:
        self.env, self.learner = parallel(env), learner
        state = learner.state
        learner.stream(seed)
        learner.prepare(env)
        if seed is not None or "size" not in state:  # otherwise the environment carries on too
            env.reset(seed=rng.as_int(rng.branch(seed, "environment")))
        if "size" not in state:
            state.update(size=np.array(len(env.agents)), agent_steps=np.array(0))
        checks.integer("The learner's agent_steps", state["agent_steps"][()])
        if not 1 <= self.size <= max_agents(env):
            raise ValueError(
                f"The learner has {self.size} members, and the environment has room for "
                f"{max_agents(env)}."
            )
        self.round: int = learner.clock.get("rounds", 0)

    @property
    def size(self) -> int:
        return self.learner.size

    @property
    def capacity(self) -> int:
        if not can_grow(self.env):
            raise ValueError(
                "A schedule needs an environment that can grow: one made by `growable`, or one "
                "whose metadata has 'can_grow': True and whose reset takes "
                "options={'num_agents': n}."
            )
        self.learner.check_growth()
        return max_agents(self.env)

    def add_member(self) -> None:
        self.learner.welcome(self.size)
        self.learner.state["size"] += 1

    def advance(self, rounds: int) -> Floats:
        reward, steps = tally(self._learning_episode())
        self.learner.end()
        self.round += 1
        self.learner.state["agent_steps"] += steps
        return np.array([[reward, self.size, self.learner.state["agent_steps"]]], float)

    def conclude(self) -> dict[str, float]:
        return {"population": self.size, "agent_steps": int(self.learner.state["agent_steps"])}

    def _learning_episode(self) -> Iterator[Step]:
        start = Start(self.size, self.round)
        for step in steps_of(self.env, self.learner, start, self.round, greedy=False):
            self.learner.learn(step)
            yield step


def steps_of(
    env: ParallelEnv, learner: "TeamLearner", start: Start, round_: int, greedy: bool
) -> Iterator[Step]:
    """Play an episode, in which the learner acts as it would in a given round of training."""
    seen = start.reset(env)
    learner.begin({agent: seen[agent] for agent in env.agents}, round_)
    while env.agents:
        observations = {agent: seen[agent] for agent in env.agents}
        actions = learner.act(observations, greedy)
        seen, rewards, terminations, _, infos = env.step(actions)
        yield Step(observations, actions, rewards, seen, terminations, infos)


def tally(steps: Iterator[Step]) -> tuple[float, int]:
    """An episode's collective reward and agent-steps.

    That reward is the sum of all rewards, unless the last infos state a "collective_reward".
    """
    total, agent_steps = 0.0, 0
    infos: ByAgent = {}
    for step in steps:
        total += sum(step.rewards.values())
        agent_steps += len(step.actions)
        infos = step.infos
    return collective_reward(infos, total), agent_steps


def parallel(env: Any) -> ParallelEnv:
    if not isinstance(env, ParallelEnv):
        raise checks.WrongType(
            "This learner needs a PettingZoo ParallelEnv, such as token_grid_v0.parallel_env(), "
            f"not {type(getattr(env, 'unwrapped', env)).__name__}."
        )
    return env
