"""Other optimisers as learners, so that a study can run them on the same budget.

The libraries own their loops, so one call of `advance` spends the whole budget. They search in the
problem's own units, as their defaults assume, and start again whenever they finish early.
"""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from isl_envs import checks, rng
from isl_envs.agents.optimizers.evaluator import Evaluator
from isl_envs.agents.optimizers.optimizer import Optimizer, OptimizerRun
from isl_envs.arrays import Floats
from isl_envs.optimization.box import MAX_DIM

_ROWS = 2000  # of the history, spread evenly so that their interpolated times are right


class BoundedFunction(NamedTuple):
    values: Callable[[Floats], Floats]
    """The function, of a row for each point. It raises when the budget is spent."""
    bounds: Floats
    x0: Floats | None
    budget: int
    generator: np.random.Generator

    def value(self, point: Floats) -> float:
        return self.values(point[None]).item()


class _Leave(Exception):
    """Leaves a library's loop: when the episode ends, or with the user's error as its cause.

    SciPy would replace some kinds of error with its own.
    """


class Baseline(Optimizer):
    dimensions = 1, MAX_DIM

    def start(self, env: Any, seed: np.random.SeedSequence | None) -> OptimizerRun:
        evaluate = self.evaluator(env, seed)
        checks.integer(f"The dimension for {type(self).__name__}", evaluate.dim, *self.dimensions)
        return BaselineRun(self, evaluate)

    @abstractmethod
    def search(self, function: BoundedFunction) -> None:
        """Run the method once."""


@dataclass(kw_only=True, eq=False)
class RandomSearch(Baseline):
    """Uniformly random points."""

    def search(self, function: BoundedFunction) -> None:
        low, high = function.bounds.T
        function.values(function.generator.uniform(low, high, (100, len(low))))


@dataclass(kw_only=True, eq=False)
class DualAnnealing(Baseline):
    """SciPy's `dual_annealing`, with its defaults."""

    def search(self, function: BoundedFunction) -> None:
        from scipy.optimize import dual_annealing

        _, bounds, x0, budget, generator = function
        try:
            dual_annealing(
                function.value, bounds, x0=x0, rng=generator, maxiter=budget, maxfun=budget
            )
        except ValueError as error:
            if "NaN" not in str(error):  # it gives up after 1,000 starts without a finite value
                raise


@dataclass(kw_only=True, eq=False)
class DifferentialEvolution(Baseline):
    """SciPy's `differential_evolution`. The last tenth of the budget is kept for its polishing.

    Args:
        popsize: Members for each variable.
    """

    popsize: int = 15

    def __post_init__(self) -> None:
        self.popsize = checks.integer("popsize", self.popsize, 1, 1000)

    def search(self, function: BoundedFunction) -> None:
        from scipy.optimize import differential_evolution

        members = self.popsize * len(function.bounds)
        checks.fits_in_memory("popsize × the dimension squared", 8 * members * len(function.bounds))
        settings = {
            "maxiter": max(int(0.9 * function.budget / members) - 1, 0),
            "popsize": self.popsize,
        }
        differential_evolution(
            function.value, function.bounds, x0=function.x0, rng=function.generator, **settings
        )


@dataclass(kw_only=True, eq=False)
class CMAES(Baseline):
    """pycma's CMA-ES with BIPOP restarts, from a step of a fifth of the range."""

    dimensions = 2, 5000

    def search(self, function: BoundedFunction) -> None:
        with warnings.catch_warnings(action="ignore"):
            import cma

        values, bounds, x0, _, generator = function
        low, width = bounds[:, 0], bounds[:, 1] - bounds[:, 0]
        starts = [] if x0 is None else [(x0 - low) / width]
        options = {
            "bounds": [0, 1], "verbose": -9, "verb_log": 0, "verb_disp": 0, "signals_filename": "",
            "seed": np.nan, "randn": lambda *shape: generator.standard_normal(shape),
        }  # fmt: skip

        def run(sigma: float, **settings: float) -> Any:
            start = starts.pop() if starts else generator.uniform(0.1, 0.9, len(bounds))
            strategy = cma.CMAEvolutionStrategy(start, sigma, options | settings)
            # In many dimensions this check, which only warns, draws from the global stream.
            strategy.adapt_sigma.check_consistency = lambda _: None
            while not strategy.stop():
                units = strategy.ask()
                strategy.tell(units, values(low + width * np.array(units)).tolist())
            return strategy

        # These are the restarts of `cma.fmin2`, which would draw from NumPy's global stream.
        first = run(0.2)
        usual, iterations = first.popsize, first.opts["maxiter"]
        small, large = first.countevals, 0
        for growth in 2 ** np.arange(1, 10):
            while small < large:
                popsize = int(usual * growth ** (generator.uniform() ** 2))
                sigma = 0.2 * 0.01 ** generator.uniform()
                maxiter = min(iterations, 0.5 * large / popsize)
                small += run(sigma, popsize=popsize, maxiter=maxiter).countevals
            large += run(0.2, popsize=int(usual * growth), maxiter=iterations).countevals


class BaselineRun(OptimizerRun):
    columns: Mapping[str, type] = {"best": float, "evaluations": int}

    def __init__(self, learner: Baseline, evaluate: Evaluator) -> None:
        super().__init__(learner, evaluate)
        self._baseline, self._state = learner, learner.state
        self._state.setdefault("bests", np.zeros((1, evaluate.dim)))
        self._state.setdefault("best_values", np.full(1, np.inf))
        self._stride = min(max(evaluate.left // _ROWS, 1), 1000)
        self._rows: list[tuple[float, ...]] = []

    @property
    def size(self) -> int:
        return 1

    def figures(self) -> tuple[float, ...]:
        return self._baseline.best_value, int(self.evaluate.count[0])

    def play(self) -> None:
        box, generator = self.evaluate.box, rng.generator(self._state["stream"])
        x0 = None
        if self.evaluate.first_guess is not None and not self.evaluate.count[0]:
            self._values((x0 := box.origin)[None])
        # SciPy refuses equal bounds. The box still holds such a variable fixed.
        reach = np.where(box.half_width, box.half_width, 1)
        centre = box.high / 2 + box.low / 2
        bounds = np.column_stack([centre - reach, centre + reach])
        inside = (1 - 1e-9) * reach  # SciPy's rounding can put a guess on a bound beyond it
        x0 = None if x0 is None else np.clip(x0, centre - inside, centre + inside)
        self._baseline.search(
            BoundedFunction(self._values, bounds, x0, self.evaluate.left, generator)
        )

    def advance(self, rounds: int) -> Floats:
        try:
            while True:
                self.play()
        except _Leave as leave:
            error = leave.__cause__
        if error:
            raise error
        return np.array([*self._rows, self.figures()], float)

    def _values(self, points: Floats) -> Floats:
        actions = self.evaluate.box.to_action(points)
        try:
            values: Floats = np.fmin(self.evaluate(actions), np.inf)
        except Exception as error:
            raise _Leave from error
        if values[winner := values.argmin()] < self._state["best_values"][0]:
            self._state["best_values"][0], self._state["bests"][0] = values[winner], actions[winner]
        if self.finished:
            raise _Leave from None
        if not self._rows or self.evaluate.count[0] >= self._rows[-1][1] + self._stride:
            self._rows.append(self.figures())
        return values
