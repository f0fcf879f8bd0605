"""Scoring candidates, a whole swarm at a time, and remembering the one of lowest risk."""

from typing import NamedTuple

import numpy as np

from isl_envs.arrays import Bools, Floats
from isl_envs.jit import kernel
from isl_envs.pruning.network.forward import Rows, Workspace, load_edges, mean_loss
from isl_envs.pruning.network.layout import Layout
from isl_envs.pruning.network.training_set import risk

RISK, ERROR, CONNECTIONS, EVALUATIONS = range(4)


class Scorer(NamedTuple):
    """All of `isl/Pruning-v0` that a kernel needs."""

    layout: Layout
    rows: Rows
    work: Workspace
    constant_loss: float
    size_weight: float
    weight_range: float
    budget: int
    best_weights: Floats
    totals: Floats
    """The best candidate's risk, error and connections, and the evaluations so far."""


@kernel(allocates=False, forceinline=True)
def zero_norm(bits: Bools) -> int:
    ones = np.int32(0)
    for j in range(len(bits)):
        ones = np.int32(ones + bits[j])
    return int(ones)


@kernel(allocates=False)
def score_candidates(scorer: Scorer, positions: Floats, masks: Bools, scores: Floats) -> None:
    """Fill in each candidate's risk, error and connections, while the budget lasts.

    Each error that comes in is a ceiling: a candidate above it may score infinity, to save time.
    """
    layout, totals = scorer.layout, scorer.totals
    for i in range(len(positions)):
        if totals[EVALUATIONS] >= scorer.budget:
            return
        totals[EVALUATIONS] += 1
        position, mask, score = positions[i], masks[i], scores[i]
        load_edges(layout, position, scorer.weight_range, mask, scorer.work)
        score[CONNECTIONS] = zero_norm(mask)
        ceiling = score[ERROR] * scorer.constant_loss * 1.000001
        score[ERROR] = mean_loss(layout, scorer.work, scorer.rows, ceiling) / scorer.constant_loss
        score[RISK] = risk(score[ERROR], score[CONNECTIONS] / len(mask), scorer.size_weight)
        if score[RISK] < totals[RISK]:
            for j in range(len(score)):
                totals[j] = score[j]
            for j in range(len(position)):
                kept = j >= len(mask) or mask[j]
                scorer.best_weights[j] = scorer.weight_range * position[j] if kept else 0.0
