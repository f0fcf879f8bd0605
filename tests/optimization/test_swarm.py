import os
import subprocess
import sys
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest

from isl_envs import rng
from isl_envs.agents.optimizers import Swarm, moves
from isl_envs.agents.optimizers.particles import SIZE
from isl_envs.optimization import BENCHMARKS
from isl_envs.training import Every, OnStagnation, train
from isl_envs.training.optimize.policies import FixedSchedule


def make(name="Rastrigin", **settings):
    return gym.make(f"isl/{name}-v0", **{"dim": 11, "budget": 1003, "instance": 0} | settings)


def assert_same(one, other):
    assert one.keys() == other.keys()
    for name in one:
        np.testing.assert_array_equal(one[name], other[name], err_msg=name)


def test_the_move_is_the_papers_formula_with_our_bound_rule():
    x, v, own, local = np.random.default_rng(0).uniform(-1, 1, (4, 200))
    u1, u2 = np.transpose([rng.uniform_pair(np.uint64(5), j) for j in range(200)])
    velocity = np.clip(0.729 * (v + 2.05 * u1 * (own - x) + 2.05 * u2 * (local - x)), -1, 1)
    aim = x + velocity
    moves.move(x, v, own, local, moves.constriction(0.729, 2.05, 2.05), np.array([5], np.uint64))
    assert (np.abs(aim) > 1).any()
    np.testing.assert_allclose(x, np.clip(aim, -1, 1), atol=1e-14)
    np.testing.assert_allclose(v, np.where(np.abs(aim) > 1, -velocity / 2, velocity), atol=1e-14)


@pytest.mark.parametrize(("model", "pull"), [("best", 0.5), ("none", 0.0)])
def test_a_newcomer_starts_half_way_to_its_model_on_average(model, pull):
    swarm = Swarm(size=3, model=model).begin([(-1, 1)] * 5000, seed=0)
    points = swarm.ask()
    swarm.tell([5, 1, 5])
    assert swarm.add_particle()
    newcomer = swarm.ask()[3]
    assert np.polyfit(points[1], newcomer, 1)[0] == pytest.approx(pull, abs=0.04)
    assert np.polyfit(points[0], newcomer, 1)[0] == pytest.approx(0, abs=0.04)


def test_a_random_model_is_any_particle():
    models = set()
    for seed in range(20):
        swarm = Swarm(size=3, model="random").begin([(-1, 1)] * 500, seed=seed)
        points = swarm.ask()
        swarm.tell([5, 1, 5])
        swarm.add_particle()
        models.add(np.argmax(points @ swarm.ask()[3]))
    assert models == {0, 1, 2}


@pytest.mark.parametrize("topology", ["full", "ring"])
@pytest.mark.parametrize("name", BENCHMARKS)
def test_fused_and_stepwise_are_identical(name, topology):
    swarm = Swarm(size=2, topology=topology, model="random")
    envs = make(name, instance=None), gym.Wrapper(make(name, instance=None))
    fused, stepwise = (train(env, swarm, schedule=OnStagnation(1), seed=0) for env in envs)
    assert fused.fused and not stepwise.fused
    assert_same(fused.history, stepwise.history)
    assert_same(fused.learner.state, stepwise.learner.state)
    assert fused.metrics["population"] > 2
    for env in envs:
        assert (env.unwrapped.evaluations, env.unwrapped.best) == (1003, fused.metrics["best"])
    (env := envs[0].unwrapped).reset(seed=int(fused.learner.state["reset_seed"][0]))
    again = env.step(env.box.to_action(fused.learner.best_point))[4]["value"]
    assert again == pytest.approx(fused.learner.best_value)


def test_they_are_also_identical_when_vectorised():
    """Bounds checks keep loops scalar, so this runs without them."""
    code = """if True:
        import gymnasium as gym, isl_envs
        from isl_envs.optimization import BENCHMARKS
        for name in BENCHMARKS:
            env = gym.make(f"isl/{name}-v0", dim=100, budget=500)
            runs = [isl_envs.training.train(e, isl_envs.agents.Swarm(size=9), seed=0)
                    for e in (env, gym.Wrapper(env))]
            assert runs[0].fused and not runs[1].fused
            for key, array in runs[0].learner.state.items():
                assert (array == runs[1].learner.state[key]).all(), (name, key)
    """
    fast = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA")}
    subprocess.run([sys.executable, "-c", code], env=fast, check=True)


def test_a_noise_wrapper_sees_every_evaluation_and_the_swarm_sees_its_noise():
    seen = []

    class Noisy(gym.Wrapper):
        def step(self, action):
            *outcome, info = self.env.step(action)
            seen.append(info["value"] + self.np_random.normal())
            return *outcome, info | {"value": seen[-1]}

    result = train(Noisy(make()), Swarm(size=1), schedule=OnStagnation(1), seed=0)
    assert len(seen) == result.history["evaluations"][-1] == 1003
    assert result.history["best"][-1] == min(seen)


def test_a_subclass_or_time_limit_is_not_bypassed():
    class Mine(type(make().unwrapped)):
        pass

    assert not train(Mine(function="ackley", budget=50), Swarm(size=5), seed=0).fused
    assert train(make(max_episode_steps=42), Swarm(size=5), seed=0).metrics["evaluations"] == 42


@pytest.mark.parametrize("k", [1, 5])
def test_joins_follow_stagnation_and_their_evaluations_count(k):
    history = train(make(), Swarm(size=1, max_size=9), schedule=OnStagnation(k), seed=1).history
    size, waited, best = 1, 0, np.inf
    for value, population in zip(history["best"], history["population"], strict=True):
        assert population == size
        waited, best = (0 if value < best else waited + 1), value
        if waited == k and size < 9:
            size, waited = size + 1, 0
    np.testing.assert_array_equal(
        history["evaluations"], np.minimum(np.cumsum(history["population"]), 1003)
    )


@pytest.mark.parametrize("joins", [0, 1])
def test_in_a_ring_news_moves_one_neighbour_a_round(joins):
    def informed(rounds):
        """Which particles move differently because particle 0 found something?"""
        asked = []
        for news in (0.0, -100.0):
            swarm = Swarm(size=11 - joins, topology="ring", model="none")
            swarm.begin([(-1, 1)] * 4, seed=0).ask()
            swarm.tell(np.zeros(11 - joins))
            for _ in range(joins):
                swarm.add_particle()
            swarm.ask()
            swarm.tell([news] + [-1.0] * 10)
            for later in range(1, rounds):  # now everyone improves, and those nearer to 0 more so
                swarm.ask()
                swarm.tell(-1000.0 * later + np.minimum(np.arange(11), 11 - np.arange(11)))
            asked.append(swarm.ask())
        return set(np.flatnonzero((asked[0] != asked[1]).any(axis=1)))

    assert informed(1) == {10, 0, 1}
    assert informed(2) == {9, 10, 0, 1, 2}
    assert informed(3) == {8, 9, 10, 0, 1, 2, 3}


@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper])
def test_a_saved_swarm_resumes_bit_for_bit(tmp_path, wrap):
    def run(swarm, **options):
        return train(wrap(make(instance=None)), swarm, schedule=OnStagnation(2), **options)

    whole, first = run(Swarm(size=1), seed=0), run(Swarm(size=1), seed=0, rounds=41)
    first.learner.save(tmp_path / "swarm.npz")
    rest = run(Swarm.load(tmp_path / "swarm.npz"))
    assert_same(rest.learner.state, whole.learner.state)
    assert_same({k: np.append(first.history[k], v) for k, v in rest.history.items()}, whole.history)


def test_a_swarm_that_spent_its_budget_gets_another_but_only_on_its_own_problem():
    swarm = train(make(budget=500), Swarm(size=10), seed=0).learner
    whole = train(make(budget=1000), Swarm(size=10), seed=0)
    for budget in (500, 1000):
        assert train(make(budget=budget), swarm).metrics == whole.metrics
    for other in make(instance=1), make(dim=3), make("Step"):
        with pytest.raises(ValueError, match="another problem"):
            train(other, swarm)


def test_ask_and_tell_minimise_and_resume_between_the_two(tmp_path):
    def run(swarm, rounds):
        for _ in range(rounds):
            if not swarm.tell(np.sum((swarm.ask() - [1, 2, 30]) ** 2, axis=1)):
                swarm.add_particle()
        return swarm

    swarm = run(Swarm(size=2, max_size=20).begin([(0, 3), (0, 3), (0, 50)], seed=0), 20)
    swarm.ask()[:] = 0
    swarm.save(tmp_path / "swarm.npz")
    twin = Swarm.load(tmp_path / "swarm.npz")
    assert_same(run(swarm, 200).state, run(twin, 200).state)
    np.testing.assert_allclose(swarm.best_point, [1, 2, 30], atol=1e-5)
    assert swarm.particles.counts[SIZE] == 20 and not swarm.add_particle()


def test_ask_and_tell_equal_train():
    env = gym.make("isl/Objective-v0", fun=np.linalg.norm, bounds=[(-1, 2)] * 3, budget=200)
    half = train(env, Swarm(size=10), seed=0, rounds=10).learner
    for _ in range(10):
        half.tell([np.linalg.norm(point) for point in half.ask()])
    assert_same(half.state, train(env, Swarm(size=10), seed=0).learner.state)


def test_a_social_rule_of_ones_own():
    def clone_the_best(newcomer, bests, values, generator):
        return bests[values.argmin()]

    swarm = Swarm(size=4, social_rule=clone_the_best).begin([(-1, 1)] * 3, seed=0)
    points = swarm.ask()
    swarm.tell([3, 2, 1, 2])
    swarm.add_particle()
    np.testing.assert_array_equal(swarm.ask()[4], points[2])


def test_a_run_and_an_instance_with_one_number_share_no_stream():
    for number in range(3):
        result = train(make("Sphere", instance=number), Swarm(size=5), rounds=1, seed=number)
        assert result.metrics["best"] > 100


def test_memory_is_flat_unless_the_full_history_is_asked_for():
    def peak(budget):
        tracemalloc.start()
        train(make(dim=2, budget=budget), Swarm(size=1), seed=0)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(10)
    assert peak(400_000) < 1.5 * peak(40_000)
    full = train(make(dim=2, budget=9000), Swarm(size=1), seed=0, full_history=True)
    assert len(full.history["best"]) == 9000


def test_growth_beats_constant_sizes_on_step():
    def error(swarm, schedule=None):
        envs = [make("Step", dim=30, budget=30_000, instance=run) for run in range(7)]
        runs = [train(env, swarm, schedule=schedule, seed=run) for run, env in enumerate(envs)]
        return np.median([run.metrics["best"] for run in runs])

    assert error(Swarm(size=1), OnStagnation(1)) < min(error(Swarm(size=n)) for n in (10, 1000))


@pytest.mark.parametrize(
    ("policy", "schedule"),
    [
        (FixedSchedule(k=1), OnStagnation(1)),
        (FixedSchedule(k=5), OnStagnation(5)),
        (FixedSchedule(k=3, joins="every"), Every(3)),
        (FixedSchedule(joins="never"), None),
    ],
)
def test_fixed_policies_in_swarm_control_equal_the_loops_schedules(policy, schedule):
    env = gym.make("isl/SwarmControl-v0", dim=11, budget=1003, instance=0)
    observation, _ = env.reset(seed=0)
    twin = env.unwrapped._run._swarm.copy()
    twin.clock = {"rounds": 1, "since_join": 1, "stagnant": 0, "best": twin.best_value}
    expected = train(make(), twin, schedule=schedule).history
    rewards, first = [], twin.best_value
    for row in zip(*(expected[k] for k in ("best", "population", "evaluations")), strict=True):
        observation, reward, terminated, _, info = env.step(policy.act(observation))
        assert tuple(info.values()) == row and observation in env.observation_space
        rewards.append(reward)
    assert terminated and sum(rewards) == pytest.approx(np.log10(first / info["best"]))


def test_swarm_control_sets_coefficients_and_its_features_ignore_the_units():
    def play(action, scale=1.0, **settings):
        env = gym.make(
            "isl/SwarmControl-v0", function=lambda x: 1e6 * np.sum((x / scale) ** 2) + 1e5,
            bounds=[(-scale, scale)] * 3, size=5, rounds_per_step=4, **settings,
        )  # fmt: skip
        env.reset(seed=0)
        return [env.step(np.array(action, float))[0] for _ in range(5)][-1]

    speed = 7
    assert play([-1, -1, 0, 0])[speed] < play([-1, 0, 0, 0])[speed] < play([-1, 1, 0, 0])[speed]
    np.testing.assert_array_equal(play([1, 1, -1, 1], reach=0), play([1, 0, 0, 0]))
    np.testing.assert_allclose(play([1, 0, 0, 0], scale=1e6), play([1, 0, 0, 0]), atol=1e-6)
