"""More rows for a small table: jittered copies, labelled by well-regularised dense networks.

A search over structures can fit the accidents of a hundred rows. These rows average them out.
"""

import numpy as np
from scipy.special import softmax

from isl_envs.agents.pruners.validation import train_dense
from isl_envs.arrays import Array
from isl_envs.pruning.network.training_set import TrainingSet

_COPIES = 3
_ENOUGH_ROWS = 6144
_JITTER = 0.5  # in standard deviations, for 100 rows
_SWAP = 0.15  # the chance that a yes-or-no input takes another row's value


def with_synthetic_rows(
    data: TrainingSet, teachers: dict[str, float], generator: np.random.Generator
) -> TrainingSet:
    """`teachers` gives the strength of each kind of penalty with which to train one."""
    count = min(_COPIES * len(data), _ENOUGH_ROWS - len(data))
    if count <= 0:
        return data
    rows = np.resize(generator.permutation(len(data)), count)
    inputs = _jitter(data.inputs, rows, generator)
    unlabelled = data.with_rows(inputs, data.targets[:, rows], data.row_weights[rows])
    networks = [train_dense(data, kind, strength, generator) for kind, strength in teachers.items()]
    outputs = np.mean([unlabelled.outputs(weights) for weights in networks], axis=0)
    targets = np.hstack([data.targets, softmax(outputs, axis=0) if data.classifies else outputs])
    row_weights = np.append(data.row_weights, data.row_weights[rows])
    return data.with_rows(np.hstack([data.inputs, inputs]), targets, row_weights)


def _jitter(inputs: Array, rows: Array, generator: np.random.Generator) -> Array:
    """Add noise with each column's own shape: the difference of two of its values."""
    # Like a kernel's bandwidth, the noise shrinks as rows lie closer together.
    copies, width = inputs[:, rows], _JITTER * min(100 / inputs.shape[1], 1) ** (1 / 3)
    one, another = (generator.permuted(copies, axis=1) for _ in range(2))
    for donors in (one, another):  # in half the rows, the noise keeps the columns' correlations
        donors[:, ::2] = generator.permutation(copies, axis=1)[:, ::2]
    extreme = (inputs == inputs.min(axis=1)[:, None]) | (inputs == inputs.max(axis=1)[:, None])
    swapped = np.where(generator.random(copies.shape) < _SWAP, one, copies)
    return np.where(
        extreme.all(axis=1)[:, None], swapped, copies + width * (one - another) / 2**0.5
    )
