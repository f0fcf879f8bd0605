"""Episodes of a PettingZoo `ParallelEnv`, through its own `reset` and `step`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pettingzoo import ParallelEnv
from pettingzoo.utils.wrappers import MultiEpisodeParallelEnv

from isl_envs import checks, protocols, rng
from isl_envs.agents.base import Population
from isl_envs.agents.state import Stored, check
from isl_envs.arrays import Array, Floats
from isl_envs.protocols import can_grow, layout_changes, max_agents
from isl_envs.tuples import ByAgent

if TYPE_CHECKING:
    from isl_envs.agents.team import TeamLearner


class Step(NamedTuple):
    """One step of an episode.

    Args:
        observations: What each agent that took part saw before it.
        actions: What each of those agents did.
        rewards: What each was paid. This and the rest are as the environment's `step` gave them.
        next_observations: What each saw after it, and what those who have just joined see.
        terminations: Whether each has ended, with nothing more to earn.
        infos: The environment's dict for each.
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
        options = {"num_agents": self.agents} if can_grow(env) else {}
        if options or layout_changes(env):
            options["episode"] = self.episode
        seen: ByAgent = env.reset(seed=self.seed, options=options or None)[0]
        if not env.agents or len(env.agents) != options.get("num_agents", len(env.agents)):
            raise ValueError(f"reset(options={options or None}) started {len(env.agents)} agents.")
        return seen


class Episodes(Population):
    """Trains a `TeamLearner`, one episode a round."""

    columns = {"reward": float, "population": int, "agent_steps": int}  # noqa: RUF012
    default_rounds = 1000

    def __init__(
        self, env: Any, learner: "TeamLearner", seed: np.random.SeedSequence | None
    ) -> None:
        self.env, self.learner = checked(env), learner
        state = learner.state
        learner.stream(seed)
        learner.set_up(env)
        if seed is not None or "size" not in state:  # otherwise the environment carries on too
            state.pop("environment", None)
            _streams(env)[:] = 0  # a seed leaves them as they were, if it has nothing to fix
            env.reset(seed=rng.as_int(rng.branch(seed, "environment")))
        if "environment" in state and has_streams(env):
            check(state, {"environment": Stored(np.uint64, _streams(env).shape)})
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
        with self.saved_streams():
            reward, steps = tally(self.env, self._learning_episode())
        self.learner.end()
        self.round += 1
        self.learner.state["agent_steps"] += steps
        return np.array([[reward, self.size, self.learner.state["agent_steps"]]], float)

    def conclude(self) -> dict[str, float]:
        steps = int(self.learner.state["agent_steps"])
        own = type(self.learner).metrics(self.learner)  # it may have `self.metrics`
        return {"population": self.size, "agent_steps": steps, **own}

    def next_start(self) -> Start:
        return Start(self.size, self.round)

    @contextmanager
    def saved_streams(self) -> Iterator[None]:
        """Between rounds, the learner holds the environment's random state, if it can be had.

        A saved learner then resumes exactly, and what a callback plays does not matter.
        """
        streams, state = _streams(self.env), self.learner.state
        if streams.size and "environment" in state:
            streams[:] = state["environment"]
        yield
        if streams.size:
            state["environment"] = streams.copy()

    def _learning_episode(self) -> Iterator[Step]:
        learner, state = self.learner, self.learner.state
        steps = steps_of(self.env, learner, self.next_start(), self.round, greedy=False)
        for number, step in enumerate(steps):
            if not number:  # an environment that cannot grow starts as many as it likes
                state["size"] = np.array(max(self.size, len(step.actions)))
            learner.learn(step)
            yield step


def steps_of(
    env: ParallelEnv, learner: "TeamLearner", start: Start, round_: int, greedy: bool
) -> Iterator[Step]:
    """Play an episode, in which the learner acts as it would in a given round of training."""
    observations = _of_live(start.reset(env), env.agents)
    learner.begin(observations.copy(), round_)
    while True:
        actions = learner.act(observations, greedy)
        seen, rewards, terminations, truncations, infos = env.step(actions)
        live = env.agents
        # Some environments leave their agents listed after the end.
        over = all(terminations.get(agent) or truncations.get(agent) for agent in live)
        yield Step(observations, actions, rewards, seen, terminations, infos)
        if over:
            return
        observations = _of_live(seen, live)


def tally(env: ParallelEnv, steps: Iterator[Step]) -> tuple[float, int]:
    """An episode's collective reward and agent-steps."""
    total, agent_steps = 0.0, 0
    infos: ByAgent = {}
    for step in steps:
        total += summed(step.rewards)
        agent_steps += len(step.actions)
        infos = step.infos
    return protocols.collective_reward(env, infos, total), agent_steps


def summed(rewards: ByAgent) -> float:
    return float(sum(rewards.values(), 0.0))  # an int8 would overflow


def checked(env: Any) -> ParallelEnv:
    """The environment, if a team can learn in it and be scored truly."""
    if not isinstance(env, ParallelEnv):
        raise checks.WrongType(
            "This learner needs a PettingZoo ParallelEnv, such as token_grid_v0.parallel_env(), "
            f"not {type(getattr(env, 'unwrapped', env)).__name__}."
        )
    if not getattr(env, "possible_agents", None):
        raise ValueError("A team needs an environment that lists its possible_agents.")
    if getattr(env, "metadata", {}).get("idle_slots"):
        raise ValueError("Idle slots would count as agents. Pass the environment itself.")
    repeats = any(isinstance(layer, MultiEpisodeParallelEnv) for layer in protocols.layers(env))
    if repeats and has_streams(env):
        raise ValueError(
            "MultiEpisodeParallelEnv hides the scores of all its episodes but the last. Pass "
            "the environment itself: a round is one episode."
        )
    return env


def has_streams(env: ParallelEnv) -> bool:
    return bool(_streams(env).size)


def _streams(env: ParallelEnv) -> Array:
    streams = getattr(env.unwrapped, "streams", None)
    ours = isinstance(streams, np.ndarray) and streams.dtype == np.uint64
    return streams if ours else np.empty(0)  # type: ignore[return-value]


def _of_live(seen: ByAgent, agents: list[Any]) -> ByAgent:
    return dict(seen) if list(seen) == agents else {agent: seen[agent] for agent in agents}
