"""Incremental social learning. Importing this package registers its environments."""

from pathlib import Path

import lazy_loader

from isl_envs.registration import register_environments

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# Where Git cannot make links, those to `agents` and `training` are plain files in a checkout.
if Path(__file__).with_name("agents").is_file():
    __path__.append(str(Path(__file__).parents[1]))

register_environments()
