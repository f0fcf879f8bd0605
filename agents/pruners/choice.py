"""Choosing one network from a front."""

from typing import NamedTuple

import numpy as np

from isl_envs.agents.pruners.pruner import Pruner
from isl_envs.agents.pruners.validation import Fold
from isl_envs.arrays import Floats, Ints
from isl_envs.pruning.network.training_set import TrainingSet

_CLEARLY_LESS = 0.85


class Choice(NamedTuple):
    networks: list[Floats]
    chosen: int
    validation: Floats | None = None


def by_risk(pruner: Pruner, data: TrainingSet, size_weight: float) -> Choice:
    networks = pruner.networks(data, refit=False)
    allowed = [weights for weights in networks if pruner.size(weights) <= pruner.cap]
    return Choice(networks, int(np.argmin([data.risk(w, size_weight) for w in allowed])))


def by_validation(
    pruners: list[Pruner], folds: list[Fold], data: TrainingSet, tolerance: float
) -> Choice:
    """There is a pruner for each fold, and the last one's front is the one to choose from."""
    main = pruners[-1]
    sizes = np.array([entry.connections for entry in main.front.entries])

    def validate(refit: bool) -> Floats:
        pairs = zip(pruners, folds, strict=False)
        losses = [_held_out_losses(pruner, fold, sizes, refit) for pruner, fold in pairs]
        return np.asarray(np.mean(losses, axis=0) / data.constant_loss)

    def pick(errors: Floats) -> int:
        return best_value(sizes, errors, main.cap, tolerance)

    validation, refit = validate(refit=False), False
    if main.refit_decay is not None:
        refitted = validate(refit=True)
        if refitted[pick(refitted)] < _CLEARLY_LESS * validation[pick(validation)]:
            validation, refit = refitted, True
    networks = main.networks(data, refit)
    # A fold may have found a good network that the search on all rows has missed.
    expected = np.maximum(validation, [data.error(weights) for weights in networks])
    return Choice(networks, pick(expected), validation)


def best_value(sizes: Ints, errors: Floats, cap: int, tolerance: float) -> int:
    """Each doubling of size must pay for itself. Past the cap, take the largest size allowed.

    The price follows the root of the error, as the noise of a validation does.
    """
    prices = tolerance * np.sqrt(errors.min()) * np.log2(1 + sizes)
    return int(min(np.argmin(errors + prices), np.searchsorted(sizes, cap, "right") - 1))


def _held_out_losses(pruner: Pruner, fold: Fold, sizes: Ints, refit: bool) -> Floats:
    """For each size, that of the fold's largest network that is no larger."""
    networks = pruner.networks(fold.train, refit)
    at = np.searchsorted([pruner.size(weights) for weights in networks], sizes, "right") - 1
    return np.array([fold.held_out.loss(weights) for weights in networks])[at]
