"""`minimize` with constraints, integers, wide bounds, noise, batches and checkpoints."""

import copy
import itertools
import math
import time
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.optimize import LinearConstraint, NonlinearConstraint, rosen

from isl_envs import minimize
from isl_envs.agents import Memetic
from isl_envs.storage import DamagedFile
from isl_envs.training import OnStagnation, train

SQUARE = [(-2, 2)] * 2
CUBE = [(-5, 5)] * 3


def spy(function):
    def spied(x, *args):
        spied.points.append(tuple(x))
        return function(x, *args)

    spied.points = []
    return spied


def rastrigin(x):
    return np.sum((x - 1.3) ** 2 + 10 - 10 * np.cos(2 * np.pi * (x - 1.3)), axis=0)


def summary(result):
    return result.fun, result.x.tolist(), result.nfev


@pytest.mark.parametrize(
    ("constraints", "answer"),
    [
        (NonlinearConstraint(lambda x: x @ x, -np.inf, 1), -math.sqrt(5)),
        (NonlinearConstraint(lambda x: x @ x, 4, 4), -math.sqrt(20)),
        (NonlinearConstraint(lambda x: x, [-1, 0.5], [1, 0.5]), 0),
        (LinearConstraint([[1, 1], [1, -1]], [1, -np.inf], [np.inf, 0.5]), 1.25),
        (LinearConstraint(sparse.csr_array([[1.0, 1.0]]), 1, 1), 0),
        (optimize.Bounds(-1, 1), -3),
        ({"type": "ineq", "fun": lambda x, r: r - x @ x, "args": (1,)}, -math.sqrt(5)),
        ([{"type": "eq", "fun": lambda x: x[0] - x[1]}, LinearConstraint([0, 1], 1)], 3),
        (NonlinearConstraint(lambda x: x @ x - 1 if x @ x < 1.5 else np.nan, -9, 0), -(5**0.5)),
    ],
)
def test_each_form_of_constraint_gives_the_answer_by_hand(constraints, answer):
    result = minimize(
        lambda x: x[0] + 2 * x[1], SQUARE, constraints=constraints, budget=150, seed=0
    )
    assert result.success and result.maxcv <= 1e-8
    assert result.fun == pytest.approx(answer, abs=1e-6)


def test_hock_and_schittkowskis_problem_71_takes_about_as_long_as_slsqp():
    def cost(x):
        return x[0] * x[3] * x[:3].sum() + x[2]

    limits = NonlinearConstraint(lambda x: [x.prod(), x @ x], [25, 40], [np.inf, 40])
    given = {"bounds": [(1, 5)] * 4, "x0": [1, 5, 5, 1], "constraints": limits}
    result = minimize(cost, **given, target=17.01402, seed=0)
    with warnings.catch_warnings(action="ignore"):
        peer = optimize.minimize(cost, **given, method="SLSQP")
    assert result.success and result.fun > 17.014 and result.nfev <= 2 * peer.nfev


def test_the_best_feasible_point_wins_and_each_point_is_evaluated_once():
    fun, limit = spy(rastrigin), spy(lambda x: np.abs(x).sum())
    result = minimize(fun, CUBE, constraints=NonlinearConstraint(limit, 0, 2), budget=900, seed=0)
    assert fun.points == limit.points and len(set(fun.points)) == result.nfev == 900
    points = np.array(fun.points)
    feasible = points[np.abs(points).sum(axis=1) - 2 <= 1e-8]
    assert result.fun == result.history["best"][-1] == min(map(rastrigin, feasible))


def test_without_a_feasible_point_the_least_violation_is_a_failure():
    limit = LinearConstraint([1, 1], 7)
    result = minimize(np.sum, SQUARE, constraints=limit, target=100, budget=300, seed=0)
    assert (result.success, result.reason, result.maxcv, result.fun) == (False, "infeasible", 3, 4)


def test_vectorized_constraints_change_nothing():
    limits = [
        NonlinearConstraint(lambda x: [x[0] * x[1], x[2]], 0, 1),
        LinearConstraint(np.eye(3), 0),
    ]
    one, other = (
        minimize(lambda x: -x[0] - x[1] * x[2], CUBE, constraints=limits, budget=200, seed=0, **way)
        for way in ({}, {"vectorized": True})
    )
    assert summary(one) == summary(other)


def test_a_mixed_integer_program_matches_an_exact_solver():
    cost, integers = np.array([7, 9, 4, 1, 0.5, 3]), [1, 1, 1, 0, 0, 0]
    rows = np.vstack([np.hstack([-np.diag([5, 8, 4]), np.eye(3)]), [0, 0, 0, 1, 1, 1]])
    limits = LinearConstraint(rows, [-np.inf] * 3 + [11], [0, 0, 0, 11])
    high = [1, 1, 1, 9, 9, 9]
    exact = optimize.milp(cost, integrality=integers, bounds=(0, high), constraints=limits).fun
    bounds = optimize.Bounds([0] * 6, high)
    assert minimize(
        cost.dot, bounds, constraints=limits, integrality=integers, target=exact + 1e-6, seed=0
    ).success


@pytest.mark.parametrize("batch_size", [None, 7])
@pytest.mark.parametrize("integrality", [True, [1, 1, 1, 0]])
def test_no_point_of_an_integer_problem_is_paid_for_twice(integrality, batch_size):
    fun = spy(lambda x: np.sum(np.cumsum(x - [3, 9, 14, 6]) ** 2))
    options = {"integrality": integrality, "batch_size": batch_size, "budget": 900, "seed": 0}
    result = minimize(fun, [(0, 20)] * 4, **options)
    assert len(set(fun.points)) == result.nfev == 900 and result.fun < 1e-6


@pytest.mark.parametrize("batch_size", [None, 5])
def test_a_small_integer_problem_ends_when_every_point_is_known(batch_size):
    fun = spy(lambda x: math.sin(x @ [7, 3, 1]))
    bounds = [(0, 3), (2, 2), (-5, 5)]
    result = minimize(fun, bounds, integrality=[1, 0, 1], batch_size=batch_size, seed=0)
    assert sorted(fun.points) == list(itertools.product(range(4), [2], range(-5, 6)))
    assert (result.reason, result.success) == ("exhausted", True)
    assert minimize(np.sum, [(1, 1)] * 2).nfev == 1


def test_fixed_variables_cost_nothing():
    plain = minimize(rosen, SQUARE, budget=500, seed=0)
    padded = minimize(
        lambda x: rosen(x[9:11]), [(1, 1)] * 9 + SQUARE + [(0, 0)], budget=500, seed=0
    )
    assert padded.history["best"].tolist() == plain.history["best"].tolist()


@pytest.mark.parametrize(
    "bounds", [None, [(-1e8, 1e8)] * 5, [(0, None)] * 5, [(0, 1e12)] * 5, [(-np.inf, 3)] * 5]
)
def test_wide_and_infinite_bounds_work_from_a_guess(bounds):
    fun = spy(rosen)
    assert minimize(fun, bounds, x0=np.full(5, 0.1), target=1e-9, budget=1500, seed=0).success
    assert np.abs(fun.points).max() < 200  # so a function such as math.exp is safe


def test_the_search_travels_between_scales_and_covers_wide_bounds_in_the_end():
    def far(x):
        return (x[0] / 3e7 - 1) ** 2 + (x[1] - 0.5) ** 2

    def hidden(x):
        return min(x @ x, np.abs(x - 6e7).max() - 3e7)

    np.testing.assert_allclose(minimize(far, x0=[0, 1e9], seed=0).x, [3e7, 0.5], rtol=1e-5)
    assert minimize(hidden, [(-1e8, 1e8)] * 2, x0=[1, 1], seed=0).fun < -2.9e7
    assert minimize(np.sum, [(0, None)] * 2, x0=[0.3, 7], budget=200, seed=0).x.tolist() == [0, 0]
    assert minimize(np.sum, x0=[1, 2], seed=0).reason == "unbounded"


@pytest.mark.parametrize("stop", [{}, {"batch_size": 8}, {"callback": lambda r: r.nfev > 1500}])
def test_under_noise_the_point_is_good_and_its_value_honest(stop):
    errors, true = [], []
    for seed in range(4):
        noise = np.random.default_rng(seed).normal
        result = minimize(
            lambda x, noise=noise: x @ x + noise(), CUBE, budget=3000, seed=seed, **stop
        )
        true.append(result.x @ result.x)
        errors.append(result.fun - true[-1])
    assert np.median(true) < 0.05 and abs(np.mean(errors)) < 0.35  # the luckiest draw is near -3


def test_rare_luck_does_not_pass_for_a_good_point():
    """Near the origin a run costs 100, but one in ten costs nothing. The safe choice costs 5."""
    generator = np.random.default_rng(0)

    def cost(x):
        return 100.0 * (generator.random() > 0.1) if x[0] < 1 else 5 + (x[0] - 3) ** 2

    result = minimize(cost, CUBE, budget=3000, target=1, seed=0)
    assert result.x[0] > 1 and result.fun == pytest.approx(cost(result.x)) and not result.success


def test_an_integer_problem_can_be_declared_noisy():
    noise = np.random.default_rng(0).normal
    result = minimize(
        lambda x: x @ x + noise(), CUBE, integrality=True, noisy=True, budget=2000, seed=0
    )
    assert result.x.tolist() == [0, 0, 0] and abs(result.fun) < 0.5


def test_batches_are_full_and_only_their_size_matters():
    sizes = []

    def counting_map(function, points):
        sizes.append(len(points))
        return map(function, points)

    results = [
        minimize(rosen, CUBE, budget=403, seed=0, **way)
        for way in ({"workers": 2}, {"batch_size": 2, "workers": counting_map}, {"batch_size": 2})
    ]
    assert summary(results[0]) == summary(results[1]) == summary(results[2])
    assert sizes == [2] * 201 + [1]
    serial, batched = (minimize(rosen, CUBE * 2, target=1e-6, seed=0, batch_size=n) for n in (1, 8))
    assert batched.success and batched.nfev / 8 < serial.nfev / 3


@pytest.mark.parametrize("method", ["memetic", "swarm"])
def test_max_time_stops_a_slow_function(method):
    result = minimize(lambda x: time.sleep(0.002) or x @ x, CUBE, max_time=0.05, method=method)
    assert result.reason == "time" and result.success and 1 <= result.nfev < 50


def drive(search, evaluations):
    while search.state["evaluations"][0] < evaluations:
        points = search.ask()
        search.tell(rastrigin(points.T), points.sum(axis=1) - 3 if search.batch_size else None)
    return search


@pytest.mark.parametrize("batch_size", [None, 4])
def test_ask_and_tell_resume_exactly_from_a_file_or_a_copy(tmp_path, batch_size):
    search = drive(Memetic(batch_size=batch_size).begin(CUBE, seed=0, budget=700), 450)
    asked = search.ask()
    search.save(tmp_path / "search.npz")
    for twin in Memetic.load(tmp_path / "search.npz"), copy.deepcopy(search):
        assert twin.ask().tolist() == asked.tolist()
        np.testing.assert_equal(drive(twin, 900).state, drive(search.copy(), 900).state)
    assert rastrigin(twin.best_point) == twin.best_value and twin.maxcv <= 1e-8


def test_ask_and_tell_are_what_minimize_does():
    search = drive(Memetic().begin(CUBE, seed=3, budget=500), 500)
    result = minimize(rastrigin, CUBE, seed=3, budget=500)
    assert (search.best_value, search.best_point.tolist(), 500) == summary(result)


def test_a_log_that_cannot_be_repeated_or_is_damaged_is_noticed(tmp_path):
    search = drive(Memetic().begin(CUBE, seed=0), 100)
    search.save(path := tmp_path / "search.npz")
    other = Memetic.load(path, searches=["covariance"])
    with pytest.warns(UserWarning, match="cannot be repeated"):
        assert drive(other, 200).best_value <= search.best_value
    search.state["told"] = search.state["told"].ravel()
    search.save(path)
    with pytest.raises(DamagedFile):
        Memetic.load(path)


def test_train_resumes_bit_for_bit_with_a_schedule(tmp_path):
    def run(learner, **options):
        env = gym.make("isl/Griewank-v0", dim=3, budget=1200)
        return train(env, learner, schedule=OnStagnation(3), **options)

    whole = run(Memetic(), seed=0)
    run(Memetic(), seed=0, rounds=25).learner.save(tmp_path / "half.npz")
    np.testing.assert_equal(
        run(Memetic.load(tmp_path / "half.npz")).learner.state, whole.learner.state
    )
    assert "told" not in whole.learner.state


def test_a_memetic_from_release_0_1_opens_whole_and_goes_on():
    old = Memetic.load(Path(__file__).with_name("memetic_format_1.npz"))
    assert (old.model, old.share_record, old.best_value, len(old.state["bests"])) == (
        "best",
        0,
        0,
        11,
    )
    assert old.best_point.tolist() == [5.0983689035817985, 3.2898175367895193, -0.7478317620478344]
    more = train(gym.make("isl/Rastrigin-v0", dim=3, budget=1500, instance=0), old).metrics
    assert more["best"] == 0 and more["population"] >= 11 and more["evaluations"] == 3000


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
@pytest.mark.parametrize(
    "options", [{}, {"batch_size": 4, "constraints": LinearConstraint([1] * 3, 5)}]
)
def test_a_checkpoint_loses_no_evaluation_and_changes_no_result(tmp_path, error, options):
    def fragile(x):
        if len(fun.points) in (2, 151, 333):
            raise error
        return rastrigin(x)

    fun, path, options = spy(fragile), tmp_path / "search.npz", {"budget": 500, "seed": 0} | options
    for _ in range(3):
        with pytest.raises(error) as caught:
            minimize(fun, CUBE, checkpoint=path, **options)
        assert Memetic.load(path).best_value == caught.value.result.fun
    result = minimize(fun, CUBE, checkpoint=path, **options)
    assert summary(result) == summary(minimize(rastrigin, CUBE, **options))
    assert len(fun.points) == 500 + 3 + 3  # those that failed, and a check at each resumption
    assert minimize(fun, CUBE, checkpoint=path, **options | {"budget": 600}).nfev == 600
    assert len(fun.points) == 607


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"bounds": [(-5, 6)] * 3}, {"args": (2,)}, {"batch_size": 3}]
)
def test_the_checkpoint_of_another_search_is_refused_and_kept(tmp_path, change):
    path = tmp_path / "search.npz"
    given = {"bounds": CUBE, "args": (1,), "seed": 0, "budget": 50, "checkpoint": path}
    minimize(lambda x, c: (x - c) @ (x - c), **given)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="another search"):
        minimize(lambda x, c: (x - c) @ (x - c), **given | change)
    assert path.read_bytes() == before


def test_a_checkpoint_of_a_function_with_rare_noise_resumes(tmp_path):
    calls, path = itertools.count(), tmp_path / "search.npz"
    options = {"bounds": SQUARE, "noisy": True, "checkpoint": path, "seed": 0}
    first = minimize(lambda x: x @ x + next(calls) % 2, budget=200, **options)
    assert first.fun > first.x @ first.x + 0.2
    assert minimize(lambda x: x @ x, budget=300, **options).nfev == 300


def test_it_serves_as_scipys_method_and_takes_rng():
    seen = []
    result = optimize.minimize(
        lambda x, a: rosen(x) + a, [0, 0], args=(1,), method=minimize, callback=seen.append,
        constraints={"type": "eq", "fun": lambda x: x[0] - x[1]}, options={"maxfev": 300, "rng": 0},
    )  # fmt: skip
    assert result.fun == pytest.approx(1) and result.nfev == 300 and seen[-1].shape == (2,)
    one, other = (minimize(rosen, SQUARE, budget=30, **{name: 1}) for name in ("seed", "rng"))
    assert summary(one) == summary(other)
