"""Games that are not ours: any spaces, agents that differ, and episodes of any length."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import ParallelEnv
from torch import nn

from isl_envs import as_parallel
from isl_envs.agents import IPPO, MAPPO
from isl_envs.training import train

BIT = spaces.Discrete(2)
IMAGE = spaces.Box(0, 255, (1, 3, 3), np.uint8)


class Echo(ParallelEnv):
    """Each agent is shown one of two cues, and is paid for the action that goes with it."""

    def __init__(self, *agents, steps=4):
        self.metadata, self.render_mode, self.steps = {}, None, steps
        self.rules = {f"agent_{i}": agent for i, agent in enumerate(agents)}
        self.possible_agents = list(self.rules)

    def observation_space(self, agent):
        return self.rules[agent][0]

    def action_space(self, agent):
        return self.rules[agent][2]

    def reset(self, seed=None, options=None):
        self.random, self.time = np.random.default_rng(seed), 0
        self.agents = self.possible_agents[:]
        return self.show(), {agent: {} for agent in self.agents}

    def show(self):
        self.cues = {agent: self.random.integers(2) for agent in self.agents}
        return {agent: self.rules[agent][1][cue] for agent, cue in self.cues.items()}

    def step(self, actions):
        rewards = {}
        for agent, action in actions.items():
            _, _, space, answers = self.rules[agent]
            assert action in space
            taken, wanted = (
                spaces.flatten(space, each) for each in (action, answers[self.cues[agent]])
            )
            rewards[agent] = -float(abs(taken - wanted).sum())
        self.time += 1
        seen, over = self.show(), self.time == self.steps
        self.agents = [] if over else self.agents
        return (
            seen,
            rewards,
            dict.fromkeys(seen, over),
            dict.fromkeys(seen, False),
            {a: {} for a in seen},
        )


PLAIN = BIT, [0, 1], spaces.Discrete(3, start=5), [7, 5]
PIXELS = IMAGE, np.uint8([np.eye(3)[None] * 255, np.zeros((1, 3, 3))]), BIT, [1, 0]
NESTED = (
    spaces.Dict(a=spaces.MultiDiscrete([2, 3]), b=spaces.Box(-1, 1, (1,))),
    [{"a": np.array([cue, 2]), "b": np.float32([0.5])} for cue in (0, 1)],
    spaces.Tuple([spaces.MultiDiscrete([2, 3], start=[1, 0]), spaces.MultiBinary(2)]),
    [(np.array([1, 2]), np.int8([0, 1])), (np.array([2, 0]), np.int8([1, 1]))],
)
STEERING = BIT, [0, 1], spaces.Box(100, 102, (2,)), np.float32([[100.5, 101], [101.5, 100.2]])
QUICK = {"n_envs": 4, "learning_rate": 0.003, "gamma": 0.0, "n_epochs": 4}


@pytest.mark.parametrize("learner", [IPPO(**QUICK), MAPPO(shared=False, **QUICK)])
def test_agents_with_different_spaces_each_learn_their_own_answers(learner):
    env = Echo(PLAIN, PIXELS, NESTED, PLAIN)
    trained = train(env, learner, rounds=8, seed=0).learner
    assert trained.evaluate(env, 5).tolist() == [0] * 5
    assert len(trained.weights) == (3 if learner.shared else 4)


def test_continuous_actions_are_learned_in_their_own_units():
    env = Echo(STEERING, STEERING, steps=1)
    trained = train(env, IPPO(**QUICK), agent_steps=4000, seed=0).learner
    assert trained.evaluate(env, 10).mean() > -0.4  # the middle of the box scores -1.8


def test_a_convolution_of_the_users_gets_images_scaled_to_one():
    def network(shape, outputs):
        module = nn.Sequential(
            nn.Conv2d(shape[0], 4, 2), nn.ReLU(), nn.Flatten(), nn.Linear(16, outputs)
        )
        module.register_forward_pre_hook(lambda _, inputs: brightest.append(inputs[0].max().item()))
        return module

    brightest, env = [], Echo(PIXELS, PIXELS)
    trained = train(env, IPPO(network=network, **QUICK), rounds=4, seed=0).learner
    assert trained.evaluate(env, 5).tolist() == [0] * 5
    assert max(brightest) == 1


def test_a_masked_action_is_never_taken():
    class Strict(Echo):
        def step(self, actions):
            assert all(action != self.cues[agent] for agent, action in actions.items())
            return super().step(actions)

    space = spaces.Dict(a=BIT, action_mask=spaces.MultiBinary(3))
    cues = [{"a": 0, "action_mask": np.int8(np.arange(3) != cue)} for cue in (0, 1)]
    env = Strict((space, cues, spaces.Discrete(3), [2, 0]), steps=100)
    assert train(env, IPPO(**QUICK), rounds=3, seed=0).learner.evaluate(env, 1).tolist() == [0]


@pytest.mark.parametrize(
    ("steps", "taken", "updates"), [(1, 64, 1), (50, 100, 2), (1000, 1000, 16)]
)
def test_every_step_of_an_episode_of_any_length_is_learned_from(steps, taken, updates):
    result = train(Echo(PLAIN, steps=steps), IPPO(n_envs=2, n_epochs=1, batch_size=999), rounds=1)
    assert (result.metrics["agent_steps"], *result.learner.state["updates"]) == (taken, updates)


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ((spaces.Sequence(BIT), *PLAIN[1:]), "fixed size"),
        ((BIT, [0, 1], spaces.Text(3), "ab"), "need actions that are"),
        ((spaces.Box(-1, 1, (1,)), np.float32([[np.nan]] * 2), *PLAIN[2:]), "not finite"),
        ((BIT, [0, 1], STEERING[2], np.float32([[np.inf] * 2] * 2)), "Rewards must be finite"),
    ],
)
def test_what_cannot_be_learned_is_refused(agent, message):
    with pytest.raises(ValueError, match=message):
        train(Echo(agent), IPPO(), rounds=1)


def test_two_foragers_learn_to_load_together():
    """Random play scores under 0.1."""
    env = as_parallel(gym.make("lbforaging:Foraging-5x5-2p-1f-coop-v3", disable_env_checker=True))
    trained = train(env, IPPO(), agent_steps=80_000, seed=0).learner
    assert trained.evaluate(env, 30, greedy=False).mean() > 0.7
