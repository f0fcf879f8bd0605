import gymnasium as gym
import numpy as np
import pytest

import isl_envs  # noqa: F401
from isl_envs.training import Every, train
from isl_envs.training.rl import DQN, PPO, SAC, MaskablePPO, RandomPolicy

pytest.importorskip("sb3_contrib")

BRIEF = {"train_steps": 64, "n_envs": 2, "batch_size": 16}
QUICK_PPO = PPO(**BRIEF, n_steps=16)
QUICK_SAC = SAC(**BRIEF, learning_starts=16, buffer_size=50)
TINY = {"data": "iris", "hidden": 3}
CASES = {
    "PPO on a benchmark": (QUICK_PPO, "isl/Ackley-v0", {"dim": 3, "budget": 21, "instance": 0}),
    "SAC on a benchmark": (QUICK_SAC, "isl/Ackley-v0", {"dim": 3, "budget": 21, "instance": 0}),
    "PPO in control": (QUICK_PPO, "isl/SwarmControl-v0", {"dim": 3, "budget": 60, "instance": 0}),
    "PPO pruning": (PPO(n_envs=8), "isl/Pruning-v0", TINY | {"budget": 101}),
    "SAC pruning": (SAC(n_envs=30), "isl/Pruning-v0", TINY | {"budget": 201}),
    "MaskablePPO": (MaskablePPO(**BRIEF, n_steps=16), "isl/StepwisePruning-v0", TINY),
    "DQN elsewhere": (DQN(**BRIEF, learning_starts=16), "FrozenLake-v1", {}),
    "one controller": (QUICK_PPO, "isl/TokenGrid-v0", {"size": 4, "max_agents": 2}),
}


@pytest.mark.parametrize("case", CASES)
def test_runs_repeat_save_and_have_the_columns_of_the_random_baseline(case, tmp_path):
    learner, env_id, settings = CASES[case]
    first, again, guess = (
        train(gym.make(env_id, **settings), each, seed=0)
        for each in (learner, learner, RandomPolicy())
    )
    np.testing.assert_equal((first.history, first.metrics), (again.history, again.metrics))
    np.testing.assert_equal(first.learner.state, again.learner.state)
    assert first.history.keys() == guess.history.keys()
    if "budget" in settings:
        assert {result.history["evaluations"][-1] for result in (first, guess)} == {
            settings["budget"]
        }

    first.learner.save(tmp_path / "model.npz")
    kept, loaded = (
        train(gym.make(env_id, **settings), each)
        for each in (first.learner, type(learner).load(tmp_path / "model.npz"))
    )
    assert kept.metrics == loaded.metrics
    np.testing.assert_equal(kept.learner.state, loaded.learner.state)


OPTIMA = []


class Spy(gym.Wrapper):
    def reset(self, **arguments):
        outcome = super().reset(**arguments)
        inner = self.unwrapped
        OPTIMA.append(tuple((inner if hasattr(inner, "optimum") else inner.problem).optimum))
        return outcome


@pytest.mark.parametrize("case", ["PPO on a benchmark", "PPO in control"])
def test_the_scored_instance_is_never_trained_on(case):
    learner, env_id, settings = CASES[case]
    OPTIMA.clear()
    trained = train(Spy(gym.make(env_id, **settings)), learner, seed=0).learner
    scored, *practised = OPTIMA
    assert len(set(practised)) == len(practised) >= 4
    assert scored not in practised

    OPTIMA.clear()
    further = train(Spy(gym.make(env_id, **settings)), trained, seed=1)
    assert [scored] == OPTIMA
    assert further.metrics["training_steps"] == 64


@pytest.mark.parametrize("learner", [PPO(), PPO(relative=False), SAC(batch_size=8), RandomPolicy()])
def test_on_the_users_function_every_evaluation_counts(learner):
    values = []

    def bowl(x):
        assert (np.abs(x) <= 2).all()
        values.append(float(x @ x))
        return values[-1]

    env = gym.make("isl/Objective-v0", fun=bowl, bounds=[(-2, 2)] * 2, budget=203)
    result = train(env, learner, seed=0)
    assert result.metrics["evaluations"] == len(values) == 203
    assert result.metrics["best"] == min(values) == bowl(result.learner.state["best_point"])


def test_ppo_finds_a_lower_risk_than_guessing_and_keeps_that_network():
    env = gym.make("isl/Pruning-v0", data="iris", hidden=5, budget=6000)
    guess, learned = (train(env, each, seed=0) for each in (RandomPolicy(), PPO()))
    assert learned.metrics["risk"] < guess.metrics["risk"]
    assert learned.metrics == env.unwrapped.metrics(learned.learner.state["weights"])


@pytest.mark.parametrize("learner", [RandomPolicy(), MaskablePPO(**BRIEF, n_steps=16)])
def test_masked_actions_are_never_taken(learner):
    class Strict(gym.Wrapper):
        def step(self, action):
            assert self.unwrapped.action_masks()[action]
            return super().step(action)

    result = train(Strict(gym.make("isl/StepwisePruning-v0", hidden=6)), learner, seed=0)
    assert (np.diff(result.history["connections"][:-1]) < 0).all()


@pytest.mark.parametrize(
    ("learner", "env_id", "settings", "message"),
    [
        (DQN(), "isl/Ackley-v0", {}, "Discrete actions"),
        (MaskablePPO(), "CartPole-v1", {}, "action_masks"),
        (PPO(agent_ids=True), "CartPole-v1", {}, "agent_ids"),
        (PPO(relative=True), "isl/Pruning-v0", TINY, "relative"),
        (PPO(train_steps=10), "isl/Schwefel-v0", {}, "train_steps"),
        (PPO(), "isl/SwarmControl-v0", {"function": "schwefel"}, "no other instances"),
    ],
)
def test_what_cannot_work_is_refused(learner, env_id, settings, message):
    with pytest.raises(ValueError, match=message):
        train(gym.make(env_id, **settings), learner)


def test_schedules_team_sizes_untrained_policies_and_vector_environments_are_refused():
    with pytest.raises(ValueError, match="no schedule"):
        train(gym.make("isl/Ackley-v0"), RandomPolicy(), schedule=Every(1))
    with pytest.raises(ValueError, match="for teams"):
        RandomPolicy().evaluate(gym.make("CartPole-v1"), num_agents=2)
    with pytest.raises(ValueError, match="untrained"):
        PPO().evaluate(gym.make("CartPole-v1"))
    with pytest.raises(ValueError, match="one Gymnasium environment"):
        train(gym.make_vec("isl/Ackley-v0", 2), RandomPolicy())
