"""Teams on a grid: the token grid, and the three tasks in `tasks`."""

from typing import Any

_MODULES = {
    "TokenGrid": "isl_envs.token_grid_v0",
    "Collect": "isl_envs.collect_v0",
    "Deliver": "isl_envs.deliver_v0",
    "Lift": "isl_envs.lift_v0",
}

ENVIRONMENTS: dict[str, dict[str, Any]] = {
    f"isl/{name}-v0": {
        "entry_point": f"{module}:{name}Env",
        "vector_entry_point": f"{module}:{name}VectorEnv",
    }
    for name, module in _MODULES.items()
}
"""The arguments of `gymnasium.register` for each id."""

PETTINGZOO_MODULES = {f"isl/{name}-v0": module for name, module in _MODULES.items()}
"""For each id, the module that holds PettingZoo's `parallel_env` and `env`."""
