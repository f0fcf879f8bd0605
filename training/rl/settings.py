"""What each setting of the Stable-Baselines3 learners means, and which values it takes."""

import inspect
import os
import reprlib
import textwrap
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any, NamedTuple, TypeVar

from isl_envs import checks

C = TypeVar("C", bound=type)

MAX_LAYERS = 16
MAX_WIDTH = 4096
MAX_ENVS = 4096


class Setting(NamedTuple):
    check: Callable[[str, Any], Any]
    """Takes the setting's name and value, and returns plain data."""
    meaning: str


def _layers(name: str, widths: Any) -> list[int]:
    if not isinstance(widths, list | tuple) or len(widths) > MAX_LAYERS:
        raise checks.WrongType(
            f"{name} must be a list of up to {MAX_LAYERS} widths, not {reprlib.repr(widths)}."
        )
    return [checks.integer(f"A width in {name}", width, 1, MAX_WIDTH) for width in widths]


def _folder(name: str, path: Any) -> str:
    if not isinstance(path, str | os.PathLike):
        raise checks.WrongType(f"{name} must be the path of a folder, not {reprlib.repr(path)}.")
    return str(path)


_share = partial(checks.number, low=0, high=1)
_weight = partial(checks.number, low=0, high=1e6)
_count = partial(checks.integer, low=1, high=10**9)

SETTINGS = {
    "activation": Setting(
        partial(checks.choice, allowed=("tanh", "relu")), 'Either "tanh" or "relu".'
    ),
    "agent_ids": Setting(checks.flag, "In a team: whether the policy sees which agent it moves."),
    "batch_size": Setting(partial(_count, low=2), "The most samples in one gradient step."),
    "buffer_size": Setting(_count, "How many transitions are kept for replay."),
    "clip_range": Setting(
        _weight, "How far an update may move an action's probability ratio from 1."
    ),
    "ent_coef": Setting(_weight, "The weight of the entropy bonus."),
    "exploration_final_eps": Setting(_share, "The share of random actions once ε has fallen."),
    "exploration_steps": Setting(
        _count, "The steps of each agent or copy over which ε falls from 1."
    ),
    "gae_lambda": Setting(_share, "The λ of generalised advantage estimation."),
    "gamma": Setting(_share, "The discount."),
    "gradient_steps": Setting(_count, "The gradient steps of each update."),
    "learning_rate": Setting(_share, "Adam's step size."),
    "learning_starts": Setting(
        checks.integer, "How many random transitions come before the first update."
    ),
    "log_std_init": Setting(
        partial(checks.number, low=-20, high=5),
        "The logarithm of the first standard deviation of continuous actions.",
    ),
    "max_grad_norm": Setting(_weight, "The norm to which gradients are clipped."),
    "n_envs": Setting(
        partial(_count, high=MAX_ENVS),
        "How many copies of the environment are played at once. Where learning spends the "
        "budget: how many actions are drawn at once.",
    ),
    "n_epochs": Setting(_count, "The passes over each rollout."),
    "n_steps": Setting(
        partial(_count, low=2), "The steps of each agent or copy between two updates."
    ),
    "net_arch": Setting(_layers, "The widths of the hidden layers."),
    "relative": Setting(
        checks.flag,
        "In minimisation: whether an action is a step from the best point, and not a point.",
    ),
    "reward_scale": Setting(
        partial(checks.number, low=1e-12, high=1e12),
        "Multiplies the rewards that the policy learns from, and not those that are reported.",
    ),
    "target_kl": Setting(
        _weight, "The divergence from the old policy at which an update stops early."
    ),
    "target_update_interval": Setting(_count, "The steps between updates of the target network."),
    "tau": Setting(_share, "How far each of those updates moves the target network."),
    "tensorboard_log": Setting(_folder, "A folder, in which each run makes one of its own."),
    "train_freq": Setting(_count, "The steps of each agent or copy between two updates."),
    "train_steps": Setting(
        checks.integer,
        "In a Gymnasium environment: the steps of training before the episode that is scored.",
    ),
    "vf_coef": Setting(_weight, "The weight of the value loss."),
}


def documented(learner: C) -> C:
    """Explain each of a learner's settings in its docstring, inherited ones included."""
    lines = [
        textwrap.fill(f"{item.name}: {SETTINGS[item.name].meaning}", 88, subsequent_indent="    ")
        for item in fields(learner)
        if item.init
    ]
    learner.__doc__ = (
        f"{inspect.getdoc(learner)}\n\nA setting left at `None` takes the value tuned for the "
        f"environment, or else a general default.\n\nArgs:\n"
    ) + textwrap.indent("\n".join(lines), "    ")
    return learner
