"""The paper's particle swarm: constriction PSO, constant or growing."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from isl_envs import checks, rng
from isl_envs.agents.base import SocialRule
from isl_envs.agents.optimizers import particles
from isl_envs.agents.optimizers.evaluator import Evaluator
from isl_envs.agents.optimizers.moves import Coefficients, constriction
from isl_envs.agents.optimizers.optimizer import MAX_SIZE, MODELS, Optimizer, OptimizerRun
from isl_envs.agents.optimizers.particles import LEADER, MOVED, SEASONED, SIZE, Particles
from isl_envs.agents.state import Layout, Stored
from isl_envs.arrays import Floats
from isl_envs.optimization.box import Box
from isl_envs.optimization.calls import real_array
from isl_envs.optimization.copies import checked_actions

_ROWS = ("positions", "velocities", "bests")


@dataclass(kw_only=True, eq=False)
class Swarm(Optimizer):
    """Constriction PSO. Pass it to `train`, or drive it yourself with `begin`, `ask` and `tell`.

    Args:
        size: The particles at the start.
        max_size: Growth stops here.
        topology: Who a particle hears from: everyone ("full"), or its two neighbours in a "ring".
        model: Whom a newcomer imitates: the "best" particle, a "random" one, or "none".
        social_rule: Replaces Equation 1 with `rule(newcomer, bests, values, generator)`.
        chi: The constriction factor.
        phi1: The pull of a particle's own best.
        phi2: The pull of its neighbours' best.
    """

    size: int = 100
    max_size: int = 1000
    topology: str = "full"
    model: str = "best"
    social_rule: SocialRule | None = None
    chi: float = 0.729
    phi1: float = 2.05
    phi2: float = 2.05

    layout: ClassVar[Layout] = {
        **Optimizer.layout,
        "positions": Optimizer.layout["bests"],
        "velocities": Stored(np.float64, ("members", "dim")),
        "counts": Stored(np.int64, (particles.COUNTS,), low=0),
    }

    def __post_init__(self) -> None:
        self.size = checks.integer("size", self.size, 1, MAX_SIZE)
        self.max_size = checks.integer("max_size", self.max_size, 1, MAX_SIZE)
        checks.choice("topology", self.topology, ["full", "ring"])
        checks.choice("model", self.model, MODELS)
        if not (self.social_rule is None or callable(self.social_rule)):
            raise checks.WrongType(f"social_rule must be a function, not {self.social_rule!r}.")
        for name in ("chi", "phi1", "phi2"):
            setattr(self, name, checks.number(name, getattr(self, name), 0, 100))

    def start(self, env: Any, seed: np.random.SeedSequence | None) -> "SwarmRun":
        self.__post_init__()
        evaluate = self.evaluator(env, seed)
        if "positions" not in self.state:
            self._create_particles(evaluate.dim, evaluate.first_guess)
        return SwarmRun(self, evaluate)

    def begin(
        self, bounds: Any, *, seed: int | None = None, x0: Any = None, integrality: Any = None
    ) -> Self:
        """Scatter a new swarm within `bounds`, ready for `ask`.

        Args:
            bounds: A finite (low, high) for each variable, or SciPy's `Bounds`.
            seed: Fixes the result.
            x0: A first guess, where the first particle starts.
            integrality: Which variables are integers.
        """
        box = Box.of(bounds, x0, integrality)
        seeds = rng.branch(checks.seed("seed", seed), "ask and tell")
        self._check_memory(box.dim)
        self.state, self.clock = box._asdict() | {"evaluations": np.zeros(1, np.int64)}, {}
        self.stream(seeds)
        self._create_particles(box.dim, None if x0 is None else box.origin_action)
        return self

    def ask(self) -> Floats:
        """The points to evaluate, a row for each particle. Until `tell`, they stay the same."""
        swarm = self.particles
        particles.propose(swarm, self.coefficients, self.topology == "ring")
        return self.box.to_points(swarm.positions[: swarm.counts[SIZE]])

    def tell(self, values: Any) -> bool:
        """Learn the `values` of the points that `ask` gave. Return whether the best improved."""
        swarm, values = self.particles, real_array("values", values)
        if not swarm.counts[MOVED]:
            raise ValueError("tell() must follow ask().")
        if values.shape != (swarm.counts[SIZE],):
            raise ValueError(f"values must have shape ({swarm.counts[SIZE]},), not {values.shape}.")
        before = swarm.best_values[swarm.counts[LEADER]]
        particles.learn(swarm, np.array(values, float))
        swarm.evaluations[0] += len(values)
        return bool(swarm.best_values[swarm.counts[LEADER]] < before)

    def add_particle(self) -> bool:
        """Let a newcomer join, between `tell` and `ask`. Return whether there was room."""
        if self.particles.counts[MOVED]:
            raise ValueError("add_particle() cannot come between ask() and tell().")
        if room := bool(self.particles.counts[SIZE] < self.max_size):
            self._join()
        return room

    @property
    def particles(self) -> Particles:
        if "positions" not in self.state:
            raise ValueError("This Swarm has not begun. Call begin(bounds), or train it.")
        return Particles(*[self.state[name] for name in Particles._fields])

    @property
    def coefficients(self) -> Coefficients:
        return constriction(self.chi, self.phi1, self.phi2)

    def check_state(self) -> None:
        super().check_state()
        size, seasoned, leader = self.state["counts"][[SIZE, SEASONED, LEADER]]
        if not (leader < size <= len(self.state["bests"]) and seasoned <= size):
            raise ValueError("The learner's state is damaged: its counts contradict each other.")

    def _check_memory(self, dim: int) -> None:
        rows = max(self.size, self.max_size)
        checks.fits_in_memory("size or max_size × the dimension", 8 * len(_ROWS) * rows * dim)

    def _create_particles(self, dim: int, first_guess: Floats | None) -> None:
        """Create the primogenial particles, which have nobody to learn from."""
        self._check_memory(dim)
        self.state |= {name: np.zeros((self.size, dim)) for name in _ROWS}
        self.state["best_values"] = np.full(self.size, np.inf)
        self.state["counts"] = np.zeros(particles.COUNTS, np.int64)
        swarm = self.particles
        particles.admit(swarm, particles.NOBODY, self.size)
        if first_guess is not None:
            swarm.positions[0] = swarm.bests[0] = first_guess

    def _join(self) -> Particles:
        swarm = self.particles
        size, dim = int(swarm.counts[SIZE]), int(swarm.bests.shape[1])
        if size == len(swarm.bests):  # doubling keeps the cost of a join constant
            self._check_memory(dim)
            spare = min(max(size, 16), max(self.max_size - size, 1))
            for name in _ROWS:
                self.state[name] = np.vstack([self.state[name], np.zeros((spare, dim))])
            self.state["best_values"] = np.append(swarm.best_values, np.full(spare, np.inf))
            swarm = self.particles
        if self.social_rule is None:
            particles.admit(swarm, MODELS.index(self.model), 1)
        else:
            generator = rng.generator(swarm.stream)
            others = swarm.bests[:size].copy(), swarm.best_values[:size].copy()
            learned = self.social_rule(generator.uniform(-1, 1, (dim,)), *others, generator)
            [newcomer] = checked_actions(learned, (dim,), "social_rule's result")
            particles.admit(swarm, particles.NOBODY, 1)
            swarm.positions[size] = swarm.bests[size] = newcomer
        return swarm


class SwarmRun(OptimizerRun):
    """A swarm at work. In a round every particle moves, then all are evaluated."""

    def __init__(self, swarm: Swarm, evaluate: Evaluator) -> None:
        super().__init__(swarm, evaluate)
        self.particles, self.coefficients = swarm.particles, swarm.coefficients
        self._swarm, self._ring = swarm, swarm.topology == "ring"
        self.fused, self.resumable = bool(evaluate.benchmark), not evaluate.has_memory
        if env := evaluate.benchmark:
            self._benchmark = env.problem.landscape(env.search.optima), env.search.episodes

    @property
    def size(self) -> int:
        return int(self.particles.counts[SIZE])

    @property
    def capacity(self) -> int:
        return self._swarm.max_size

    @property
    def members(self) -> Floats:
        return self.particles.positions[: self.size]

    def play(self) -> None:
        particles.propose(self.particles, self.coefficients, self._ring)
        particles.learn(self.particles, self.evaluate(self.members))

    def advance(self, rounds: int) -> Floats:
        if not self.fused:
            return super().advance(rounds)
        rows = np.empty((rounds, len(self.columns)))
        played = particles.play_rounds(
            self.particles,
            self.coefficients,
            self._ring,
            *self._benchmark,
            self.evaluate.last,
            rows,
        )
        return rows[:played]

    def add_member(self) -> None:
        self.particles = self._swarm._join()
