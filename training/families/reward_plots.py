"""The figures of a study whose learners collect rewards."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from isl_envs.training.records import Problem, Run
from isl_envs.training.report import plots
from isl_envs.training.report.blocks import Plot


def team_learning(problem: Problem, final_share: float, smoothing: float) -> Plot:
    problem = _smoothed(problem, smoothing)
    figure, (by_round, by_steps, by_time, growth) = plots.panels(4, columns=2)
    plots.median_curves(by_round, problem, "round", "reward")
    plots.median_curves(by_steps, problem, "agent_steps", "reward")
    times = [
        np.median([run.curves["seconds"][-1] for run in runs]) for runs in problem.runs.values()
    ]
    plots.median_curves(by_time, problem, "seconds", "reward", log_x=max(times) > 10 * min(times))
    plots.median_curves(growth, problem, "round", "population")
    for axes, label in (by_round, "Round"), (by_steps, "Agent-steps"), (by_time, "Wall time (s)"):
        axes.set(xlabel=label, ylabel="Collective reward")
        _from_zero(axes)
    by_steps.xaxis.set_major_formatter(EngFormatter())
    growth.set(xlabel="Round", ylabel="Agents", ylim=(0, None))
    plots.legend(figure)
    caption = (
        "Median collective reward in training. A small population plays fewer agent-steps in a "
        "round, so agent-steps compare at equal experience. In the table, the final reward is the "
        f"mean of the last {final_share:.0%} of rounds, a greedy reward is one episode without "
        "exploration, and a held-out reward is the mean of new episodes after training."
    )
    if smoothing:
        caption += f" Each run's rewards are smoothed over {smoothing:.0%} of its rounds."
    return Plot("learning", caption, figure)


def agents_needed(problem: Problem) -> Plot:
    figure, (levels, stops) = plots.panels(2)
    growing = [variant for variant, case in problem.cases.items() if case.schedule]
    for row, variant in enumerate(growing):
        runs, style = problem.runs[variant], plots.line_style(problem, variant)
        curves = pd.concat([pd.DataFrame(run.curves).groupby("population").last() for run in runs])
        level = curves.groupby("population")["reward"].median()
        levels.plot(level.index, level, marker="o", label=variant, zorder=-row + 99, **style)
        sizes, counts = np.unique([run.metrics["population"] for run in runs], return_counts=True)
        stops.scatter(sizes, [row] * len(sizes), s=300 * counts / len(runs), color=style["color"])
    levels.set(xlabel="Agents", ylabel="Collective reward")
    _from_zero(levels)
    stops.set(xlabel="Agents at the end", yticks=range(len(growing)), yticklabels=growing)
    stops.set(xlim=levels.get_xlim(), ylim=(len(growing) - 0.5, -0.5))
    for axes in levels, stops:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    plots.legend(figure)
    caption = (
        "Left: the median reward in the last round at each size. Right: where growth stopped; a "
        "dot's area is its share of the runs."
    )
    return Plot("agents-needed", caption, figure)


def solo_learning(problem: Problem) -> Plot:
    figure, (by_steps, by_time) = plots.panels(2)
    for axes, x, label in (by_steps, "training_steps", "Steps"), (by_time, "seconds", "Seconds"):
        plots.median_curves(axes, problem, x, "reward")
        axes.set(xlabel=label, ylabel="Return")
        _from_zero(axes)
    by_steps.xaxis.set_major_formatter(EngFormatter())
    plots.legend(figure)
    caption = (
        "Median return in training. The last point is one episode of the trained policy. In the "
        "table, the held-out reward is the mean of new episodes after training."
    )
    return Plot("learning", caption, figure)


def _smoothed(problem: Problem, share: float) -> Problem:
    """A single episode's reward is mostly chance, and so would the median of a few be."""

    def smooth(run: Run) -> Run:
        rewards = pd.Series(run.curves["reward"])
        window = rewards.rolling(max(round(share * len(rewards)), 1), min_periods=1, center=True)
        return replace(run, curves=run.curves | {"reward": window.mean().to_numpy()})

    return replace(problem, runs={k: list(map(smooth, runs)) for k, runs in problem.runs.items()})


def _from_zero(axes: Axes) -> None:
    if axes.dataLim.ymin >= 0:
        axes.set_ylim(bottom=0)
