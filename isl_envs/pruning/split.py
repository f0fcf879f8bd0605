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
from isl_envs.tables.encoding import centre_and_scale, choose_inputs, encode


class Split:
    def __init__(
        self,
        dataset: Dataset,
        hidden: tuple[int, ...],
        loss: str | None,
        test_size: float,
        generator: np.random.Generator,
    ) -> None:
        loss = checks.choice("loss", loss, [None, *LOSSES]) or dataset.loss
        if LOSSES.index(loss) == CROSS_ENTROPY and not dataset.classifies:
            raise ValueError("loss must be 'mse' or 'mae' for regression, not 'cross_entropy'.")
        test = _draw_test_rows(dataset, test_size, generator)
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
        centre, scale = centre_and_scale(target) if classes is None else (0.0, 1.0)
        targets = (target[None] - centre) / scale if classes is None else classes[:, None] == target
        self.task = TrainingSet(
            layout, encode(inputs, columns, len(train)), targets, LOSSES.index(loss)
        )
        blank = np.zeros(len(layout.sources))
        self._blank = Network(
            layout, blank, tuple(inputs), dataset.target_name, classes, centre, scale
        )

    def network(self, weights: Floats) -> Network:
        """A predictor that takes raw columns, with these weights."""
        return replace(self._blank, weights=weights.copy())


def stratified_order(strata: Array, generator: np.random.Generator) -> Ints:
    """The rows in a random order within each stratum. Even steps through it are stratified."""
    shuffled = generator.permutation(len(strata))
    return shuffled[np.argsort(strata[shuffled], kind="stable")]


def _draw_test_rows(dataset: Dataset, share: float, generator: np.random.Generator) -> Ints:
    rows = len(dataset.target)
    if dataset.test_rows is not None and share:
        return dataset.test_rows
    count = int(np.ceil(round(share * rows, 6)))
    if count and rows - count < 2:
        raise ValueError(f"data has too few rows, {rows}, for test_size={share}.")
    order = stratified_order(dataset.target if dataset.classifies else np.zeros(rows), generator)
    return np.sort(
        order[((np.arange(count) + generator.random()) * rows / max(count, 1)).astype(int)]
    )
