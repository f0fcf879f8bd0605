"""What studies need to know about each family of problems."""

import pkgutil
from typing import TYPE_CHECKING

import gymnasium
from gymnasium.envs.registration import load_env_creator

from isl_envs import checks

if TYPE_CHECKING:
    from isl_envs.training.families.base import Family


def family_of(env_id: str) -> "Family":
    ours = [spec.id for spec in gymnasium.registry.values() if spec.namespace == "isl"]
    spec = gymnasium.spec(checks.choice("env.id", env_id, ours))
    metadata = getattr(load_env_creator(str(spec.entry_point)), "metadata", {})
    family: Family = pkgutil.resolve_name(metadata["family"])()
    return family
