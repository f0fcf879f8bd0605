"""`CooperativeSwarms`: direct zero-norm minimisation, after Adam, Magoulas and Vrahatis."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.wrappers import ClipReward, NormalizeReward

from isl_envs import checks, rng
from isl_envs.agents.base import Learner, Population, bare
from isl_envs.agents.optimizers.moves import Coefficients, imitate, scatter
from isl_envs.agents.pruners import swarm_moves as moves
from isl_envs.agents.pruners.resuming import resumes
from isl_envs.agents.pruners.swarm_moves import PRUNES, TRAINS, TURNS, Pairs, Rules, Shared
from isl_envs.agents.state import Stored, blank, check
from isl_envs.arrays import Bools, Floats
from isl_envs.pruning.candidates import CONNECTIONS, ERROR, EVALUATIONS, RISK, score_candidates
from isl_envs.pruning.env import PruningEnv
from isl_envs.pruning.network.layout import Layout, elimination_order
from isl_envs.pruning.network.training_set import risk

MAX_PAIRS = 10_000
_CHANGED_ACTIONS = (
    "A wrapper changes the actions of CooperativeSwarms, so the networks that are scored would not "
    "be those that it keeps. Remove that wrapper."
)
_ACTIVE = {None: TRAINS + PRUNES, "training": TRAINS, "pruning": PRUNES}
_PAIRS = {
    "positions": Stored(float, ("pairs", "weights")),
    "velocities": Stored(float, ("pairs", "weights")),
    "best_positions": Stored(float, ("pairs", "weights")),
    "scores": Stored(float, ("pairs", 3)),
    "bits": Stored(bool, ("pairs", "connections")),
    "bit_velocities": Stored(float, ("pairs", "connections")),
    "best_bits": Stored(bool, ("pairs", "connections")),
    "masks": Stored(bool, ("pairs", "connections")),
}
_SHARED = {
    "counters": Stored(float, (4,)),
    "answer": Stored(float, ("weights",)),
    "answer_score": Stored(float, (3,)),
}


@dataclass(kw_only=True, eq=False)
class CooperativeSwarms(Learner):
    """A real-valued swarm trains and a binary swarm prunes, in turns.

    Args:
        size: The particles in each swarm at the start.
        max_size: How far a schedule may grow the swarms: by default to 50, or `size` if more.
        inertia: The share of its velocity that a training particle keeps.
        cognitive: The pull towards a particle's own best.
        social: The pull towards the swarm's best.
        handover: The pruning swarm moves once the error is down to this share of that at launch.
        patience: It also moves after this many rounds without reaching that goal.
        spread: New particles are drawn within this share of the weight range.
        elimination: "ordered", or "random" as a control.
        alone: "training" or "pruning" runs that swarm by itself, as in the paper's Figure 1.
        imitation: Whether newcomers learn from the leading pair.
        max_connections: The most connections that may be left. Biases do not count.
    """

    size: int = 50
    max_size: int | None = None
    inertia: float = 0.88
    cognitive: float = 0.5
    social: float = 1.25
    handover: float = 0.7
    patience: int = 50
    spread: float = 0.1
    elimination: str = "ordered"
    alone: str | None = None
    imitation: bool = True
    max_connections: int | None = None

    def __post_init__(self) -> None:
        checks.integer("size", self.size, 1, MAX_PAIRS)
        if self.max_size is not None:
            checks.integer("max_size", self.max_size, self.size, MAX_PAIRS)
        for name in ("inertia", "cognitive", "social"):
            checks.number(name, getattr(self, name), 0, 100)
        checks.number("handover", self.handover, 0, 1)
        checks.integer("patience", self.patience, 1)
        checks.number("spread", self.spread, 0, 1)
        checks.choice("elimination", self.elimination, ["ordered", "random"])
        checks.choice("alone", self.alone, _ACTIVE)
        checks.flag("imitation", self.imitation)
        if self.max_connections is not None:
            checks.integer("max_connections", self.max_connections)

    def start(self, env: Any, seed: np.random.SeedSequence | None) -> Population:
        self.__post_init__()
        if not isinstance(getattr(env, "unwrapped", None), PruningEnv):
            raise ValueError(f"CooperativeSwarms needs isl/Pruning-v0, not {env}.")
        return _Swarms(self, env, seed)


class _Swarms(Population):
    columns = {  # noqa: RUF012
        "risk": float, "error": float, "connections": int, "fewest_connections": int,
        "turns": int, "population": int, "evaluations": int,
    }  # fmt: skip
    minimises = True
    default_rounds = 1000

    def __init__(
        self, learner: CooperativeSwarms, env: Any, seed: np.random.SeedSequence | None
    ) -> None:
        self._learner, self._env, self._problem = learner, env, env.unwrapped
        self.fused = type(bare(env)) is PruningEnv
        state, layout = learner.state, self._problem.task.layout
        resumed = resumes(
            state, self._problem.task, self._problem.size_weight, self._problem.weight_range
        )
        self._size = checks.integer(
            "size", len(state.get("scores", ())) if resumed else learner.size, 1
        )
        self._check_room(layout)
        cap = layout.connections if learner.max_connections is None else learner.max_connections
        self._rules = Rules(
            Coefficients(float(learner.inertia), float(learner.cognitive), float(learner.social)),
            float(learner.handover),
            int(learner.patience),
            elimination_order(layout),
            learner.elimination == "ordered",
            int(cap),
            _ACTIVE[learner.alone],
        )
        lengths = {"weights": len(layout.sources), "connections": layout.connections}
        self._all = Pairs(**blank(_PAIRS, pairs=self.capacity, **lengths))
        self._scores = np.empty((self.capacity, 3))
        shared = blank(_SHARED, **lengths) | {"answer_score": np.full(3, np.inf)}
        if resumed:
            check(state, _PAIRS | _SHARED, **lengths)
            for name, rows in self._pairs._asdict().items():
                rows[:] = state[name]
            shared = {name: state[name] for name in _SHARED}
        self._shared = Shared(learner.stream(seed), **shared)
        self._earlier = self._shared.counters[moves.SPENT]
        env.reset(seed=None if seed is None else rng.as_int(rng.branch(seed, "environment")))
        if not resumed:
            for i in range(self.size):
                self._draw_pair(i, model=None)
            self._launch()

    @property
    def size(self) -> int:
        return self._size

    @property
    def capacity(self) -> int:
        return max(self._learner.max_size or 50, self._size)

    def advance(self, rounds: int) -> Floats:
        rows, scores = np.empty((rounds, len(self.columns))), self._scores[: self.size]
        if self.fused:
            played = moves.play(
                self._pairs, self._rules, self._shared, self._problem.scorer, scores, rows
            )
        else:
            played = self._play_stepwise(scores, rows)
        self.finished |= not self._affords_round()
        rows[:played, -1] += self._earlier
        return rows[:played]

    def add_member(self) -> None:
        i, pairs = self.size, self._all
        self._draw_pair(
            i, model=moves.leader(self._pairs.scores) if self._learner.imitation else None
        )
        self._evaluate(pairs.positions[i : i + 1], pairs.masks[i : i + 1], pairs.scores[i : i + 1])
        self._size += 1
        moves.keep_answer(self._pairs, self._shared)

    def conclude(self) -> dict[str, float]:
        evaluations = self._shared.counters[moves.SPENT] = self._earlier + self._spent
        weights = self._problem.weight_range * self._shared.answer
        self._learner.state |= self._pairs._asdict() | self._shared._asdict() | {"weights": weights}
        metrics: dict[str, float] = self._problem.metrics(weights)
        return metrics | {
            "turns": int(self._shared.counters[TURNS]),
            "evaluations": int(evaluations),
        }

    @property
    def _pairs(self) -> Pairs:
        return Pairs._make(rows[: self._size] for rows in self._all)

    @property
    def _spent(self) -> int:
        return int(self._problem.scorer.totals[EVALUATIONS])

    def _affords_round(self) -> bool:
        return bool(self._spent + 2 * self.size <= self._problem.budget)

    def _check_room(self, layout: Layout) -> None:
        checks.fits_in_memory(
            "Swarms of this size on this network", 35 * self.capacity * len(layout.sources)
        )
        if self._problem.budget < 3 * self.size:
            raise ValueError(
                f"budget must be at least {3 * self.size:,}, three times the swarms' size."
            )
        if self._env.action_space.shape != self._problem.action_space.shape:
            raise ValueError(_CHANGED_ACTIONS)
        layer = self._env
        while layer is not self._problem:
            if isinstance(layer, ClipReward | NormalizeReward):
                raise ValueError(
                    f"CooperativeSwarms ranks networks by their rewards, whose order "
                    f"{type(layer).__name__} destroys. Remove that wrapper."
                )
            layer = layer.env

    def _draw_pair(self, i: int, model: int | None) -> None:
        """A random pair. Equation 1 draws it towards a model; for bits, that is a coin for each."""
        pairs, stream = self._all, self._shared.stream
        coins = np.empty((2, pairs.bits.shape[1]))
        for row in (pairs.positions[i], pairs.velocities[i], *coins):
            scatter(row, stream)
        pairs.positions[i] *= self._learner.spread
        pairs.velocities[i] *= self._learner.spread
        pairs.bits[i] = (coins[0] > 0) | (self._rules.active == TRAINS)
        if model is not None:
            imitate(pairs.positions[i], pairs.best_positions[model], stream)
            np.copyto(pairs.bits[i], pairs.bits[model], where=coins[1] > 0)
        pairs.best_bits[i] = pairs.bits[i]
        moves.eliminate(pairs.bits[i], self._rules, pairs.masks[i])
        moves.remember(pairs.positions[i], pairs.masks[i], pairs.best_positions[i])

    def _launch(self) -> None:
        pairs = self._pairs
        self._evaluate(pairs.best_positions, pairs.masks, pairs.scores)
        moves.launch_training(pairs, self._shared)

    def _play_stepwise(self, scores: Floats, rows: Floats) -> int:
        """`play`, with every candidate sent through the environment's `step`."""
        pairs, rules, shared = self._pairs, self._rules, self._shared
        for played, row in enumerate(rows):
            if self.finished or not self._affords_round():
                return played
            if rules.active & TRAINS:
                moves.move_training_swarm(pairs, rules, shared.stream)
                self._evaluate(pairs.positions, pairs.masks, scores)
                moves.keep_personal_bests(pairs, scores)
                moves.keep_answer(pairs, shared)
            if not self.finished and moves.hands_over(pairs, rules, shared):
                moves.move_pruning_swarm(pairs, rules, shared.stream)
                shared.counters[TURNS] += 1
                self._launch()
            moves.report(pairs, shared, row)
            # A wrapper's reward steers the search, but the history holds the true risk.
            share = row[CONNECTIONS] / pairs.masks.shape[1]
            row[RISK], row[-1] = risk(row[ERROR], share, self._problem.size_weight), self._spent
        return len(rows)

    def _evaluate(self, positions: Floats, masks: Bools, scores: Floats) -> None:
        scores[:] = np.inf, np.inf, masks.shape[1]  # what a candidate gets once the episode is over
        if self.fused:
            score_candidates(self._problem.scorer, positions, masks, scores)
            return
        for action, score in zip(np.hstack([positions, 2.0 * masks - 1]), scores, strict=True):
            if not self.finished:
                _, reward, terminated, truncated, info = self._env.step(action)
                arrived = self._problem.last_action
                if arrived is not action and np.abs(np.clip(arrived, -1, 1) - action).max() > 1e-6:
                    raise ValueError(_CHANGED_ACTIONS)
                score[:] = -reward, info["error"], info["connections"]
                self.finished = bool(terminated or truncated)
