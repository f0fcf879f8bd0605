"""Folds of the training rows, and the strength of a penalty that does best on them."""

from typing import NamedTuple

import numpy as np

from isl_envs.arrays import Floats
from isl_envs.pruning.network.descent import Penalty
from isl_envs.pruning.network.layout import random_weights
from isl_envs.pruning.network.training_set import TrainingSet
from isl_envs.pruning.split import stratified_places

DENSE_STEPS = 200
SEARCH_ROWS = 8192
"""A structure is searched on at most this many rows. Its weights are then trained on all."""
_FOLDS = 4
_ENOUGH_HELD_OUT = 1000
_OVERFITTING = 1.1
_STRENGTHS = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01)


class Fold(NamedTuple):
    train: TrainingSet
    held_out: TrainingSet


class Tuned(NamedTuple):
    """A penalty's strength, which is that of a prior: it is divided by the number of rows."""

    strength: float
    loss: float
    """That of the dense network, on held-out rows."""


def make_folds(data: TrainingSet, generator: np.random.Generator) -> list[Fold]:
    """Stratified quarters: all four of a small table, and fewer where those hold enough rows."""
    if len(data) < _FOLDS or (data.groups is not None and not np.ptp(data.groups)):
        return [Fold(data, data)]
    strata = data.targets.argmax(axis=0) if data.classifies else data.targets[0]
    places = stratified_places(strata, data.groups, generator)
    order = np.argsort(places, kind="stable")
    count = min(_FOLDS, -(-_FOLDS * _ENOUGH_HELD_OUT // len(data)), places.max() + 1)
    quarters = [order[places[order] % _FOLDS == k] for k in range(count)]
    return [Fold(data.subset(np.setdiff1d(order, rows)), data.subset(rows)) for rows in quarters]


def sample(data: TrainingSet, generator: np.random.Generator) -> TrainingSet:
    if len(data) <= SEARCH_ROWS:
        return data
    return data.subset(np.sort(generator.choice(len(data), SEARCH_ROWS, replace=False)))


def penalty_of(kind: str, strength: float, data: TrainingSet) -> Penalty:
    return Penalty(**{kind: strength / len(data)})


def train_dense(
    data: TrainingSet, kind: str, strength: float, generator: np.random.Generator, starts: int = 3
) -> Floats:
    """The best of a few starts, as one may settle on the noise and miss the signal."""
    networks = [random_weights(data.layout, generator) for _ in range(starts)]
    penalty = penalty_of(kind, strength, data)
    return networks[np.argmin([data.train(weights, penalty, DENSE_STEPS) for weights in networks])]


def tune(folds: list[Fold], kind: str, generator: np.random.Generator) -> Tuned:
    """The strength of penalty `"l1"` or `"l2"` with which the dense network does best."""
    folds = [Fold(*(sample(part, generator) for part in fold)) for fold in folds]
    tried: list[Tuned] = []
    for strength in _STRENGTHS:
        losses = [b.loss(train_dense(a, kind, strength, generator, starts=1)) for a, b in folds]
        tried.append(Tuned(strength, float(np.mean(losses))))
        if len(tried) > 2 and tried[-3].loss * _OVERFITTING < min(tried[-2].loss, tried[-1].loss):
            break
    return min(tried, key=lambda tuned: tuned.loss)
