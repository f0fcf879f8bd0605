"""Whether a trained pruner may go on."""

import numpy as np

from isl_envs.arrays import Array
from isl_envs.pruning.network.training_set import TrainingSet


def resumes(state: dict[str, Array], data: TrainingSet, *settings: float) -> bool:
    """Whether the learner has trained before. If so, data and `settings` must be as they were."""
    trained, fingerprint = "task" in state, np.append(data.fingerprint, settings)
    if not np.array_equal(state.setdefault("task", fingerprint), fingerprint):
        raise ValueError(
            "This learner was trained on other rows, or with another network, loss, risk or way "
            "to choose. Use a new one."
        )
    return trained
