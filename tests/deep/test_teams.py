"""IPPO and MAPPO as users meet them."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
import torch
from pettingzoo.utils import BaseParallelWrapper
from torch import nn

from isl_envs import collect_v0, deliver_v0, token_grid_v0
from isl_envs.agents import IPPO, MAPPO, QLearners, Swarm
from isl_envs.agents.deep.perceptron import Batch
from isl_envs.agents.team import tally
from isl_envs.training import AutoGrow, Every, train

SMALL = {"n_envs": 4, "n_steps": 8}


def collect(initial_agents=3, max_agents=6, **more):
    settings = {"size": 8, "tokens": 8, "max_cycles": 16} | more
    return collect_v0.parallel_env(max_agents=max_agents, initial_agents=initial_agents, **settings)


def small_network(shape, outputs):
    return nn.Sequential(
        nn.Flatten(), nn.Linear(np.prod(shape), 16), nn.Tanh(), nn.Linear(16, outputs)
    )


def same_state(one, other):
    return all(np.array_equal(array, other.state[name]) for name, array in one.state.items())


@pytest.mark.parametrize("learner", [IPPO(shared=False), MAPPO()], ids=["IPPO", "MAPPO"])
def test_a_growing_team_learns_to_collect(learner):
    env = collect_v0.parallel_env(max_agents=8, initial_agents=2)
    result = train(env, learner, schedule=AutoGrow(), agent_steps=1_000_000, seed=0)
    assert result.learner.size == 8
    assert result.learner.evaluate(env, 5, greedy=False).mean() > 200  # random play scores 42


class Meddling(BaseParallelWrapper):
    """Changes what agent 1 sees and earns, and holds it still, so that no other notices."""

    def __init__(self, env, change):
        super().__init__(env)
        self.change = change

    def step(self, actions):
        seen, rewards, *rest = super().step(actions | {"agent_1": 4})
        seen["agent_1"] = seen["agent_1"] + self.change
        rewards["agent_1"] += self.change * len(self.agents)
        return seen, rewards, *rest


@pytest.mark.parametrize(
    ("learner", "independent"),
    [(IPPO(shared=False), True), (MAPPO(shared=False), False), (IPPO(), False)],
)
def test_only_separate_networks_under_ippo_are_independent(learner, independent):
    learner.n_envs = 1
    one, other = (train(Meddling(collect(), x), learner, rounds=3, seed=0).learner for x in (0, 9))
    assert np.array_equal(one.weights[::2], other.weights[::2]) == independent
    assert not np.array_equal(one.weights, other.weights)


def test_only_live_agents_train():
    env = collect(2, join_steps=[4], leave_steps=[10])
    result = train(env, IPPO(shared=False, **SMALL), rounds=1, seed=0)
    steps = tally(env, result.learner.play(env))[1]
    assert 2 * 16 < steps < 3 * 16
    assert result.metrics["agent_steps"] == 4 * steps
    assert (result.learner.state["updates"] > 0).tolist() == [True] * 3 + [False] * 3


def test_a_longer_roster_changes_nothing():
    one, other = (train(collect(3, n), MAPPO(**SMALL), rounds=2, seed=0).learner for n in (3, 40))
    assert same_state(one, other)


@pytest.mark.parametrize(
    ("learner", "make_env"),
    [
        (IPPO(shared=False, social="distil", **SMALL), collect),
        (MAPPO(rehearsal=0.5, **SMALL), collect),
        (IPPO(shared=False, network=small_network, **SMALL), lambda: collect(turnover=0.02)),
        (IPPO(shared=False, n_envs=1), lambda: BaseParallelWrapper(collect())),
    ],
)
def test_a_saved_learner_resumes_exactly(learner, make_env, tmp_path):
    def run(learner, steps, **more):
        return train(make_env(), learner, schedule=AutoGrow(replace=1), agent_steps=steps, **more)

    whole = run(learner, 1500, seed=0)
    part = run(learner, 1500, seed=0, callbacks=lambda progress: progress.rounds == 3)
    part.learner.save(tmp_path / "team.npz")
    loaded = type(learner).load(tmp_path / "team.npz", network=learner.network)
    rest = run(loaded, 1500 - part.metrics["agent_steps"])
    assert same_state(rest.learner, whole.learner)
    assert [*part.history["reward"], *rest.history["reward"]] == whole.history["reward"].tolist()


def test_results_ignore_threads_and_leave_global_generators_alone():
    def run(_):
        learner = IPPO(shared=False, network=small_network, **SMALL)
        return train(collect(), learner, rounds=2, seed=1).learner

    def generators():
        numpy = np.random.get_state()[1].tolist()  # noqa: NPY002
        return random.getstate(), numpy, torch.get_rng_state().tolist(), torch.get_num_threads()

    before, alone = generators(), run(0)
    with ThreadPoolExecutor(2) as pool:
        assert all(same_state(alone, each) for each in pool.map(run, range(2)))
    assert generators() == before


def test_torch_trains_the_built_in_network_as_the_kernels_do():
    teams = [MAPPO(shared=False, net_arch=[20, 9], device=d, **SMALL) for d in ("cpu", "cpu:0")]
    ours, theirs = (train(collect(), team, rounds=2, seed=0).learner for team in teams)
    np.testing.assert_allclose(ours.weights, theirs.weights, atol=1e-4)


@pytest.mark.parametrize(
    "env", [collect(), collect(turnover=0.05), token_grid_v0.parallel_env(max_agents=3)]
)
def test_evaluation_in_many_copies_equals_that_step_by_step(env):
    learner = train(env, IPPO(shared=False, social="copy", **SMALL), rounds=1, seed=0).learner
    before, fast = learner.copy(), learner.evaluate(env, 3, greedy=False, seed=5)
    slow = learner.evaluate(BaseParallelWrapper(env), 3, greedy=False, seed=5)
    assert fast.tolist() == slow.tolist()
    assert fast[0] == tally(env, learner.play(env, greedy=False, seed=5))[0]
    assert same_state(before, learner)


def test_a_shared_network_fields_any_team_and_separate_ones_only_their_own():
    shared, own = (
        train(collect(), IPPO(shared=s, **SMALL), rounds=1).learner for s in (True, False)
    )
    assert len(next(shared.play(collect(), num_agents=6)).actions) == 6
    with pytest.raises(ValueError, match="num_agents=3"):
        own.evaluate(collect(), num_agents=6)


def newcomer_and_veterans(social):
    learner = IPPO(shared=False, social=social, **SMALL)
    veterans = train(collect(reward="local"), learner, rounds=3, seed=0).learner
    population = veterans.start(collect(), None)
    population.add_member()
    return veterans.weights[3], veterans.weights[:3], veterans


def test_the_social_rules():
    new, old, _ = newcomer_and_veterans("average")
    np.testing.assert_allclose(new, (old[0] + old[1] + old[2]) / 3, atol=1e-6)
    new, old, _ = newcomer_and_veterans("copy")
    assert (new == old).all(axis=1).sum() == 1
    new, old, learner = newcomer_and_veterans("best")
    assert (new == old[learner.state["returns"][:3].argmax()]).all()
    assert len(set(learner.state["returns"][:3])) > 1
    new, old, learner = newcomer_and_veterans("none")
    assert (new == learner.state["initial_weights"]).all()
    new, old, learner = newcomer_and_veterans("equation2")
    reach = abs(old - learner.state["initial_weights"]).max(axis=0) + np.ptp(old, axis=0)
    assert 0 < (abs(new - learner.state["initial_weights"]) / (reach + 1e-6)).max() <= 1
    new, old, _ = newcomer_and_veterans(lambda new, members, returns, random: 2 * members[1])
    assert (new == 2 * old[1]).all()


def test_a_distilled_newcomer_is_nearer_to_the_veterans_mean_than_any_of_them():
    learner = newcomer_and_veterans("distil")[2]
    seen = learner.state["observations"][0]
    batch = Batch(seen, np.tile(np.arange(len(seen)), 4), np.arange(5) * len(seen))
    outputs = learner.networks.forward(batch).reshape(4, -1)
    *veterans, newcomer = ((outputs - outputs[:3].mean(axis=0)) ** 2).mean(axis=1)
    assert newcomer < 0.5 * min(veterans)


def test_one_whom_the_environment_brings_in_learns_from_the_members():
    joins = []

    def rule(new, members, returns, random):
        joins.append(len(members))
        return members[0]

    train(
        collect(2, join_steps=[4, 9]),
        IPPO(shared=False, social=rule, n_envs=1, n_steps=8),
        rounds=3,
    )
    assert joins == [2] * 6


def test_auto_grow_gives_each_doubling_an_equal_share():
    schedule = AutoGrow(start=0.2, full=0.8)
    sizes = train(collect(2, 16), IPPO(n_envs=1, n_steps=8), schedule=schedule, rounds=10).history[
        "population"
    ]
    assert sizes[::2].tolist() == [2, 2, 4, 8, 16]


def test_auto_grow_replaces_the_oldest_and_ends_full_on_any_budget():
    joins = itertools.count(1)

    def rule(new, members, returns, random):
        return new + next(joins)

    learner = IPPO(shared=False, social=rule, learning_rate=0, **SMALL)
    team = train(collect(4, 4), learner, schedule=AutoGrow(replace=0.5), rounds=3).learner
    np.testing.assert_allclose(
        team.weights[:, 0] - team.state["initial_weights"][0], [5, 6, 3, 4], atol=1e-5
    )
    assert train(collect(), IPPO(**SMALL), schedule=AutoGrow(), agent_steps=1).learner.size == 6


@pytest.mark.parametrize(
    ("social", "replace", "replaced"),
    [
        ("average", None, 12),
        ("copy", None, 0),
        ("equation2", None, 0),
        ("copy", 1, 12),
        ("none", 1, 0),
    ],
)
def test_by_default_only_newcomers_who_average_replace_members(social, replace, replaced):
    learner, schedule = IPPO(shared=False, social=social, **SMALL), AutoGrow(0, 0, replace)
    team = train(collect(), learner, schedule=schedule, rounds=2).learner
    assert (team.size, team.state["replaced"]) == (6, replaced)


@pytest.mark.parametrize(
    ("social", "replace", "acts"),
    [("average", None, True), ("copy", 0.5, True), ("copy", None, False), ("average", 0, False)],
)
def test_auto_grow_warns_a_full_team_unless_it_replaces_members(social, replace, acts, recwarn):
    learner = IPPO(shared=False, social=social, **SMALL)
    team = train(collect(4, 4), learner, schedule=AutoGrow(replace=replace), rounds=1).learner
    assert bool(team.state["replaced"]) == acts
    assert any("starts full" in str(warning.message) for warning in recwarn) != acts


def test_defaults_follow_the_team_as_it_grows_and_given_settings_do_not():
    env, learner = collect(2, 4), IPPO(shared=False, **SMALL)
    small, middle, large, larger = (learner.tuned_for(env, n) for n in (2, 8, 64, 512))
    assert small.ent_coef > large.ent_coef == larger.ent_coef
    assert middle.ent_coef == pytest.approx(small.ent_coef**0.6 * large.ent_coef**0.4, rel=1e-3)
    assert IPPO(ent_coef=0).tuned_for(env, 2).ent_coef == 0

    def weights(team, rounds):
        return train(env, team, schedule=Every(1), rounds=rounds, seed=0).learner.weights

    assert np.array_equal(weights(learner, 1), weights(small, 1))
    assert not np.array_equal(weights(learner, 2), weights(small, 2))


def test_auto_grow_serves_other_learners_and_needs_a_budget():
    env = token_grid_v0.parallel_env(max_agents=12, initial_agents=3)
    sizes = train(env, QLearners(), schedule=AutoGrow(full=0.5), rounds=20).history["population"]
    assert sizes[[0, 5, 10]].tolist() == [3, 6, 12]
    with pytest.raises(ValueError, match="needs a budget"):
        train(gym.make("isl/Ackley-v0"), Swarm(), schedule=AutoGrow())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning_rate": -1}, "learning_rate"),
        ({"gamma": 1.5}, "gamma"),
        ({"n_steps": None}, "n_steps"),
        ({"n_steps": 10**9}, "n_steps"),
        ({"shared": "no"}, "shared"),
        ({"social": "distill"}, "Did you mean 'distil'"),
        ({"net_arch": {"pi": [64]}}, "net_arch"),
        ({"net_arch": [60_000, 60_000]}, "net_arch"),
        ({"network": nn.Linear(78, 6)}, "must be a function"),
        ({"network": lambda shape, outputs: nn.Linear(78, 5)}, "6 numbers"),
        ({"device": "abacus"}, "abacus"),
        ({"shared": False, "social": "equation2"}, "three models"),
        ({"shared": False, "social": lambda *_: 0.0}, "finite weights"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        train(collect(2), IPPO(**SMALL | settings), schedule=Every(1), rounds=2)


def test_a_learner_that_does_not_fit_is_refused(tmp_path):
    learner = train(collect(), IPPO(**SMALL), rounds=1).learner
    learner.evaluate(deliver_v0.parallel_env(max_agents=2, max_cycles=2), 1)
    learner.save(tmp_path / "team.npz")
    with pytest.raises(ValueError, match="78 inputs"):
        learner.evaluate(token_grid_v0.parallel_env())
    for change in {"shared": False}, {"net_arch": [64]}, {"net_arch": [32, 64]}:
        with pytest.raises(ValueError, match="The learner has shared networks"):
            train(collect(), IPPO.load(tmp_path / "team.npz", **change), rounds=1)
    learner.state["weights"][0, 0] = np.nan
    with pytest.raises(ValueError, match="damaged"):
        learner.evaluate(collect())
