"""Lift under PettingZoo's customary names, and its forms for Gymnasium."""

from isl_envs.grid.aec import GridAECEnv
from isl_envs.grid.central import GridEnv, GridVectorEnv
from isl_envs.grid.parallel import GridParallelEnv
from isl_envs.grid.slots import GridSlots
from isl_envs.grid.tasks.lift import LiftWorld

__all__ = ["env", "fixed_slots_env", "parallel_env", "raw_env"]


class Lift(GridParallelEnv, world=LiftWorld): ...


class LiftAEC(GridAECEnv, parallel=Lift): ...


class LiftSlots(GridSlots, parallel=Lift): ...


class LiftEnv(GridEnv, world=LiftWorld): ...


class LiftVectorEnv(GridVectorEnv, world=LiftWorld): ...


parallel_env = Lift
env = raw_env = LiftAEC
fixed_slots_env = LiftSlots
