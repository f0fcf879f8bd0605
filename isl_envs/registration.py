"""Environment ids. They register by string, so that importing the package loads no kernel."""

import gymnasium
import pettingzoo

from isl_envs.grid import ENVIRONMENTS as GRIDS
from isl_envs.grid import PETTINGZOO_MODULES
from isl_envs.optimization import ENVIRONMENTS as OPTIMIZATION
from isl_envs.pruning import ENVIRONMENTS as PRUNING


def register_environments() -> None:
    """Add every id to Gymnasium's registry, and the grids to PettingZoo's two."""
    for env_id, module in PETTINGZOO_MODULES.items():
        pettingzoo.register("parallel", env_id, f"{module}:parallel_env")
        pettingzoo.register("aec", env_id, f"{module}:env")
    for env_id, arguments in (GRIDS | OPTIMIZATION | PRUNING).items():
        gymnasium.register(env_id, **arguments)
