import random
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper

from isl_envs import token_grid_v0
from isl_envs.agents import QLearners, TeamLearner
from isl_envs.training import Every, train


def grid(**changes):
    small = {"layout": "clusters", "size": 6, "max_agents": 8, "initial_agents": 3, "max_cycles": 9}
    return token_grid_v0.parallel_env(**small | changes)


@dataclass(kw_only=True, eq=False)
class Rightwards(TeamLearner):
    needs_training, most_agents = False, None

    def prepare(self, env):
        pass

    def act(self, observations, greedy):
        return dict.fromkeys(observations, 3)

    def learn(self, step):
        pass


class Dice(ParallelEnv):
    """Pays a random number whatever is done, from a generator that is out of sight."""

    possible_agents = ("a",)

    def observation_space(self, agent):
        return spaces.Discrete(1)

    def action_space(self, agent):
        return spaces.Discrete(4)

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.roll = random.Random(seed).random
        self.agents = ["a"]
        return {"a": 0}, {}

    def step(self, actions):
        return {"a": 0}, {"a": self.roll()}, {"a": True}, {"a": False}, {}


def acting(learner, env, **options):
    return len(next(learner.play(env, **options)).actions)


def test_how_many_agents_play():
    team = train(grid(), QLearners(), schedule=Every(1), rounds=3, seed=0).learner
    assert (team.size, acting(team, grid()), acting(team, grid(), num_agents=2)) == (5, 5, 2)
    script = train(grid(), Rightwards(), rounds=1).learner
    assert [acting(script, grid(initial_agents=n)) for n in (1, 8)] == [3, 8]
    assert acting(Rightwards(), grid(), num_agents=7) == 7
    for env, options in (grid(initial_agents=8), {}), (grid(), {"num_agents": 6}):
        with pytest.raises(ValueError, match=r"5 trained members.*num_agents=5"):
            team.evaluate(env, **options)
    with pytest.raises(ValueError, match="num_agents must be an integer from 1 to 8"):
        script.evaluate(grid(), num_agents=9)
    with pytest.raises(ValueError, match="always starts 1"):
        Rightwards().evaluate(type("Pair", (Dice,), {"possible_agents": "ab"})(), num_agents=2)


def test_layouts_are_new_and_the_same_for_every_learner():
    env, met = grid(change_every=2), set()
    note = lambda _: met.add(env.token_values.tobytes())  # noqa: E731
    team = train(env, QLearners(), rounds=6, seed=0, callbacks=note).learner

    def layout(learner, **options):
        next(learner.play(env, **options))
        return env.token_values.tobytes()

    assert layout(team, seed=1) == layout(Rightwards(), seed=1) != layout(team, seed=2)
    assert layout(team) not in met
    assert layout(team, episode=5) in met
    scores = Rightwards().evaluate(env, 20)
    assert len(set(scores)) == 20
    assert np.array_equal(scores[:5], Rightwards().evaluate(env, 5))
    played = sum(sum(step.rewards.values()) for step in Rightwards().play(env))
    assert played == pytest.approx(scores[0])


def test_training_never_meets_the_episodes_of_an_evaluation_in_a_callback():
    env, held_out = Dice(), Rightwards().evaluate(Dice(), 3)
    result = train(
        env, QLearners(), rounds=9, seed=0, callbacks=lambda p: p.learner.evaluate(env, 3)
    )
    assert np.array_equal(result.learner.evaluate(env, 3), held_out)
    assert len({*result.history["reward"], *held_out}) == 12


@pytest.mark.parametrize("wrap", [lambda env: env, BaseParallelWrapper])
def test_what_a_callback_plays_does_not_change_training(wrap):
    env = wrap(grid(start="random", change_every=3))
    callbacks = [lambda p: p.learner.evaluate(env, 2), lambda p: next(p.learner.play(env))]
    quiet, watched = (
        train(env, QLearners(), rounds=8, seed=0, callbacks=each) for each in ([], callbacks)
    )
    np.testing.assert_equal(quiet.history, watched.history)


@pytest.mark.parametrize("make", [QLearners, QLearners.tuned])
@pytest.mark.parametrize(
    "changes", [{}, {"start": "random"}, {"change_every": 4, "join_steps": [2]}], ids=str
)
def test_fused_and_stepwise_evaluation_agree(make, changes):
    team = train(grid(**changes), make(), rounds=10, seed=0).learner
    before = team.copy()
    for options in {}, {"greedy": False, "num_agents": 2, "seed": 5}:
        scores = team.evaluate(grid(**changes), 6, **options)
        stepwise = team.evaluate(BaseParallelWrapper(grid(**changes)), 6, **options)
        assert scores.tolist() == stepwise.tolist()
        assert scores.min() > 0
    np.testing.assert_equal(team.state, before.state)


def test_fewer_planners_than_were_trained_share_the_work_anew():
    env = grid(layout=[[0.1, 0, 0, 0, 0, 0, 0.9]], size=None, start=(0, 3), max_cycles=3)
    team = train(env, QLearners.tuned(), rounds=40, seed=0).learner
    assert [team.evaluate(env, 1, num_agents=n)[0] for n in (1, 2)] == [0.9, 1]


def test_evaluation_makes_no_copy_of_the_tables():
    env = grid(size=60, max_agents=100, initial_agents=100)
    team = train(env, QLearners(), rounds=1, seed=0).learner
    team.evaluate(env, 1)
    tracemalloc.start()
    team.evaluate(env, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < team.q.nbytes / 10


@pytest.mark.parametrize("make", [QLearners, QLearners.tuned])
@pytest.mark.parametrize("changes", [{"join_steps": [3], "change_every": 4}, {"turnover": 0.1}])
def test_a_saved_team_resumes_exactly_with_random_starts(make, changes, tmp_path):
    def run(learner, rounds, **options):
        env = grid(start="random", **changes)
        return train(env, learner, schedule=Every(4), rounds=rounds, **options)

    whole = run(make(), 14, seed=0)
    run(make(), 6, seed=0).learner.save(tmp_path / "team")
    rest = run(QLearners.load(tmp_path / "team"), 8)
    np.testing.assert_equal(rest.history, {name: v[6:] for name, v in whole.history.items()})
    np.testing.assert_equal(rest.learner.state, whole.learner.state)
    assert make().start(grid(**changes), None).resumable
    assert not make().start(BaseParallelWrapper(grid()), None).resumable
