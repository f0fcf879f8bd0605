"""`minimize`, in SciPy's conventions."""

import inspect
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from isl_envs import checks
from isl_envs.agents.optimizers.memetic import Memetic
from isl_envs.agents.optimizers.optimizer import Optimizer
from isl_envs.agents.optimizers.swarm import Swarm
from isl_envs.optimization.env import ObjectiveEnv
from isl_envs.optimization.problems import Map
from isl_envs.training.loop import Callback, Interrupted, says_stop, train
from isl_envs.training.progress import Progress
from isl_envs.training.schedules import OnStagnation, Schedule
from isl_envs.training.workers import Workers

METHODS: dict[str, tuple[Optimizer, Schedule]] = {
    "memetic": (Memetic(), OnStagnation(5)),
    "swarm": (Swarm(size=1), OnStagnation(1)),
}
MAX_WORKERS = 1024

_STOPS = {  # in the order of `status`
    "target": "The target value was reached.",
    "budget": "The budget of evaluations was spent.",
    "patience": "The best value did not improve within the patience.",
    "callback": "The callback asked to stop.",
    "interrupt": "The search was interrupted.",
    "no finite value": "The objective returned no finite value.",
    "unbounded": "The objective returned minus infinity.",
}


def minimize(
    fun: Callable[..., Any],
    bounds: Any,
    *,
    budget: int | None = None,
    seed: int | np.random.Generator | None = None,
    x0: Any = None,
    args: Any = (),
    target: float | None = None,
    patience: int | None = None,
    callback: Callable[..., Any] | None = None,
    vectorized: bool = False,
    workers: int | Map = 1,
    integrality: Any = None,
    progress: bool = False,
    method: str | Optimizer = "memetic",
    schedule: Schedule | None = None,
    full_history: bool = False,
) -> OptimizeResult:
    """Find the least value of `fun(x, *args)` within `bounds`, without derivatives.

    Args:
        bounds: A finite (low, high) for each variable, or SciPy's `Bounds`.
        budget: The most evaluations. The default is 2,000 for each variable.
        x0: A first guess. It is evaluated first.
        target: Stop at a value this low.
        patience: Stop after this many evaluations without a lower value.
        callback: Gets the `OptimizeResult` so far after each round, or only the point if its
            parameter is named `xk`. It stops the search by returning `True` or raising
            `StopIteration`.
        vectorized: `fun` takes an array of shape (variables, points), and returns a value for each.
        workers: How many processes evaluate (-1 for all cores), or a function like `map`.
        integrality: Which variables are integers.
        progress: Show a progress bar.
        method: "memetic", the paper's growing "swarm", or an optimiser with your own settings.
        schedule: When newcomers join. A named method has its own; an optimiser has none.
        full_history: Keep every round in `history`, and not only log-spaced ones.

    Returns:
        `x`, `fun`, `nfev`, `nit`, `success`, `status`, `message`, `reason` and `history`. After
        Ctrl-C it still returns, with the best point so far and `reason == "interrupt"`.
    """
    settings = {"args": args, "x0": x0, "integrality": integrality, "vectorized": vectorized}
    stops: dict[str, Any] = {"budget": budget, "target": target, "patience": patience}
    env = ObjectiveEnv(None, fun=fun, bounds=bounds, **settings, **stops)
    if not isinstance(method, Optimizer):
        method, usual = METHODS[checks.choice("method", method, METHODS)]
        schedule = usual if schedule is None else schedule
    if method.state:
        raise ValueError("method must be untrained. To continue a trained optimiser, use train.")
    if isinstance(seed, np.random.Generator):
        seed = int(seed.integers(2**62))
    callbacks = [] if callback is None else [_relay(callback, env)]

    with ExitStack() as stack:
        if checks.flag("progress", progress):
            callbacks.append(stack.enter_context(_progress_bar(env)))
        env.problem.map = stack.enter_context(_pool(workers, vectorized))
        try:
            result = train(
                env, method, schedule=schedule, seed=seed, callbacks=callbacks,
                full_history=full_history, progress=False,
            )  # fmt: skip
            reason = env.ending or "callback"
        except Interrupted as interruption:
            result, reason = interruption.result, "interrupt"
        except Exception as error:
            if env.best < math.inf:
                error.add_note(f"The best so far was {env.best!r} at {env.best_point.tolist()}.")
            raise

    if not math.isfinite(env.best) and reason != "interrupt":
        reason = "no finite value" if env.best > 0 else "unbounded"
    found = _so_far(env, int(result.history["round"].max(initial=0)))
    found.update(
        success=reason == "target" or (reason in ("budget", "patience") and target is None),
        status=list(_STOPS).index(reason),
        message=_STOPS[reason],
        reason=reason,
        history=result.history,
    )
    return found


def _so_far(env: ObjectiveEnv, rounds: int) -> OptimizeResult:
    return OptimizeResult(x=env.best_point, fun=env.best, nfev=env.evaluations, nit=rounds)


def _relay(callback: Callable[..., Any], env: ObjectiveEnv) -> Callback:
    if not callable(callback):
        raise checks.WrongType(f"callback must be a function, not {callback!r}.")
    try:
        names = list(inspect.signature(callback).parameters)
    except ValueError:  # some built-in functions do not tell
        names = []

    def relay(progress: Progress) -> bool:
        found = _so_far(env, progress.rounds)
        try:
            if names == ["intermediate_result"]:
                return says_stop(callback(intermediate_result=found))
            return says_stop(callback(found.x if names[:1] == ["xk"] else found))
        except StopIteration:
            return True

    return relay


@contextmanager
def _progress_bar(env: ObjectiveEnv) -> Iterator[Callback]:
    from rich import console
    from rich import progress as bars

    columns = bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()
    with bars.Progress("{task.description}", *columns, console=console.Console(stderr=True)) as bar:
        task = bar.add_task("", total=env.budget)
        yield lambda _: bar.update(task, completed=env.evaluations, description=f"{env.best:.6g}")


@contextmanager
def _pool(workers: Any, vectorized: bool) -> Iterator[Map]:
    if not callable(workers) and not checks.integer("workers", workers, -1, MAX_WORKERS):
        raise ValueError("workers must be a number of processes, or -1 for all cores, not 0.")
    if vectorized and workers != 1:
        raise ValueError("Choose vectorized=True or workers, not both.")
    if callable(workers) or workers == 1:
        yield workers if callable(workers) else map
        return
    with Workers(None if workers == -1 else workers) as pool:
        yield pool.ordered  # type: ignore[misc]
