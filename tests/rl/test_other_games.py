import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper

from isl_envs import collect_v0, growable
from isl_envs.training import Every, train
from isl_envs.training.rl import A2C, DQN, PPO, SAC, MaskablePPO, RandomPolicy

torch = pytest.importorskip("torch")
pytest.importorskip("sb3_contrib")

LINEAR = {"net_arch": [], "learning_rate": 0.05}


class Game(ParallelEnv):
    """Each agent plays between two steps of its own, and earns 1 for its right action."""

    metadata = {}  # noqa: RUF012

    def __init__(self, agents, truncates=False):
        """`agents` has each one's first step, last step, spaces and right action."""
        self.table, self.truncates = agents, truncates
        self.possible_agents = list(agents)

    def observation_space(self, agent):
        return self.table[agent][2]

    def action_space(self, agent):
        return self.table[agent][3]

    def reset(self, seed=None, options=None):
        self.time = 0
        return self._seen([]), {}

    def step(self, actions):
        assert actions.keys() == set(self.agents)
        assert all(self.action_space(agent).contains(each) for agent, each in actions.items())
        self.time += 1
        seen = self._seen(self.agents)
        rewards = {a: float(np.allclose(each, self.table[a][4])) for a, each in actions.items()}
        ended = {agent: agent not in self.agents for agent in seen}
        flags = ended, dict.fromkeys(seen, False)
        return seen, rewards, *(flags[::-1] if self.truncates else flags), {a: {} for a in seen}

    def _seen(self, before):
        self.agents = [
            a for a, (first, last, *_) in self.table.items() if first <= self.time < last
        ]
        return {agent: self._constant(agent) for agent in [*before, *self.agents]}

    def _constant(self, agent):
        space = self.observation_space(agent)
        space.seed(0)
        return space.sample()


ONE = spaces.Discrete(1)
PAIR = spaces.MultiDiscrete([2, 3], start=[1, -1])
IMAGE = spaces.Box(0, 255, (3, 3, 3), np.uint8)
NESTED = spaces.Dict(a=spaces.Tuple([spaces.Discrete(3, start=5), IMAGE]), b=spaces.MultiBinary(2))


def crowd(last=(PAIR, [2, 0])):
    return Game({
        "early": (0, 2, ONE, spaces.Discrete(3, start=-1), -1),
        "steady": (0, 5, ONE, spaces.Discrete(3, start=-1), 1),
        "late": (3, 6, NESTED, *last),
    })  # fmt: skip


@pytest.mark.parametrize(
    ("learner", "env"),
    [
        (PPO(n_steps=6, n_envs=1, n_epochs=2, gamma=0, **LINEAR), crowd()),
        (A2C(n_steps=6, n_envs=1, gamma=0, **LINEAR), crowd()),
        (
            DQN(gamma=0, train_freq=1, learning_starts=20, exploration_steps=99, **LINEAR),
            crowd((spaces.Discrete(2), 1)),
        ),
    ],
    ids=["PPO", "A2C", "DQN"],
)
def test_agents_who_come_go_and_differ_each_learn_from_their_own_steps(learner, env):
    result = train(env, learner, rounds=80, seed=0)
    state = result.learner.state
    assert (state["counters"][0], state["role1.counters"][0]) == (80 * 7, 80 * 3)
    assert result.metrics["agent_steps"] == 80 * 10
    assert result.learner.evaluate(env, 1) == 10


@pytest.mark.parametrize("truncates", [True, False])
@pytest.mark.parametrize("algorithm", ["PPO", "DQN"])
def test_values_bootstrap_through_a_truncation_and_stop_at_a_termination(algorithm, truncates):
    """One step that pays 1 is worth 1 / (1 - γ) if it would have gone on, and otherwise 1."""
    agents = dict.fromkeys(range(16), (0, 1, ONE, ONE, 0))
    learner = {
        "PPO": PPO(n_steps=2, n_epochs=3, gamma=0.5, agent_ids=False, **LINEAR),
        "DQN": DQN(
            train_freq=1, learning_starts=0, target_update_interval=16, batch_size=4, gamma=0.5,
            agent_ids=False, **LINEAR,
        ),
    }[algorithm]  # fmt: skip
    state = train(Game(agents, truncates), learner, rounds=90, seed=0).learner.state
    layer = {"PPO": "policy.value_net", "DQN": "policy.q_net.q_net.0"}[algorithm]
    value = state[f"{layer}.weight"].sum() + state[f"{layer}.bias"].sum()
    assert value == pytest.approx(2 if truncates else 1, abs=0.1)


def test_random_actions_come_from_each_agents_own_space():
    env = crowd()
    env.table["early"] = (0, 2, ONE, spaces.Discrete(9, start=4), 4)
    env.table["late"] = (3, 6, ONE, spaces.Box(2, 3), 0)
    scores = RandomPolicy().evaluate(env, 300)
    assert scores.mean() == pytest.approx(2 / 9 + 5 / 3, abs=0.2)
    np.testing.assert_array_equal(scores[:5], RandomPolicy().evaluate(env, 5))


@pytest.mark.parametrize("learner", [RandomPolicy(), MaskablePPO(n_steps=2)], ids=repr)
def test_a_team_keeps_to_the_masks_in_its_observations(learner):
    only_third = spaces.Box(np.array([0, 0, 1]), np.array([0, 0, 1]), dtype=np.int8)
    env = Game({"agent": (0, 9, spaces.Dict(action_mask=only_third), spaces.Discrete(3), 2)})
    result = train(env, learner, rounds=5, seed=0)
    assert (result.history["reward"] == 9).all()
    assert result.learner.evaluate(env, 1, greedy=False) == 9


def tag(n, **settings):
    simple_tag = pytest.importorskip("mpe2.simple_tag_v4")
    return simple_tag.parallel_env(num_adversaries=n, max_cycles=5, **settings)


def pursuit(n):
    pytest.importorskip("pygame")
    from pettingzoo import make

    return make("parallel", "sisl/pursuit-v6", n_pursuers=n, n_evaders=2, max_cycles=5)


def foraging(n):
    pytest.importorskip("lbforaging")
    return gym.make("Foraging-5x5-2p-1f-v3", players=n, max_episode_steps=5)


def warehouse(n):
    pytest.importorskip("rware")
    return gym.make("rware-tiny-2ag-v2", n_agents=n, msg_bits=1, max_steps=5)


def collect(**settings):
    small = {"size": 6, "tokens": 6, "max_agents": 4, "initial_agents": 2, "max_cycles": 5}
    return collect_v0.parallel_env(**small | settings)


def grown(make_env):
    return lambda: growable(make_env, 4, 2, blocks=lambda n, agent: [])


QUICK = {"batch_size": 16, "net_arch": [8]}
QUICK_PPO = PPO(n_steps=2, n_epochs=1, **QUICK)
GAMES = {
    "simple_tag": (grown(tag), DQN(learning_starts=10, train_freq=1, **QUICK)),
    "continuous": (
        grown(lambda n: tag(n, continuous_actions=True)),
        SAC(learning_starts=30, **QUICK),
    ),
    "pursuit": (grown(pursuit), QUICK_PPO),
    "lbforaging": (grown(foraging), A2C(n_steps=2)),
    "rware": (grown(warehouse), QUICK_PPO),
    "Collect": (lambda: collect(turnover=0.2), PPO(n_envs=3, n_steps=4, n_epochs=1, **QUICK)),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("game", GAMES)
def test_a_growing_team_resumes_exactly_and_plays_at_any_size(game, tmp_path):
    make_env, learner = GAMES[game]
    whole = train(make_env(), learner, schedule=Every(3), rounds=5, seed=0)
    assert whole.learner.state["counters"][1] > 0  # updates
    assert np.diff(whole.history["population"]).tolist() == [0, 0, 1, 0]

    half = train(make_env(), learner, schedule=Every(3), rounds=3, seed=0).learner
    half.save(tmp_path / "half.npz")
    assert half.copy().start(make_env(), None).resumable
    rest = train(make_env(), half.load(tmp_path / "half.npz"), schedule=Every(3), rounds=2)
    np.testing.assert_equal(rest.learner.state, whole.learner.state)
    assert len(next(half.play(make_env(), num_agents=4)).actions) == 4


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_waiting_steps_resume_in_the_types_of_any_release_of_stable_baselines3(dtype):
    env = BaseParallelWrapper(collect())
    half = train(env, PPO(n_steps=1000), rounds=1, seed=0).learner
    other, actions = half.copy(), half.state["rollout.actions"]
    other.state["rollout.actions"] = actions.astype(dtype)
    expected, resumed = (train(env, each, rounds=1).learner.state for each in (half, other))
    np.testing.assert_equal(resumed, expected)

    other.state["rollout.actions"] = actions.astype(float) + 0.1
    with pytest.raises(ValueError, match=r"rollout\.actions"):
        train(env, other, rounds=1)


def test_copies_in_a_batch_count_live_agents_only():
    env = collect(join_steps=[1], leave_steps=[2, 3])
    steps = sum(len(step.actions) for step in RandomPolicy().play(env))
    batched = train(env, PPO(n_envs=3), rounds=2, seed=0)
    assert batched.metrics["agent_steps"] == batched.learner.state["counters"][0] == 6 * steps
    wrapped = train(BaseParallelWrapper(env), PPO(), rounds=2, seed=0)
    assert wrapped.metrics["agent_steps"] == 2 * steps
    assert len(batched.learner.evaluate(BaseParallelWrapper(env), 1)) == 1


def test_the_grids_settings_stay_on_the_grid():
    learner = PPO()
    elsewhere = learner.copy().start(tag(1), None).team.settings
    assert elsewhere["reward_scale"] == 1
    assert not elsewhere["timed"]


@pytest.mark.parametrize(
    ("learner", "env", "message"),
    [
        (DQN(), crowd(), "Discrete actions, not MultiDiscrete. PPO"),
        (PPO(), crowd((spaces.Tuple([ONE, ONE]), 0)), "Tuple actions.*TransformAction"),
        (PPO(), Game({"a": (0, 1, spaces.Text(4), ONE, 0)}), "Text observations.*Filter"),
        (PPO(n_envs=4), crowd(), "n_envs.*n_steps"),
    ],
)
def test_what_cannot_work_is_refused_with_a_way_out(learner, env, message):
    with pytest.raises(ValueError, match=message):
        train(env, learner, rounds=1)
    assert not getattr(env, "time", 0)


def test_a_policy_is_refused_where_a_kind_of_agent_is_missing():
    trained = train(crowd(), PPO(), rounds=1, seed=0).learner
    fewer = Game({"early": crowd().table["early"]})
    with pytest.raises(ValueError, match="2 kinds of agent"):
        trained.evaluate(fewer)
