"""Under any of Gymnasium's wrappers, a learner gives the true answer or refuses."""

import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium import wrappers as w
from gymnasium.utils import EzPickle

import isl_envs  # noqa: F401
from isl_envs.training import train
from isl_envs.training.rl import A2C, DQN, PPO, SAC, MaskablePPO, RandomPolicy

pytest.importorskip("sb3_contrib")

TINY = {"net_arch": [4], "n_envs": 2}
LEARNERS = {
    "RandomPolicy": lambda **_: RandomPolicy(),
    "PPO": lambda **more: PPO(n_steps=4, n_epochs=1, **TINY | more),
    "A2C": lambda **more: A2C(n_steps=4, **TINY | more),
    "MaskablePPO": lambda **more: MaskablePPO(n_steps=4, n_epochs=1, **TINY | more),
    "DQN": lambda **more: DQN(learning_starts=4, batch_size=4, buffer_size=16, **TINY | more),
    "SAC": lambda **more: SAC(learning_starts=6, batch_size=4, buffer_size=16, **TINY | more),
}
WRAPPERS = {
    "Autoreset": w.Autoreset,
    "ClipAction": w.ClipAction,
    "DelayObservation": lambda env: w.DelayObservation(env, 2),
    "DiscretizeAction": lambda env: w.DiscretizeAction(env, 3),
    "DiscretizeObservation": lambda env: w.DiscretizeObservation(env, 2, multidiscrete=True),
    "DtypeObservation": lambda env: w.DtypeObservation(env, np.float64),
    "FlattenObservation": w.FlattenObservation,
    "FrameStackObservation": lambda env: w.FrameStackObservation(env, 2),
    "MaxAndSkipObservation": lambda env: w.MaxAndSkipObservation(env, 2),
    "NormalizeObservation": w.NormalizeObservation,
    "NormalizeReward": w.NormalizeReward,
    "RecordEpisodeStatistics": w.RecordEpisodeStatistics,
    "RescaleAction": lambda env: w.RescaleAction(env, np.float32(0), np.float32(5)),
    "RescaleObservation": lambda env: w.RescaleObservation(env, np.float32(-9), np.float32(-5)),
    "ReshapeObservation": lambda env: w.ReshapeObservation(env, (1, *env.observation_space.shape)),
    "StickyAction": lambda env: w.StickyAction(env, 0.5),
    "TimeAwareObservation": lambda env: w.TimeAwareObservation(w.TimeLimit(env, 99), flatten=False),
    "TimeLimit": lambda env: w.TimeLimit(env, 3),
    "TransformObservation": lambda env: w.TransformObservation(env, np.negative, None),
    "TransformReward": lambda env: w.TransformReward(env, lambda reward: -reward),
    "ClipReward": lambda env: w.ClipReward(env, -0.5, 0.5),
}  # fmt: skip
REWARDS = {"TransformReward": np.negative, "ClipReward": lambda paid: np.clip(paid, -0.5, 0.5)}


def bowl(x):
    return float(np.sum((x - 1) ** 2))


ENVS = {
    "Pendulum": lambda: gym.make("Pendulum-v1", max_episode_steps=6),
    "MountainCar": lambda: gym.make("MountainCar-v0", max_episode_steps=6),
    "Sphere": lambda: gym.make("isl/Sphere-v0", dim=2, budget=6, instance=0),
    "Objective": lambda: gym.make("isl/Objective-v0", fun=bowl, bounds=[(-5, 5)] * 2, budget=18),
    "Stepwise": lambda: gym.make("isl/StepwisePruning-v0", hidden=1, retrain_steps=1, max_steps=3),
}
REFUSALS = "relative=False|needs .* actions|action_masks|finite and distinct"


class Ledger(gym.Wrapper):
    """Lies beneath the wrapper under test, and so knows what really happened."""

    def reset(self, **arguments):
        self.paid, self.values = [], []
        return super().reset(**arguments)

    def step(self, action):
        outcome = super().step(action)
        self.paid.append(outcome[1])
        self.values.append(outcome[4].get("value", outcome[4].get("risk")))
        return outcome


def check(name, wrapper, algorithm):
    """Return whether the learner ran."""
    ledger = Ledger(ENVS[name]())
    try:
        env = WRAPPERS[wrapper](ledger)
    except (AssertionError, TypeError, ValueError, gym.error.Error):
        return False  # it is not for such spaces
    learner = LEARNERS[algorithm](**{} if name == "Objective" else {"train_steps": 8})
    try:
        result = train(env, learner, seed=0)
    except ValueError as error:
        assert pytest.RaisesExc(match=REFUSALS).matches(error), error
        return False
    if "best" in result.metrics:
        assert result.metrics["best"] == min(ledger.values)
        assert result.metrics["evaluations"] == len(ledger.values)
        if name == "Objective":
            assert bowl(result.learner.state["best_point"]) == result.metrics["best"]
    elif "risk" in result.metrics:
        assert result.metrics["risk"] == pytest.approx(ledger.values[-1])
    else:
        rewards = REWARDS.get(wrapper, np.array)
        assert result.metrics["reward"] == pytest.approx(rewards(ledger.paid).sum())
        assert result.learner.evaluate(env, 1) == pytest.approx(rewards(ledger.paid).sum())
    return True


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_the_reported_figures_are_what_happened(wrapper):
    """Every wrapper meets every environment, and the learners take turns."""
    if wrapper.startswith("Discretize") and not hasattr(w, wrapper):
        pytest.skip("This Gymnasium is older than the wrapper.")
    algorithms, first = list(LEARNERS), list(WRAPPERS).index(wrapper)
    ran = [check("Pendulum", wrapper, "PPO")]
    ran += [check(name, wrapper, algorithms[i % 6]) for i, name in enumerate(ENVS, first)]
    assert ran[0]


class Bandit(gym.Env):
    """Ten times, it shows one of two observations, and pays 1 for the action that goes with it."""

    def __init__(self, space=None, shown=None, actions=None, right=(0, 1)):
        self.observation_space = spaces.Box(0, 1, (2,)) if space is None else space
        self.action_space = spaces.Discrete(2) if actions is None else actions
        self.shown, self.right = np.eye(2, dtype="f") if shown is None else shown, right

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = 10
        return self._show(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        reward = float(np.array_equal(action, self.right[self.case]))
        self.left -= 1
        return self._show(), reward, not self.left, False, {}

    def _show(self):
        self.case = int(self.np_random.integers(2))
        return self.shown[self.case]


def pixels(*shape):
    images = np.zeros((2, *shape), np.uint8)
    images[0].flat[1] = images[1].flat[-2] = 255
    return spaces.Box(0, 255, shape, np.uint8), images


def learned(env, algorithm="PPO", **more):
    settings = {"gamma": 0, "net_arch": [], "learning_rate": 0.1, "n_envs": 8, "train_steps": 320}
    learner = {
        "PPO": PPO(n_steps=4, n_epochs=2, **settings | more),
        "DQN": DQN(
            learning_starts=16,
            batch_size=32,
            train_freq=1,
            **settings | {"learning_rate": 0.03} | more,
        ),
    }[algorithm]
    return train(env, learner, seed=0).learner


OBSERVATIONS = {
    "channels last": pixels(4, 4, 3),
    "channels first": pixels(3, 4, 4),
    "grey": pixels(4, 4),
    "Discrete with a start": (spaces.Discrete(2, start=-1), [-1, 0]),
    "MultiDiscrete with a start": (spaces.MultiDiscrete([2, 2], start=[5, 5]), [[5, 6], [6, 6]]),
    "MultiBinary": (spaces.MultiBinary([1, 2]), [[[0, 1]], [[1, 0]]]),
    "a scalar": (spaces.Box(-1, 1, ()), np.float32([-1, 1])),
    "Tuple": (spaces.Tuple([spaces.Discrete(1), spaces.Discrete(2)]), [(0, 0), (0, 1)]),
    "Dict": (spaces.Dict(image=pixels(2, 2, 1)[0]), [{"image": a} for a in pixels(2, 2, 1)[1]]),
}


@pytest.mark.parametrize("algorithm", ["PPO", "DQN"])
@pytest.mark.parametrize("kind", OBSERVATIONS)
def test_every_kind_of_observation_is_learned_from(kind, algorithm):
    env = Bandit(*OBSERVATIONS[kind])
    assert learned(env, algorithm).evaluate(env, 1) == 10


@pytest.mark.parametrize(
    ("space", "right"),
    [
        (spaces.Discrete(2, start=7), [8, 7]),
        (spaces.MultiDiscrete([[2], [2]], start=[[-3], [4]]), [[[-3], [5]], [[-2], [4]]]),
        (spaces.MultiBinary([1, 2]), [[[0, 1]], [[1, 1]]]),
        (spaces.Box(0, 1, (1,), np.int64), [[1], [0]]),
    ],
    ids=str,
)
def test_every_kind_of_action_is_learned(space, right):
    env = Bandit(actions=space, right=right)
    assert learned(env).evaluate(env, 1) == 10


def test_a_policy_keeps_the_statistics_that_it_learned_under(tmp_path):
    def far_from_zero():
        return Bandit(spaces.Box(0, 2000, (1,)), np.float32([[1000], [1001]]))

    env = w.NormalizeObservation(far_from_zero())
    learned(env).save(tmp_path / "policy.npz")
    policy = PPO.load(tmp_path / "policy.npz")
    assert policy.state["normalizer.0.mean"] == pytest.approx(1000.5, abs=0.1)
    assert (policy.evaluate(env, 3) == 10).all()
    assert env.obs_rms.count < 1 and env.update_running_mean
    with pytest.raises(ValueError, match="NormalizeObservation"):
        policy.evaluate(far_from_zero())


def locked():
    env = Bandit()
    env.lock = threading.Lock()
    return env


def peeking():
    inner = Bandit()
    inner.reset(seed=0)
    return w.TransformObservation(inner, lambda _: inner.shown[inner.case], None)


class Rebuilt(Bandit, EzPickle):
    def __init__(self):
        Bandit.__init__(self)
        EzPickle.__init__(self)


def changed_after_construction():
    env = Rebuilt()
    env.shown = env.shown[::-1]
    return env


@pytest.mark.parametrize("make_env", [locked, peeking, changed_after_construction])
def test_what_cannot_be_copied_truly_is_refused_or_trained_on_itself(make_env):
    with pytest.raises(ValueError, match="n_envs=1"):
        learned(make_env())
    assert learned(make_env(), "DQN", n_envs=1, train_steps=80).evaluate(make_env(), 1) == 10


def test_an_environment_that_holds_a_lock_is_made_anew_from_its_spec():
    env = gym.make(gym.envs.registration.EnvSpec("Locked-v0", locked))
    assert learned(env).evaluate(env, 1) == 10


def test_only_the_scored_episode_is_recorded():
    class Drawn(Bandit):
        metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
        render_mode = "rgb_array"

        def render(self):
            frames.append(self)

    frames = []
    learned(w.TimeLimit(w.RenderCollection(Drawn()), 99), train_steps=32)
    assert len(frames) == 11


def test_a_reward_that_is_not_a_number_stops_training():
    with pytest.raises(ValueError, match="Rewards must be finite"):
        learned(w.TransformReward(Bandit(), lambda _: np.nan))
