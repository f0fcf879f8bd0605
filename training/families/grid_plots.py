"""The maps of a study on the token grid."""

import textwrap

import numpy as np
from matplotlib.colors import PowerNorm

from isl_envs.training.records import Problem
from isl_envs.training.report import plots
from isl_envs.training.report.blocks import Plot

_MOST_MAPS = 17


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
