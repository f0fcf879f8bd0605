"""Independent tabular Q-learners."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pettingzoo import ParallelEnv

from isl_envs import checks, rng
from isl_envs.agents.base import Population, SocialRule
from isl_envs.agents.state import Stored, blank, check
from isl_envs.agents.tabular.fused import FusedEpisodes, can_fuse
from isl_envs.agents.tabular.kernels import Tables, Turn, choose, update
from isl_envs.agents.tabular.model import Model, follow_plans, record
from isl_envs.agents.tabular.planner import Planner
from isl_envs.agents.tabular.social import RULES
from isl_envs.agents.tabular.spaces import Indices
from isl_envs.agents.team import ByAgent, Episodes, Step, TeamLearner
from isl_envs.arrays import Array, Floats

_TABLES = {
    "q": Stored(float, ("members", "states", "actions")),
    "returns": Stored(float, ("roster",)),
}


@dataclass(kw_only=True, eq=False)
class QLearners(TeamLearner):
    """Each agent learns a table of its own. The defaults are the paper's."""

    alpha: float = 0.5
    gamma: float = 0.9
    epsilon: float = 0.2
    epsilon_decay: float = 1.0
    """The factor by which `epsilon` shrinks in each round."""
    initial_q: float = 0.0
    """Tables start uniformly random below this value."""
    social: str | SocialRule = "equation2"
    """How a newcomer learns: "equation2", "best", "random", "none", or a function."""
    planning: bool = False
    """Whether members pool their experience, and replay it to share out the work."""
    revisions: int = 3
    """With `planning`, how many members try for better routes in each round."""

    def __post_init__(self) -> None:
        for name in ("alpha", "gamma", "epsilon", "epsilon_decay"):
            setattr(self, name, checks.number(name, getattr(self, name), 0, 1))
        self.initial_q = checks.number("initial_q", self.initial_q, 0, 1e12)
        if not callable(self.social):
            checks.choice("social", self.social, RULES)
        self.planning = checks.flag("planning", self.planning)
        self.revisions = checks.integer("revisions", self.revisions, 0, 100)

    @classmethod
    def tuned(cls, **changes: Any) -> Self:
        """The strongest settings that we have, for any layout and any number of agents.

        Newcomers learn from the shared model. Copying a table as well gains nothing.
        """
        tuned = {"planning": True, "epsilon_decay": 0.997, "initial_q": 1e-3, "social": "none"}
        return checks.build(cls, tuned | changes)

    @property
    def q(self) -> Floats:
        """[member, state, action]: the trained tables."""
        size = self.size
        return self.state["q"][:size]

    def start(self, env: Any, seed: np.random.SeedSequence | None) -> Population:
        self.__post_init__()  # settings may have been assigned since
        fused = type(self) is QLearners and can_fuse(env)
        return (FusedEpisodes if fused else Episodes)(env, self, seed)

    def prepare(self, env: ParallelEnv) -> None:
        self._indices = Indices(env)
        roster, states, actions = shape = self._indices.shape
        checks.fits_in_memory(
            f"Q-tables for {roster:,} agents (max_agents) and {states:,} states",
            8 * math.prod(shape),
        )
        state = self.state
        if "q" not in state:
            state.update(blank(_TABLES, members=0, roster=0, states=states, actions=actions))
        check(state, _TABLES)
        if state["q"].shape[1:] != (states, actions):
            raise ValueError(
                f"The learner's tables have {state['q'].shape[1:]} states and actions, and the "
                f"environment has {(states, actions)}."
            )
        returns = state["returns"][:roster]
        state["q"] = self._extended(state["q"], roster)
        state["returns"] = np.pad(returns, (0, roster - len(returns)))
        self.tables = Tables(state["q"], state["returns"], state["stream"], self.alpha, self.gamma)
        self.turn = Turn.for_agents(roster, actions)
        self._planner = Planner(state, shape) if self.planning else None

    def check_growth(self) -> None:
        if self.social == "equation2" and self.size < 3:
            raise ValueError("Equation 2 needs three models: set initial_agents to at least 3.")

    def welcome(self, newcomer: int) -> None:
        q, rule = self.tables.q, self.social if callable(self.social) else RULES[self.social]
        members = q[:newcomer]
        members.flags.writeable = False
        returns = self.tables.returns[:newcomer].copy()
        table = rule(q[newcomer].copy(), members, returns, rng.generator(self.tables.stream))
        if np.shape(table) != q.shape[1:] or not np.isfinite(table).all():
            raise ValueError(f"A social rule must return a finite table of shape {q.shape[1:]}.")
        q[newcomer] = table

    def exploration(self, first_round: int, rounds: int) -> Floats:
        """Epsilon in each of some rounds."""
        return self.epsilon * self.epsilon_decay ** np.arange(first_round, first_round + rounds)

    def begin_round(self, members: Array, states: Array) -> Model | None:
        """Make plans for a round, and return the model if it is to guide that round."""
        self.tables.returns[:] = 0
        if not (self._planner and self._planner.trusted):
            return None
        self._planner.plan(members, states, self.revisions)
        return self._planner.model

    def end_round(self, steps: int) -> None:
        if self._planner and self._planner.trusted:
            self._planner.review(steps)

    def begin(self, observations: ByAgent, episode: int) -> None:
        self._step, self._epsilon = 0, float(self.exploration(episode, 1)[0])
        agents = self._look(observations)
        self._model = self.begin_round(self.turn.members[:agents], self.turn.states[:agents])

    def act(self, observations: ByAgent, greedy: bool) -> ByAgent:
        tables, turn, agents = self.tables, self.turn, self._look(observations)
        choose(tables, turn, agents, tables.q.shape[2], 0.0 if greedy else self._epsilon)
        if self._model:
            follow_plans(self._model, turn, agents, self._step, not greedy, tables.stream)
        self._step += 1
        return self._indices.actions(observations, turn.actions[:agents])

    def learn(self, step: Step) -> None:
        tables, turn, agents = self.tables, self.turn, step.observations
        rewards = np.fromiter(map(step.rewards.__getitem__, agents), float)
        if not np.isfinite(rewards).all():
            raise ValueError(f"Rewards must be finite, not {rewards[~np.isfinite(rewards)][0]}.")
        reached = self._indices.states(agents, step.next_observations)
        ended = np.fromiter(map(step.terminations.__getitem__, agents), bool)
        update(tables, turn, len(agents), tables.q.shape[2], rewards, reached, ended)
        if self._model:
            record(self._model, turn, len(agents), rewards, reached)
            self._model.votes[reached[ended]] |= 1  # nothing is left to try after the end

    def end(self) -> None:
        self.end_round(self._step)

    def _look(self, observations: ByAgent) -> int:
        agents = len(observations)
        self.turn.members[:agents] = self._indices.members(observations)
        self.turn.states[:agents] = self._indices.states(observations, observations)
        return agents

    def _extended(self, q: Floats, roster: int) -> Floats:
        """The tables so far, and a fresh one for each further agent of the roster."""
        shape = (max(roster - len(q), 0), *q.shape[1:])
        fresh = np.zeros(shape)
        if self.initial_q and shape[0]:
            rng.generator(self.state["stream"]).random(out=fresh)
            fresh *= self.initial_q
        return np.concatenate([q, fresh], dtype=float) if len(q) else fresh
