"""Deliver under PettingZoo's customary names, and its forms for Gymnasium."""

from isl_envs.grid.aec import GridAECEnv
from isl_envs.grid.central import GridEnv, GridVectorEnv
from isl_envs.grid.parallel import GridParallelEnv
from isl_envs.grid.slots import GridSlots
from isl_envs.grid.tasks.deliver import DeliverWorld

__all__ = ["env", "fixed_slots_env", "parallel_env", "raw_env"]


class Deliver(GridParallelEnv, world=DeliverWorld): ...


class DeliverAEC(GridAECEnv, parallel=Deliver): ...


class DeliverSlots(GridSlots, parallel=Deliver): ...


class DeliverEnv(GridEnv, world=DeliverWorld): ...


class DeliverVectorEnv(GridVectorEnv, world=DeliverWorld): ...


parallel_env = Deliver
env = raw_env = DeliverAEC
fixed_slots_env = DeliverSlots
