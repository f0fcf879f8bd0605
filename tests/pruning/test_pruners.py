import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_friedman1

from isl_envs.agents import pruners
from isl_envs.agents.pruners import (
    CooperativeSwarms,
    DenseNetwork,
    GradualPruning,
    MagnitudePruning,
    OptimalBrainDamage,
    OptimalBrainSurgeon,
    ZeroNormSearch,
)
from isl_envs.agents.pruners.choice import best_value
from isl_envs.pruning.network.layout import elimination_order
from isl_envs.training import Every, train


def make(**settings):
    return gym.make("isl/Pruning-v0", **settings)


@pytest.mark.parametrize(
    ("learner", "schedule", "settings"),
    [
        (CooperativeSwarms(size=12), None, {}),
        (CooperativeSwarms(size=3, elimination="random"), Every(7), {"hidden": (5, 4)}),
        (CooperativeSwarms(size=8), Every(3), {"data": "solar2", "loss": "mae", "budget": 777}),
    ],
)
def test_fused_and_stepwise_swarms_are_identical(learner, schedule, settings):
    envs = make(**settings), gym.Wrapper(make(**settings))
    fused, stepwise = (train(env, learner, schedule=schedule, rounds=110, seed=0) for env in envs)
    assert (fused.fused, stepwise.fused) == (True, False)
    assert fused.metrics == stepwise.metrics
    assert fused.metrics["turns"] > 0
    assert fused.metrics["evaluations"] <= envs[0].unwrapped.budget
    np.testing.assert_equal(fused.history, stepwise.history)
    np.testing.assert_equal(fused.learner.state, stepwise.learner.state)
    np.testing.assert_equal(*(env.unwrapped.weights for env in envs))


def test_a_time_limit_is_obeyed():
    short = train(gym.wrappers.TimeLimit(make(), 130), CooperativeSwarms(), seed=0)
    assert short.metrics["evaluations"] == 130


W = gym.wrappers
HARMLESS = [
    W.Autoreset, W.ClipAction, W.FlattenObservation, W.NormalizeObservation,
    W.RecordEpisodeStatistics, lambda env: W.FrameStackObservation(env, 2),
    lambda env: W.DelayObservation(env, 1), lambda env: W.DtypeObservation(env, np.float64),
    lambda env: W.TimeAwareObservation(W.TimeLimit(env, 999)),
    lambda env: W.TransformReward(env, lambda reward: 10 * reward - 3),
]  # fmt: skip
DISTORTING = [
    W.NormalizeReward, lambda env: W.ClipReward(env, -0.1, 0), lambda env: W.StickyAction(env, 0.5),
    lambda env: W.RescaleAction(env, np.float32(0), np.float32(1)),
    lambda env: W.TransformAction(env, lambda action: -action, None),
]  # fmt: skip


@pytest.mark.parametrize("wrap", HARMLESS + DISTORTING)
def test_under_a_wrapper_a_pruner_gives_the_true_answer_or_refuses(wrap):
    def run(env, learner):
        return train(env, learner, rounds=15, seed=0)

    for name in {*pruners.__all__} - {"CooperativeSwarms"}:
        with pytest.raises(ValueError, match="unwrapped"):
            run(wrap(make(hidden=2)), getattr(pruners, name)())
    swarms = CooperativeSwarms(size=4)
    if wrap in DISTORTING:
        with pytest.raises(ValueError, match="Remove that wrapper"):
            run(wrap(make(hidden=2)), swarms)
    else:
        wrapped, plain = run(wrap(make(hidden=2)), swarms), run(make(hidden=2), swarms)
        assert wrapped.metrics == plain.metrics
        np.testing.assert_equal(wrapped.history, plain.history)


@pytest.mark.parametrize(
    "learner", [ZeroNormSearch(moves=25), OptimalBrainSurgeon(), GradualPruning(steps=50)]
)
def test_a_save_between_rounds_resumes_to_the_same_end(learner, tmp_path):
    def save(progress):
        assert progress.population.resumable
        progress.learner.save(tmp_path / f"{progress.rounds}.npz")

    schedule = Every(3) if isinstance(learner, ZeroNormSearch) else None
    whole = train(make(hidden=3), learner, schedule=schedule, seed=0, callbacks=save)
    for rounds in (1, 3, 7):
        rest = train(make(hidden=3), learner.load(tmp_path / f"{rounds}.npz"), schedule=schedule)
        np.testing.assert_equal(rest.learner.state, whole.learner.state)


def test_the_papers_run_prunes_iris():
    runs = [train(make(split_seed=seed), CooperativeSwarms(), seed=seed) for seed in range(4)]
    assert np.mean([run.metrics["connections_pruned"] for run in runs]) >= 86
    assert np.mean([run.metrics["test_score"] for run in runs]) > 0.92
    assert len(runs[0].history["risk"]) == 1000
    assert runs[0].history["risk"][-1] == pytest.approx(runs[0].metrics["risk"])


def test_pruning_waits_for_seventy_percent_or_for_patience():
    def turns(**settings):
        return train(make(), CooperativeSwarms(**settings), rounds=120, seed=0).history["turns"]

    assert np.flatnonzero(np.diff(turns(handover=0.0))).tolist() == [48, 98]
    launches = []

    def watch(progress):
        counters, scores = progress.population._shared.counters, progress.population._pairs.scores
        launches.append((progress.latest["turns"], counters[0], scores[scores[:, 0].argmin(), 1]))

    train(make(), CooperativeSwarms(patience=10**6), rounds=120, seed=0, callbacks=watch)
    assert launches[-1][0] > 1
    assert all(error > 0.7 * at_launch for _, at_launch, error in launches)


def test_ordered_masks_are_nested_and_personal_bests_are_fresh():
    env = make()
    state = train(env, CooperativeSwarms(size=10), rounds=100, seed=0).learner.state
    in_order = state["masks"][:, elimination_order(env.unwrapped.task.layout)]
    assert (np.diff(in_order.astype(int)) >= 0).all()
    np.testing.assert_array_equal(in_order.sum(axis=1), state["bits"].sum(axis=1))
    errors = [env.unwrapped.task.error(2 * position) for position in state["best_positions"]]
    np.testing.assert_allclose(state["scores"][:, 1], errors)


def test_each_swarm_alone_does_only_its_own_work():
    training, pruning = (
        train(make(hidden=5), CooperativeSwarms(alone=alone), rounds=100, seed=0).history
        for alone in ("training", "pruning")
    )
    assert set(training["connections"]) == {35}
    assert training["error"][-1] < 0.3 < 0.8 < pruning["error"][-1]
    assert pruning["fewest_connections"][-1] < 0.2 * 35


def test_newcomers_start_nearer_the_leader_when_they_imitate():
    def distance(imitation):
        learner = train(make(), CooperativeSwarms(size=5), rounds=80, seed=0).learner
        learner.imitation = imitation
        swarms = learner.start(make(), None)
        leader = swarms._pairs.best_positions[swarms._pairs.scores[:, 0].argmin()]
        swarms.add_member()
        return np.abs(swarms._pairs.positions[-1] - leader).sum()

    assert distance(True) < 0.7 * distance(False)


@pytest.mark.parametrize(
    ("learner", "schedule"),
    [
        (CooperativeSwarms(size=4), Every(6)),
        (ZeroNormSearch(), Every(6)),
        (MagnitudePruning(), None),
    ],
)
def test_saving_and_going_on_equals_an_unbroken_run(learner, schedule, tmp_path):
    whole = train(make(), learner, schedule=schedule, rounds=20, seed=0)
    train(make(), learner, schedule=schedule, rounds=9, seed=0).learner.save(tmp_path / "half.npz")
    half = type(learner).load(tmp_path / "half.npz")
    rest = train(make(), half, schedule=schedule, rounds=11)
    assert rest.metrics == whole.metrics
    np.testing.assert_equal(rest.history, {name: v[9:] for name, v in whole.history.items()})
    with pytest.raises(ValueError, match="other rows"):
        train(make(split_seed=1), half)
    name = "positions" if isinstance(half, CooperativeSwarms) else "0.members"
    half.state[name] = half.state[name][:, :5]
    with pytest.raises(ValueError, match="damaged"):
        train(make(), half)


@pytest.mark.parametrize("method", [MagnitudePruning, OptimalBrainDamage, OptimalBrainSurgeon])
def test_baselines_work(method):
    metrics = train(make(data="wine", hidden=15), method(choose="risk"), seed=0).metrics
    assert metrics["connections"] < 30
    assert metrics["test_score"] > 0.9


def test_the_dense_network_keeps_everything_on_either_environment():
    env = gym.make("isl/StepwisePruning-v0", data="solar2", hidden=8)
    metrics = train(env, DenseNetwork(), seed=0).metrics
    assert metrics["connections_pruned"] == 0
    assert metrics["test_score"] < 0.09


@pytest.mark.parametrize("name", sorted({*pruners.__all__} - {"DenseNetwork"}))
@pytest.mark.parametrize("cap", [0, 7])
def test_max_connections_holds(name, cap):
    learner = getattr(pruners, name)(max_connections=cap)
    result = train(make(data="wine", hidden=(6, 3)), learner, rounds=60, seed=0)
    assert result.metrics["connections"] <= cap


def test_the_search_finds_the_inputs_that_matter_in_a_large_table(monkeypatch):
    for module in ("validation", "pruner", "gradient"):
        monkeypatch.setattr(f"isl_envs.agents.pruners.{module}.SEARCH_ROWS", 512)
    env = make(data=make_friedman1(1200, noise=0.5, random_state=0), hidden=10).unwrapped
    learner = ZeroNormSearch(moves=100, teacher=False)
    result = train(env, learner, schedule=Every(10), seed=0)
    state = result.learner.state
    assert env.network(state["weights"]).compact().columns[:5] == ["x0", "x1", "x2", "x3", "x4"]
    assert result.metrics["connections"] < 35
    assert result.metrics["test_score"] < 0.6
    assert result.history["population"][-1] > 1
    assert state["front_connections"][0] == 0
    assert (np.diff(state["front_connections"]) > 0).all()


def test_each_doubling_of_size_must_pay():
    sizes, errors = np.array([0, 3, 7, 15, 31]), np.array([1.0, 0.5, 0.26, 0.251, 0.25])
    assert [best_value(sizes, errors, 99, t) for t in (0, 0.01, 0.1)] == [4, 3, 2]
    assert best_value(sizes, errors, 6, 0.01) == 1


@given(st.sampled_from(pruners.__all__), st.data())
def test_hostile_settings_are_refused_or_work(name, data):
    method = getattr(pruners, name)
    setting = data.draw(st.sampled_from(list(method().settings)))
    value = data.draw(st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3))
    try:
        learner = method(**{setting: value})
    except ValueError as error:
        assert setting in str(error)
        return
    assert np.isfinite(train(make(hidden=2), learner, rounds=2, seed=0).metrics["risk"])
