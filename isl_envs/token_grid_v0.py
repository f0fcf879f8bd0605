"""The token grid under PettingZoo's customary names, and its forms for Gymnasium."""

from isl_envs.grid.aec import GridAECEnv
from isl_envs.grid.central import GridEnv, GridVectorEnv
from isl_envs.grid.parallel import TokenGrid
from isl_envs.grid.slots import GridSlots
from isl_envs.grid.tokens import TokenWorld

__all__ = ["env", "fixed_slots_env", "parallel_env", "raw_env"]


class TokenGridAEC(GridAECEnv, parallel=TokenGrid): ...


class TokenGridSlots(GridSlots, parallel=TokenGrid): ...


class TokenGridEnv(GridEnv, world=TokenWorld): ...


class TokenGridVectorEnv(GridVectorEnv, world=TokenWorld): ...


parallel_env = TokenGrid
env = raw_env = TokenGridAEC
fixed_slots_env = TokenGridSlots
