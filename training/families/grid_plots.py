"""The figures of a study on the token grid."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.ticker import EngFormatter, MaxNLocator

from isl_envs.training.records import Problem
from isl_envs.training.report import plots
from isl_envs.training.report.blocks import Plot

_MOST_MAPS = 17


def learning(problem: Problem) -> Plot:
    figure, (by_round, by_steps, by_time, growth) = plots.panels(4, columns=2)
    plots.median_curves(by_round, problem, "round", "reward")
    plots.median_curves(by_steps, problem, "agent_steps", "reward")
    times = [
        np.median([run.curves["seconds"][-1] for run in runs]) for runs in problem.runs.values()
    ]
    plots.median_curves(by_time, problem, "seconds", "reward", log_x=max(times) > 10 * min(times))
    plots.median_curves(growth, problem, "round", "population")
    for axes, label in (by_round, "Round"), (by_steps, "Agent-steps"), (by_time, "Wall time (s)"):
        axes.set(xlabel=label, ylabel="Collective reward", ylim=(0, None))
    by_steps.xaxis.set_major_formatter(EngFormatter())
    growth.set(xlabel="Round", ylabel="Agents", ylim=(0, None))
    plots.legend(figure)
    caption = (
        "Median collective reward in training. A small population plays fewer agent-steps in a "
        "round, so agent-steps compare at equal experience. In the table, the final reward is the "
        "mean of the last 5% of rounds, and the greedy reward is one episode without exploration."
    )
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
    levels.set(xlabel="Agents", ylabel="Collective reward", ylim=(0, None))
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


def whereabouts(problem: Problem) -> Plot:
    """Maps from all runs where they share a layout, and otherwise from the first."""
    variants = list(problem.runs)[:_MOST_MAPS]
    count = len(variants) + 1
    columns = -(-count // -(-count // 6))
    figure, (first, *others) = plots.panels(count, columns, height=min(9.5 / columns, 2.6))
    tokens = problem.runs[problem.reference][0].arrays["tokens"]
    first.imshow(tokens, cmap="Oranges", vmin=0)
    first.set_title("Tokens", fontsize=8)
    fewest = len(problem.runs[problem.reference])
    for axes, variant in zip(others, variants, strict=True):
        runs = [run.arrays for run in problem.runs[variant]]
        alike = [run["visits"] for run in runs if np.array_equal(run["tokens"], runs[0]["tokens"])]
        visits, fewest = np.sum(alike, axis=0), min(fewest, len(alike))
        axes.imshow(visits, cmap="Blues", norm=PowerNorm(0.5, 0, max(np.quantile(visits, 0.99), 1)))
        axes.set_title(textwrap.fill(variant, 130 // columns), fontsize=8)
    for axes in figure.axes:
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color="#c8c8c8")
    source = "the first run" if fewest == 1 else "each run on this layout"
    caption = (
        f"Where trained agents spend their steps, in one episode of {source}, exploration "
        "included. Darker is more; each map has its own square-root scale."
    )
    return Plot("visits", caption, figure)
