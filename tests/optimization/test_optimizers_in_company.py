"""Optimisers under wrappers, in threads, and resumed on a problem that has changed."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.utils.env_checker import data_equivalence

from isl_envs import minimize
from isl_envs.agents import optimizers
from isl_envs.agents.optimizers import CMAES, DifferentialEvolution, DualAnnealing, Memetic, Swarm
from isl_envs.optimization import BENCHMARKS
from isl_envs.optimization.functions import FUNCTIONS
from isl_envs.scoring import SelfScoring
from isl_envs.training import train
from isl_envs.training.optimize.policies import FixedSchedule

BOUNDS = [(-5, 5), (0, 3)]


def wrapper(name, *args, **settings):
    """Some wrappers came after the oldest Gymnasium that we support."""
    make = getattr(wrappers, name, None)
    return pytest.param(
        lambda env: make(env, *args, **settings),
        id=name,
        marks=pytest.mark.skipif(make is None, reason="not in this Gymnasium"),
    )


HARMLESS = [
    wrapper("ClipAction"), wrapper("RescaleAction", np.float32(-1), np.float32(1)),
    wrapper("ClipReward", 0, 0.1), wrapper("NormalizeReward"),
    wrapper("TransformReward", np.negative), wrapper("NormalizeObservation"),
    wrapper("FlattenObservation"), wrapper("DtypeObservation", np.float64),
    wrapper("RescaleObservation", np.float32(3), np.float32(9)), wrapper("DelayObservation", 3),
    wrapper("FrameStackObservation", 2),
    wrapper("TransformObservation", np.negative, None), wrapper("DiscretizeObservation", 2),
    wrapper("RecordEpisodeStatistics"), wrapper("Autoreset"), wrapper("TimeLimit", 10**6),
]  # fmt: skip
HARMFUL = [
    wrapper("RescaleAction", np.float32(-5), np.float32(5)),
    wrapper("RescaleAction", np.float32(0), np.float32(1)),
    wrapper("TransformAction", np.negative, None), wrapper("StickyAction", 0.7),
    wrapper("MaxAndSkipObservation", 2), wrapper("RepeatAction", 2),
    wrapper("DiscretizeAction", 3), wrapper("DiscretizeAction", 3, multidiscrete=True),
]  # fmt: skip


def bowl(x, centre=1.0, floor=0.0):
    return float(np.sum((x - centre) ** 2)) + floor


def objective(fun=bowl, **settings):
    return gym.make("isl/Objective-v0", **{"fun": fun, "bounds": BOUNDS, "budget": 30} | settings)


def learners():
    for name in optimizers.__all__:
        yield getattr(optimizers, name)(), objective
    yield FixedSchedule(), partial(gym.make, "isl/SwarmControl-v0", dim=2, budget=60)


@pytest.mark.parametrize("wrap", HARMLESS)
def test_wrappers_that_leave_actions_alone_change_nothing(wrap):
    for learner, make in learners():
        plain, wrapped = (train(env, learner, seed=0) for env in (make(), wrap(make())))
        assert wrapped.metrics == plain.metrics
        if make is objective:
            assert bowl(wrapped.learner.best_point) == wrapped.metrics["best"]


@pytest.mark.parametrize("wrap", HARMFUL)
def test_wrappers_that_change_actions_are_refused(wrap):
    for learner, make in learners():
        with pytest.raises(ValueError, match="actions"):
            train(wrap(make()), learner, seed=0)


def test_another_environment_is_searched_over_its_whole_action_space():
    class Foreign(gym.Env):
        action_space, observation_space = spaces.Box(2, 9, (2,)), spaces.Discrete(1)

        def step(self, action):
            return 0, 0.0, False, False, {"value": bowl(action, 7)}

    swarm = train(Foreign(), Swarm(size=10), rounds=100, seed=0).learner
    np.testing.assert_allclose(swarm.best_point, 7, atol=1e-2)


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("learner", [Swarm(size=5), Memetic(), CMAES()])
def test_a_resumed_optimiser_notices_another_function_but_not_noise(learner, noise):
    generator = np.random.default_rng(0)

    def make(*args):
        return objective(lambda x: bowl(x, *args) + noise * generator.normal(), budget=200)

    trained = train(make(1, 0), learner, seed=0).learner
    assert train(make(1, 0), trained).metrics["evaluations"] == 400
    for changed in make(2, 10), make(1, -10), make(1, math.nan):
        with pytest.raises(ValueError, match="another problem"):
            train(changed, trained)


def test_only_an_episode_that_can_be_rebuilt_is_resumable():
    envs = objective(), objective(patience=9), gym.Wrapper(objective())
    assert [Swarm().start(env, None).resumable for env in envs] == [True, False, False]


def test_cmaes_gives_the_same_in_threads_while_the_function_draws_from_the_global_stream():
    def best(seed):
        env = objective(lambda x: bowl(x) + 0 * np.random.rand(), budget=900)  # noqa: NPY002
        return train(env, CMAES(), seed=seed).history["best"].tolist()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(best, range(3))) == list(map(best, range(3)))


def test_scipys_methods_take_a_guess_on_a_bound_and_mostly_nan():
    bounds = np.sort(np.random.default_rng(0).normal(size=(20, 2)))
    for x0 in bounds.T:
        assert minimize(bowl, bounds, x0=x0, budget=40, method=DifferentialEvolution()).nfev == 40
    result = minimize(lambda x: math.nan, BOUNDS, budget=2100, method=DualAnnealing())
    assert (result.reason, result.nfev) == ("no finite value", 2100)


@pytest.mark.parametrize("method", [DifferentialEvolution(), DualAnnealing()])
def test_scipys_methods_pass_on_the_users_error(method):
    with pytest.raises(ValueError, match=r"math domain error|expected a"):
        minimize(lambda x: math.sqrt(-1), BOUNDS, method=method)


@pytest.mark.parametrize("steps", [3, 5])
def test_native_copies_truncate_as_gymnasiums_do(steps):
    envs = [
        gym.make_vec("isl/Ackley-v0", 2, mode, dim=2, budget=5, max_episode_steps=steps)
        for mode in (None, "sync")
    ]
    assert data_equivalence(*(env.reset(seed=0) for env in envs))
    for action in np.random.default_rng(0).uniform(-1, 1, (13, 2, 2)):
        assert data_equivalence(*(env.step(action)[:4] for env in envs), exact=True)


def test_every_benchmark_has_an_id():
    assert [name.lower() for name in BENCHMARKS] == list(FUNCTIONS)


@pytest.mark.parametrize("env_id", ["isl/Ackley-v0", "isl/SwarmControl-v0"])
def test_environments_score_themselves_and_are_practised_on_other_instances(env_id):
    env = gym.make(env_id, instance=0).unwrapped
    bests = []
    for each in env, env, env.practice_copy():
        each.reset(seed=0)
        info = each.step(np.zeros(env.action_space.shape))[4]
        assert isinstance(each, SelfScoring) and each.metrics()["best"] == info["best"]
        bests.append(info["best"])
    assert bests[0] == bests[1] != bests[2]
