"""Copies of a Gymnasium environment to train on, with the user's wrappers."""

import copy
from types import FunctionType
from typing import Any

from gymnasium import wrappers
from gymnasium.utils import EzPickle
from gymnasium.utils.env_checker import data_equivalence

from isl_envs import rng
from isl_envs.agents.base import bare
from isl_envs.scoring import SelfScoring
from isl_envs.training.rl.episode import Env, Episode, Normalizers, layers
from isl_envs.training.rl.isolation import isolated

_RECORDERS = (wrappers.HumanRendering, wrappers.RecordVideo, wrappers.RenderCollection)
_TRIAL_STEPS = 8


def practice_copies(env: Env, count: int) -> list[Env]:
    """Where `env` cannot be copied truly and one is enough, that one is `env` itself."""
    if isinstance(env.unwrapped, SelfScoring):
        return [_copy(env) for _ in range(count)]
    try:
        _check_copies(env)
        return [_copy(env) for _ in range(count)]
    except _NotCopied as error:
        if count == 1:
            return [env]
        raise ValueError(
            f"{error} Pass n_envs=1 to train on the environment itself."
        ) from error.__cause__


class _NotCopied(ValueError):
    pass


def _copy(env: Env) -> Env:
    """It shows and records nothing: that is for the episodes which are scored."""
    inner = env.unwrapped
    made: dict[int, Any] = {}
    if isinstance(inner, SelfScoring):
        made[id(inner)] = inner.practice_copy()
    try:
        for recorder in reversed(layers(env, _RECORDERS)):
            made[id(recorder)] = copy.deepcopy(recorder.env, made)
        twin: Env = copy.deepcopy(bare(env), made)
    except Exception as error:
        raise _NotCopied(f"The environment cannot be copied for training ({error}).") from error
    if twin.render_mode == "human":
        twin.unwrapped.render_mode = None
    return twin


def _check_copies(env: Env) -> None:
    """Two things can make a deep copy play differently, so where they occur, compare some steps.

    A function still refers to the original, and `EzPickle` forgets all but its arguments.
    """
    if not any(
        isinstance(layer, EzPickle) or FunctionType in map(type, vars(layer).values())
        for layer in layers(env)
    ):
        return
    while isinstance(env, _RECORDERS):
        env = env.env
    twins = _copy(env), _copy(env)
    try:
        first, second = map(_trial, twins)
    except Exception as error:
        _trial(env)  # an error that the original shares is not the copy's
        raise _NotCopied(f"A copy of the environment fails to run ({error}).") from error
    repeatable = data_equivalence(first, second, exact=True)
    if repeatable and not data_equivalence(first, _trial(env), exact=True):
        raise _NotCopied(
            "A copy of the environment plays differently from it: a wrapper's function refers to "
            "the original, or a setting that was changed after its construction is not copied."
        )


def _trial(env: Env) -> tuple[Any, ...]:
    episode = Episode(env, Normalizers(env, {}).lent_to(env, learning=True))
    space = copy.deepcopy(env.action_space)
    space.seed(0)
    with isolated(rng.new_stream(rng.branch(0, "trial"))):
        episode.begin(0)
        seen = [copy.deepcopy(episode.observation)]
        while not episode.over and episode.steps < _TRIAL_STEPS:
            episode.step(space.sample())
            seen.append(copy.deepcopy(episode.observation))
    return *seen, episode.reward
