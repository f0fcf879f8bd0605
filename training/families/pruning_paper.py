"""Our results beside Tables 1 and 2 of Adam, Magoulas and Vrahatis."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from isl_envs.pruning.base import CONVERGED
from isl_envs.training.records import Problem
from isl_envs.training.report.blocks import Table

_LEAST_ACCURACY = 0.94
_MAE_MARGIN = 1.15


class Published(NamedTuple):
    nodes_pruned: float
    connections_pruned: int
    test_score: float


_METHODS = ("CooperativeSwarms", "OptimalBrainSurgeon", "OptimalBrainDamage")
_TABLE_2 = {
    "iris 20": ((12, 86, 0.9556), (0.6, 0, 0.34), (0, 0, 0.34)),
    "iris 10": ((6, 45, 0.9778), (2, 41, 0.8667), (6, 40, 0.6889)),
    "servo 8": ((5, 65, 0.0515), (1, 42, 0.0721), (1, 43, 0.0716)),
    "solar1 15": ((9, 114, 0.0905), (0, 1, 0.9094), (0, 1, 0.9094)),
    "wine 15": ((9, 139, 0.9778), (0, 0, 0.34), (0, 0, 0.34)),
    "solar2 8": ((6, 23, 0.0770), (13, 3, 0.0693), (2, 10, 0.2190)),
    "solar2 15": ((10, 39, 0.0765), (8, 28, 0.0693), (24, 11, 0.2190)),
}
_TYPICAL = {
    "iris": "14 (4-2-3)",
    "servo": "39 (12-3-1)",
    "solar1": "65 (12-5-1)",
    "wine": "96 (13-6-3)",
    "solar2": "12 (3-3-1)",
}


def claims(problems: list[Problem]) -> Iterator[Table]:
    """One table of the paper's own method, across the problems that are rows of its Table 2."""
    rows = [
        {"Problem": problem.name.replace("-", "\N{NON-BREAKING HYPHEN}")}
        | _cells(runs, paper)
        | {"Typical (Table 1)": _TYPICAL[problem.env["data"]], "Matches": _verdict(runs, paper)}
        for problem in problems
        for variant, runs, paper in _variants(problem)
        if paper and variant == problem.reference
    ]
    if rows:
        yield Table(
            "Means over the reference's runs, with the paper's Table 2 in brackets. A row matches "
            f"if it prunes as many connections, with an accuracy of at least {_LEAST_ACCURACY:.0%} "
            f"or an MAE within {_MAE_MARGIN - 1:.0%} of the paper's. A run has converged if its "
            f"training error is at most {CONVERGED:.0%} of a constant prediction's; the paper "
            "says that over 80% do.",
            pd.DataFrame(rows),
        )


def methods(problem: Problem) -> Iterator[Table]:
    if rows := [
        {"Variant": name} | _cells(runs, paper) for name, runs, paper in _variants(problem)
    ]:
        yield Table(
            "Means over the runs, with the paper's figures for that method in brackets. Where the "
            "paper has 34% for OBS and OBD, that is chance level.",
            pd.DataFrame(rows),
        )


def _variants(problem: Problem) -> Iterator[tuple[str, pd.DataFrame, Published | None]]:
    """The variants that ran on a row of Table 2, with their metrics and the paper's, if any."""
    for variant, runs in problem.runs.items():
        case, metrics = problem.cases[variant], pd.DataFrame([run.metrics for run in runs])
        row = _TABLE_2.get(f"{case.env.get('data')} {case.env.get('hidden')}")
        if row and "test_score" in metrics:
            published = dict(zip(_METHODS, map(Published._make, row), strict=True))
            altered = case.schedule or case.learner.get("elimination") == "random"
            yield variant, metrics, None if altered else published.get(case.learner["name"])


def _cells(runs: pd.DataFrame, paper: Published | None) -> dict[str, Any]:
    score = "{:.1%}" if "test_accuracy" in runs else "{:.4f}"
    columns = {
        "Nodes pruned": ("nodes_pruned", "{:.1f}", "{:g}"),
        "Connections pruned": ("connections_pruned", "{:.1f}", "{:g}"),
        "Test accuracy or MAE": ("test_score", score, score),
    }
    cells = {
        label: ours.format(runs[key].mean())
        + (f" ({theirs.format(getattr(paper, key))})" if paper else "")
        for label, (key, ours, theirs) in columns.items()
    }
    return cells | {
        "Score's SD": score.format(np.std(runs["test_score"])),
        "Converged": f"{runs['converged'].mean():.0%}",
        "Connections left": f"{runs['connections'].mean():.1f}",
    }


def _verdict(runs: pd.DataFrame, paper: Published) -> str:
    score = runs["test_score"].mean()
    good = (
        score >= _LEAST_ACCURACY
        if "test_accuracy" in runs
        else score <= _MAE_MARGIN * paper.test_score
    )
    small = runs["connections_pruned"].mean() >= paper.connections_pruned
    faults = ["too large"] * (not small) + ["score"] * (not good)
    return f"no: {', '.join(faults)}" if faults else "yes"
