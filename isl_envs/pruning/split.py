"""Training rows for the learner, and test rows that only the final score sees."""

from dataclasses import replace

import numpy as np

from isl_envs import checks
from isl_envs.arrays import Array, Floats, Ints
from isl_envs.pruning.network import Network
from isl_envs.pruning.network.forward import CROSS_ENTROPY, LOSSES
from isl_envs.pruning.network.layout import new_layout
from isl_envs.pruning.network.training_set import TrainingSet
from isl_envs.tables.dataset import Dataset
from isl_envs.tables.encoding import centre_and_scale, choose_inputs, encode, wild


class Split:
    def __init__(
        self,
        dataset: Dataset,
        hidden: tuple[int, ...],
        loss: str | None,
        test_size: float,
        generator: np.random.Generator,
    ) -> None:
        self.dataset = dataset
        loss = checks.choice("loss", loss, [None, *LOSSES]) or dataset.loss
        if LOSSES.index(loss) == CROSS_ENTROPY and not dataset.classifies:
            raise ValueError("loss must be 'mse' or 'mae' for regression, not 'cross_entropy'.")
        self.test = test = _draw_test_rows(dataset, test_size, generator)
        train = np.setdiff1d(np.arange(len(dataset.target)), test)
        self.test_columns = {name: cells[test] for name, cells in dataset.columns.items()}
        self.test_target = dataset.target[test]
        columns = (
            {name: cells[train] for name, cells in dataset.columns.items()}
            if len(test)
            else dataset.columns
        )

        inputs, target = choose_inputs(columns), dataset.target[train]
        if not inputs:
            raise ValueError("No column varies from row to row with values that come again.")
        classes = np.unique(dataset.target) if dataset.classifies else None
        outputs = 1 if classes is None else len(classes)
        checks.fits_in_memory("So many rows and columns", 16 * len(train) * (len(inputs) + outputs))
        layout = new_layout([len(inputs), *hidden, outputs])
        if classes is None and loss == "mae":  # medians do not care how far out a wild value lies
            usual = target[~wild(target)]
            target = target.clip(usual.min(), usual.max())
        centre, scale = centre_and_scale(target) if classes is None else (0.0, 1.0)
        targets = (target[None] - centre) / scale if classes is None else classes[:, None] == target
        weights = None if dataset.weights is None else dataset.weights[train]
        encoded = encode(inputs, columns, len(train))
        self.task = TrainingSet(layout, encoded, targets, LOSSES.index(loss), weights)
        self.task.groups = None if dataset.groups is None else dataset.groups[train]
        blank = np.zeros(len(layout.sources))
        self._blank = Network(layout, blank, tuple(inputs), dataset.schema, classes, centre, scale)

    def predict(self, network: Network) -> Array:
        return network.decide(network.outputs(self.test_columns, len(self.test)))

    def network(self, weights: Floats) -> Network:
        """A predictor that takes raw columns, with these weights."""
        return replace(self._blank, weights=weights.copy())


def stratified_places(strata: Array, groups: Ints | None, generator: np.random.Generator) -> Ints:
    """Each row's place in an order that is random within each stratum. A group shares one place.

    Even steps through the places give a stratified sample.
    """
    groups = np.arange(len(strata)) if groups is None else groups
    _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
    shuffled = generator.permutation(len(firsts))
    return np.argsort(shuffled[np.argsort(strata[firsts][shuffled], kind="stable")])[members]


def _draw_test_rows(dataset: Dataset, share: float, generator: np.random.Generator) -> Ints:
    if dataset.test_rows is not None and share:
        return dataset.test_rows
    strata = dataset.target if dataset.classifies else np.zeros(len(dataset.target))
    places = stratified_places(strata, dataset.groups, generator)
    total = places.max() + 1
    count = int(np.ceil(round(share * total, 6)))
    if count and total - count < 2:
        unit = "rows" if dataset.groups is None else "groups of rows"
        raise ValueError(f"data has too few {unit}, {total}, for test_size={share}.")
    drawn = ((np.arange(count) + generator.random()) * total / max(count, 1)).astype(int)
    return np.flatnonzero(np.isin(places, drawn))
