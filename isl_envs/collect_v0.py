"""Collect under PettingZoo's customary names, and its forms for Gymnasium."""

from isl_envs.grid.aec import GridAECEnv
from isl_envs.grid.central import GridEnv, GridVectorEnv
from isl_envs.grid.parallel import GridParallelEnv
from isl_envs.grid.slots import GridSlots
from isl_envs.grid.tasks.collect import CollectWorld

__all__ = ["env", "fixed_slots_env", "parallel_env", "raw_env"]


class Collect(GridParallelEnv, world=CollectWorld): ...


class CollectAEC(GridAECEnv, parallel=Collect): ...


class CollectSlots(GridSlots, parallel=Collect): ...


class CollectEnv(GridEnv, world=CollectWorld): ...


class CollectVectorEnv(GridVectorEnv, world=CollectWorld): ...


parallel_env = Collect
env = raw_env = CollectAEC
fixed_slots_env = CollectSlots
