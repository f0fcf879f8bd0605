import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.utils import BaseParallelWrapper

from isl_envs import token_grid_v0
from isl_envs.agents import Learner, Population, QLearners
from isl_envs.training import Every, Interrupted, OnStagnation, UntilEnough, meter, train


class Script(Population):
    """Reads its scores from a list."""

    columns = {"score": float, "population": int}  # noqa: RUF012
    capacity = 6

    def __init__(self, scores, thin, state):
        self.scores, self.thin_history, self.state = list(scores), thin, state

    @property
    def size(self):
        return int(self.state["size"])

    def advance(self, rounds):
        played, self.scores = self.scores[:rounds], self.scores[rounds:]
        self.finished = not self.scores
        return np.array([[score, self.size] for score in played], float)

    def add_member(self):
        self.state["size"] += 1


@dataclass(kw_only=True, eq=False)
class Reader(Learner):
    thin: bool = False

    def start(self, env, seed):
        self.state.setdefault("size", np.array(1))
        return Script(env, self.thin, self.state)


def test_a_join_uses_no_round_up():
    history = train([0] * 14, Reader(), schedule=Every(2)).history
    assert history["round"].tolist() == list(range(1, 15))
    assert history["population"].tolist() == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 6, 6]


@given(scores=st.lists(st.integers(0, 9), min_size=1, max_size=40), k=st.integers(1, 4))
def test_on_stagnation_matches_a_round_by_round_count(scores, k):
    expected, size, best, stagnant = [], 1, -1, 0
    for score in scores:
        expected.append(size)
        best, stagnant = (score, 0) if score > best else (best, stagnant + 1)
        if stagnant == k:
            size, stagnant = min(size + 1, 6), 0
    assert (
        train(scores, Reader(), schedule=OnStagnation(k)).history["population"].tolist() == expected
    )


def test_a_users_schedule():
    def three_at_round_two(progress):
        return None if progress.size == 4 else max(2 - progress.rounds, 0)

    history = train([0] * 4, Reader(), schedule=three_at_round_two).history
    assert history["population"].tolist() == [1, 1, 4, 4]
    for answer in -1, True, 0.5:
        with pytest.raises(ValueError, match="schedule's answer"):
            train([0], Reader(), schedule=lambda _, answer=answer: answer)


def test_callbacks_watch_and_stop():
    seen = []
    callbacks = [lambda progress: progress.best >= 5, lambda p: seen.append(p.latest["score"])]
    result = train(range(20), Reader(), callbacks=callbacks, callback_every=3)
    assert seen == [2, 5]
    assert len(result.history["score"]) == len(result.seconds) == 6


def test_only_true_stops_training():
    assert len(train(range(5), Reader(), callbacks=lambda _: 12).history["score"]) == 5


def test_a_schedule_can_read_the_latest_round_from_the_start():
    history = train([0, 7, 0], Reader(), schedule=lambda p: int(p.latest["score"] != 7)).history
    assert history["population"].tolist() == [1, 1, 6]


def test_the_given_learner_is_left_as_it_was():
    learner = Reader()
    assert train([1], learner).learner.state
    assert not learner.state


def test_ctrl_c_hands_over_the_work_so_far():
    def interrupt(progress):
        raise KeyboardInterrupt

    with pytest.raises(Interrupted) as caught:
        train(range(20), Reader(), callbacks=interrupt, callback_every=4)
    assert caught.value.result.history["score"].tolist() == [0, 1, 2, 3]


def test_a_thin_history_is_the_same_for_any_batching():
    scores = range(100_003)
    thin = train(scores, Reader(thin=True)).history
    watched = train(
        scores, Reader(thin=True), callbacks=lambda p: not p.history, callback_every=777
    )
    np.testing.assert_equal(thin, watched.history)
    assert len(thin["round"]) < 6000
    assert np.array_equal(thin["score"], thin["round"] - 1)
    assert thin["round"][-1] == 100_003
    assert len(train(scores, Reader(thin=True), full_history=True).history["round"]) == 100_003


def test_a_callback_keeps_the_learner_and_the_history_as_they_were():
    kept = []
    train(range(9), Reader(), callbacks=lambda p: kept.append((p.learner, p.history)))
    assert [learner.clock["rounds"] for learner, _ in kept] == list(range(1, 10))
    assert [history["score"].tolist() for _, history in kept] == [
        list(range(n)) for n in range(1, 10)
    ]


def test_reading_the_history_copies_no_earlier_rounds():
    seen = []
    train(range(3000), Reader(), callbacks=lambda p: seen.append(p.history["score"]))
    assert len({id(column.base) for column in seen}) < 15


@given(
    scores=st.lists(st.integers(0, 9), min_size=2, max_size=40),
    k=st.integers(1, 5),
    target=st.sampled_from([None, 5]),
    cut=st.integers(1, 39),
)
def test_until_enough_matches_its_definition_and_resumes_exactly(
    scores, k, target, cut, tmp_path_factory
):
    expected, size, levels = [], 1, {}
    for played in range(1, len(scores) + 1):
        expected.append(size)
        if played % k == 0:
            levels[size] = now = np.mean(scores[played - (k + 1) // 2 : played])
            before = levels.get(size - 2, np.nan)
            useless = now != 0 and now - before <= 0.1 * abs(before)
            size = min(size + (not (useless or (target and now >= target))), 6)

    schedule, cut = UntilEnough(k, target, 0.1, 2), min(cut, len(scores) - 1)
    first = train(scores, Reader(), schedule=schedule, rounds=cut)
    first.learner.save(path := tmp_path_factory.getbasetemp() / "reader")
    rest = train(scores[cut:], Reader.load(path), schedule=schedule)
    assert [*first.history["population"], *rest.history["population"]] == expected


@pytest.mark.parametrize("wrap", [lambda env: env, BaseParallelWrapper])
@pytest.mark.parametrize("budget", [1, 30, 31, 5000])
def test_training_stops_in_the_round_that_spends_the_agent_steps(wrap, budget):
    env = wrap(token_grid_v0.parallel_env(size=4, max_agents=9, initial_agents=3, max_cycles=10))
    first = train(env, QLearners(), schedule=Every(2), agent_steps=budget, seed=0)
    steps = [0, *first.history["agent_steps"]]
    assert steps[-2] < budget <= steps[-1]
    more = [steps[-1], *train(env, first.learner, agent_steps=budget).history["agent_steps"]]
    assert more[-2] < steps[-1] + budget <= more[-1]


def test_agent_steps_are_for_teams():
    with pytest.raises(ValueError, match="agent_steps is for teams"):
        train([0], Reader(), agent_steps=5)


def test_an_environment_in_use_by_another_thread_is_refused():
    env, errors = [1, 2], []

    def from_another_thread(_):
        with ThreadPoolExecutor(1) as pool:
            errors.append(pool.submit(train, env, Reader()).exception())
        train(env, Reader())  # this thread holds it, and may use it again

    train(env, Reader(), callbacks=from_another_thread)
    assert ["Another thread" in str(error) for error in errors] == [True, True]
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(train, env, Reader()).result().learner.state


def test_only_long_training_shows_the_time_left(monkeypatch, capsys):
    train(range(4), Reader(), rounds=4)
    assert not capsys.readouterr().err
    minutes = itertools.count(0, 60)
    monkeypatch.setattr(meter, "time", SimpleNamespace(monotonic=lambda: next(minutes)))
    train(range(4), Reader(), rounds=4, progress=False)
    assert not capsys.readouterr().err
    train(range(4), Reader(), rounds=4, callbacks=lambda _: None)
    assert "50%, 0:02:00 left: round 2" in capsys.readouterr().err
