"""One call of `minimize`, from its checked arguments to its result."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

from scipy.optimize import OptimizeResult

from isl_envs import checks
from isl_envs.agents.optimizers.results import TOLERANCE
from isl_envs.agents.optimizers.runs import FunctionRun
from isl_envs.optimization.box import ENDLESS
from isl_envs.optimization.env import ObjectiveEnv
from isl_envs.training.loop import Interrupted, Training
from isl_envs.training.optimize.checkpoint import Checkpoint

_STOPS = {  # in the order of `status`
    "target": "The target value was reached.",
    "budget": "The budget of evaluations was spent.",
    "patience": "The best value did not improve within the patience.",
    "callback": "The callback asked to stop.",
    "interrupt": "The search was interrupted.",
    "no finite value": "The objective returned no finite value.",
    "unbounded": "The objective reached minus infinity, or an infinite bound.",
    "time": "The time ran out.",
    "infeasible": "No point was found that meets the constraints.",
    "exhausted": "Every point within the bounds was evaluated.",
}


def solve(
    training: Training[Any],
    env: ObjectiveEnv,
    watchers: Sequence[Callable[[OptimizeResult], object]],
    checkpoint: Checkpoint | None,
) -> OptimizeResult:
    """Run until the search ends, or a watcher answers true after a round."""
    run = training.population
    if isinstance(run, FunctionRun):
        if checkpoint:
            checkpoint.save(training)  # a path that cannot be written fails before anything is paid
            run.after_evaluations = lambda: checkpoint.save(training)
        else:
            run.search.stop_logging()

    def watch(_: object) -> bool:
        found = _so_far(training, env) if watchers else None
        return any([watcher(found) for watcher in watchers])  # noqa: C419 (call them all)

    try:
        training.run(watch, 1 if watchers else checks.MAX_INTEGER)
    except KeyboardInterrupt:
        raise Interrupted(_result(training, env, "interrupt")) from None
    except Exception as error:
        found = _so_far(training, env)
        if found.fun < math.inf:
            error.add_note(f"The best so far was {found.fun!r} at {found.x.tolist()}.")
            with contextlib.suppress(AttributeError):
                vars(error).setdefault("result", found)
        raise
    finally:
        if checkpoint:
            checkpoint.save(training, force=True)
    ending = run.ending if isinstance(run, FunctionRun) else env.ending
    return _result(training, env, ending or "callback")


def _so_far(training: Training[Any], env: ObjectiveEnv) -> OptimizeResult:
    run, rounds = training.population, training.progress.rounds
    if not (isinstance(run, FunctionRun) and (best := run.search.best)):
        return OptimizeResult(
            x=env.best_point, fun=env.best, maxcv=0.0, nfev=env.evaluations, nit=rounds
        )
    value = best.results.item(0)
    return OptimizeResult(
        x=env.problem.box.to_point(best.action),
        fun=value if value < math.inf else math.inf,
        maxcv=best.violation,
        nfev=run.search.count,
        nit=rounds,
    )


def _result(training: Training[Any], env: ObjectiveEnv, reason: str) -> OptimizeResult:
    found = _so_far(training, env)
    if reason != "interrupt" and found.maxcv > TOLERANCE:
        reason = "infeasible"
    elif reason != "interrupt" and not math.isfinite(found.fun):
        reason = "no finite value" if found.fun > 0 else "unbounded"
    elif reason != "interrupt" and (abs(found.x) == ENDLESS).any():
        reason = "unbounded"
    ran_its_course = reason in ("budget", "patience", "time", "exhausted")
    found.update(
        success=reason == "target" or (ran_its_course and env.problem.rules.target == -math.inf),
        status=list(_STOPS).index(reason),
        message=_STOPS[reason],
        reason=reason,
        history={name: column.copy() for name, column in training.progress.history.items()},
    )
    return found
