import runpy
from pathlib import Path

import numpy as np
import pytest
import supersuit
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import wrappers

from isl_envs import collect_v0, token_grid_v0
from isl_envs.agents import IPPO, QLearners
from isl_envs.agents.roles import Roles
from isl_envs.training import Every, train
from isl_envs.training.rl import PPO, RandomPolicy

BENCHMARK = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "tuned_games.py")
GAMES = BENCHMARK["GAMES"]


class Guess(ParallelEnv):
    """Agent i is paid for taking its action `wanted[i]`, on each of its i + 1 steps."""

    metadata = {"can_grow": True}  # noqa: RUF012

    def __init__(self, actions, wanted, observations=None, first=None):
        self.actions, self.wanted, self.first = actions, wanted, first or len(wanted)
        self.space = spaces.Discrete(1) if observations is None else observations
        self.possible_agents, self.seen = list(range(len(wanted))), self.space.sample()

    def observation_space(self, agent):
        return self.space

    def action_space(self, agent):
        return self.actions[agent]

    def reset(self, seed=None, options=None):
        self.agents = self.possible_agents[: (options or {}).get("num_agents", self.first)]
        self.time = 0
        return dict.fromkeys(reversed(self.agents), self.seen), {}

    def step(self, actions):
        assert all(action in self.actions[agent] for agent, action in actions.items())
        rewards = {a: float(str(action) == str(self.wanted[a])) for a, action in actions.items()}
        ended = {agent: agent == self.time for agent in actions}
        self.agents, self.time = [agent for agent in actions if not ended[agent]], self.time + 1
        # Those who end see nothing more, and those who earn nothing are not mentioned.
        paid = {agent: reward for agent, reward in rewards.items() if reward}
        return dict.fromkeys(self.agents, self.seen), paid, ended, {}, {}


@pytest.mark.parametrize(
    "observations",
    [
        spaces.Discrete(3),
        spaces.MultiDiscrete([[2, 3], [2, 2]], start=[[1, -1], [0, 0]]),
        spaces.Dict(a=spaces.Box(-1, 1, (2,), np.int8), b=spaces.Tuple([spaces.MultiBinary(2)])),
    ],
    ids=lambda space: type(space).__name__,
)
def test_each_agent_learns_in_its_own_spaces_for_as_long_as_it_lives(observations):
    actions = [
        spaces.MultiDiscrete([2, 3], start=[0, 5]),
        spaces.Discrete(2, start=-1),
        spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(1)]),
    ]
    env = Guess(actions, [np.array([1, 6]), -1, (1, np.array([0], np.int8))], observations)
    result = train(env, QLearners(epsilon=1, gamma=0), rounds=60, seed=0)
    assert result.learner.evaluate(env, 2).tolist() == [1 + 2 + 3] * 2
    assert result.metrics["agent_steps"] == 60 * 6


def test_a_newcomer_learns_only_from_its_own_kind():
    few, many = spaces.Discrete(2), spaces.Discrete(3)
    env = Guess([few, many, few], [1, 2, 1], first=2)
    models = []

    def rule(new, members, returns, random):
        models.append(members.copy())
        return members[0]

    train(env, QLearners(social=rule, epsilon=1, gamma=0), schedule=Every(40), rounds=41, seed=0)
    assert [members.argmax(axis=2).tolist() for members in models] == [[[1]]]
    with pytest.raises(ValueError, match="3 of each kind"):
        train(Guess([few] * 2 + [many] * 3, [0] * 5, first=4), QLearners(), schedule=Every(1))


@pytest.mark.parametrize(
    ("observations", "actions", "message"),
    [
        (spaces.Box(0, 1, (2,)), spaces.Discrete(2), "observations that are.*IPPO"),
        (spaces.Box(0, 255, (84, 84, 3), np.uint8), spaces.Discrete(2), "cannot hold.*IPPO"),
        (spaces.Dict(action_mask=spaces.MultiBinary(2)), spaces.Discrete(2), "action_mask"),
        (spaces.Discrete(2), spaces.Box(0, 1, (2,)), "actions that are.*IPPO"),
    ],
)
def test_what_tables_cannot_hold_is_refused_before_any_episode(observations, actions, message):
    env = Guess([actions], [0], observations)
    with pytest.raises(ValueError, match=message):
        train(env, QLearners.tuned())
    assert not hasattr(env, "time")


class Meter(wrappers.BaseParallelWrapper):
    """Counts the tokens that really leave the grid."""

    collected = 0.0

    def step(self, actions):
        before = self.env.state()[..., 0].sum()
        result = self.env.step(actions)
        self.collected += (before - self.env.state()[..., 0].sum()) * self.env.token_values.max()
        return result


WRAPPERS = {
    "agent_indicator": supersuit.agent_indicator_v0,
    "frame_stack": lambda env: supersuit.frame_stack_v1(env, 2),
    "clip_reward": lambda env: supersuit.clip_reward_v0(env, 0, 0.01),
    "reward_lambda": lambda env: supersuit.reward_lambda_v0(env, lambda reward: -reward),
    "action_lambda": lambda env: supersuit.action_lambda_v1(env, lambda a, _: 3 - a, lambda s: s),
    "sticky_actions": lambda env: supersuit.sticky_actions_v0(env, 0.3),
    "ClipReward": lambda env: wrappers.ClipRewardParallelV1(env, 0, 0.01),
    "DelayObservation": lambda env: wrappers.DelayObservationParallelV1(env, 1),
    "FlattenObservation": wrappers.FlattenObservationParallelV1,
    "FrameSkip": lambda env: wrappers.FrameSkipParallelV1(env, 2),
    "PadActionSpace": wrappers.PadActionSpaceParallelV1,
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_under_a_wrapper_the_score_is_the_tokens_really_collected(wrapper):
    settings = {"size": 3, "max_agents": 3, "initial_agents": 1, "max_cycles": 5}
    meter = Meter(token_grid_v0.parallel_env(layout="clusters", reward="global", **settings))
    env = WRAPPERS[wrapper](meter)
    result = train(env, QLearners.tuned(), schedule=Every(1), rounds=4, seed=0)
    scores = [*result.history["reward"], *result.learner.evaluate(env, 2)]
    assert result.learner.size == 3
    assert 0 < sum(scores) == pytest.approx(meter.collected, 1e-5)


class Impatient(wrappers.BaseParallelWrapper):
    """Ends an episode after three steps, with no infos."""

    def step(self, actions):
        seen, rewards, terminations, _, _ = self.env.step(actions)
        return seen, rewards, terminations, dict.fromkeys(seen, self.world.steps == 3), {}


def test_a_team_reward_counts_once_in_an_episode_that_a_wrapper_ends():
    env = Impatient(collect_v0.parallel_env())
    paid = [step.rewards["agent_0"] for step in RandomPolicy().play(env)]
    assert len(paid) == 3
    assert RandomPolicy().evaluate(env, 1) == sum(paid) > 0


@pytest.mark.parametrize("learner", [QLearners, RandomPolicy, IPPO, PPO])
def test_an_agent_that_the_rewards_leave_out_earns_nothing(learner):
    env = Guess([spaces.Discrete(1)] * 2, [1, 0])
    result = train(env, learner(), rounds=1, seed=0)
    assert result.history["reward"] == result.learner.evaluate(env, 1) == 2


@pytest.mark.parametrize("learner", [RandomPolicy, IPPO, PPO])
def test_narrow_rewards_are_summed_in_full(learner):
    class Narrow(Guess):
        def step(self, actions):
            seen, _, *rest = super().step(actions)
            return seen, dict.fromkeys(actions, np.int8(100)), *rest

    env = Narrow([spaces.Discrete(1)] * 2, [0, 0])
    result = train(env, learner(), rounds=1, seed=0)
    assert result.history["reward"] == result.learner.evaluate(env, 1) == 300


@pytest.mark.parametrize("learner", [RandomPolicy, IPPO, PPO])
def test_idle_slots_are_refused(learner):
    with pytest.raises(ValueError, match="Idle slots"):
        train(collect_v0.fixed_slots_env(initial_agents=3), learner(), rounds=1)


@pytest.mark.parametrize(
    ("part", "value", "message"),
    [(0, bad, "observed") for bad in (-1, 9, 0.5, None)]
    + [(1, bad, "finite numbers") for bad in (np.nan, "1", None)],
)
def test_tables_refuse_what_a_wrapper_has_spoilt(part, value, message):
    class Spoiling(wrappers.BaseParallelWrapper):
        def step(self, actions):
            outcome = self.env.step(actions)
            outcome[part]["agent_1"] = value
            return outcome

    with pytest.raises(ValueError, match=message):
        train(Spoiling(token_grid_v0.parallel_env(size=3, max_agents=2)), QLearners(), rounds=1)


def test_a_wrapper_that_gives_one_agent_other_spaces_is_heeded():
    class Wider(wrappers.BaseParallelWrapper):
        def action_space(self, agent):
            return spaces.Discrete(4 + (agent == "agent_1"))

    env = wrappers.BaseParallelWrapper(Wider(token_grid_v0.parallel_env(max_agents=3)))
    assert Roles(env).numbers.tolist() == [0, 1, 0]


def test_a_wrapper_that_hides_scores_is_refused():
    env = wrappers.MultiEpisodeParallelEnv(token_grid_v0.parallel_env(), 2)
    with pytest.raises(ValueError, match="a round is one episode"):
        train(env, QLearners())


@pytest.mark.parametrize(
    "game",
    [
        "foraging together",
        "a goal that pays each",
        "one move",
        "a cost for each step",
        "a meeting",
        "slippery ice with holes",
        "tokens, and a wage",
        "tokens on ice with holes",
    ],
)
def test_in_a_game_that_defies_the_model_tuned_learners_are_just_their_tables(game):
    tuned, tables = (
        train(GAMES[game](), QLearners.tuned(planning=planning), rounds=50, seed=0)
        for planning in (True, False)
    )
    np.testing.assert_equal(tuned.history, tables.history)
    assert not tuned.metrics["planning"]


def test_plans_take_over_in_another_game_once_the_model_has_proved_right():
    env = GAMES["tokens alone"]()
    for rounds, planning in (20, False), (60, True):
        result = train(env, QLearners.tuned(), rounds=rounds, seed=0)
        assert result.metrics["planning"] == planning
    assert result.learner.evaluate(env, 3) == pytest.approx(0.7)
    env.metadata = {"pays_once": True}
    assert train(env, QLearners.tuned(), rounds=15, seed=0).history["reward"][-1] > 0.69


def test_a_reward_for_acting_together_is_found_although_plans_keep_agents_apart():
    results = [
        train(GAMES["tokens, and a meeting"](), QLearners.tuned(), rounds=250, seed=seed)
        for seed in range(3)
    ]
    assert not any(result.metrics["planning"] for result in results)
    assert all(result.history["reward"][-50:].mean() > 0.7 for result in results)  # all the tokens
