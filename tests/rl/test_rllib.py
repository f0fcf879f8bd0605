"""RLlib's checker and episode class need no Ray runtime, and none is started."""

import gymnasium as gym
import pytest

from isl_envs import collect_v0, growable, token_grid_v0

ray = pytest.importorskip("ray")
from ray.rllib.env.multi_agent_episode import MultiAgentEpisode  # noqa: E402
from ray.rllib.utils.pre_checks.env import check_multiagent_environments  # noqa: E402

from isl_envs.training.rl import RLlibEnv  # noqa: E402


def tag(adversaries):
    simple_tag = pytest.importorskip("mpe2.simple_tag_v4")
    return simple_tag.parallel_env(num_adversaries=adversaries, max_cycles=6)


SMALL = {"size": 6, "tokens": 12, "max_cycles": 9}
GAMES = {
    "joins": lambda: token_grid_v0.parallel_env(
        layout="clusters", size=4, max_agents=4, initial_agents=1, join_steps=[1, 3], max_cycles=9
    ),
    "leaves": lambda: collect_v0.parallel_env(max_agents=3, leave_steps=[1, 4], **SMALL),
    "the only agent is replaced": lambda: collect_v0.parallel_env(
        max_agents=1, turnover=0.5, **SMALL
    ),
    "different spaces": lambda: tag(2),
    "a roster that is not full": lambda: growable(tag, 3, 2, blocks=lambda n, agent: []),
}


@pytest.mark.parametrize("game", GAMES)
def test_rllib_records_each_agents_own_steps_and_rewards(game):
    check_multiagent_environments(RLlibEnv(GAMES[game]()))

    env, twin = RLlibEnv(GAMES[game]()), GAMES[game]()
    episode = MultiAgentEpisode(
        observation_space=env.observation_spaces,
        action_space=env.action_spaces,
        agent_to_module_mapping_fn=lambda *_: "shared",
    )
    seen, infos = env.reset(seed=3)
    episode.add_env_reset(observations=seen, infos=infos)
    twin.reset(seed=3)
    earned = {}
    while twin.agents:
        assert episode.get_agents_to_act() == set(twin.agents)
        actions = {agent: (episode.env_t + i) % 4 for i, agent in enumerate(twin.agents)}
        seen, rewards, terminations, truncations, infos = env.step(actions)
        episode.add_env_step(
            seen, actions, rewards, infos, terminateds=terminations, truncateds=truncations
        )
        paid = twin.step(actions)[1]
        for agent in actions:
            earned.setdefault(agent, []).append(paid[agent])
        assert episode.is_done == (not twin.agents)

    assert len(earned) > 1
    assert {agent: list(own.rewards) for agent, own in episode.agent_episodes.items()} == earned
    assert all(
        own.is_truncated and not own.is_terminated for own in episode.agent_episodes.values()
    )
    assert not ray.is_initialized()


def test_an_episode_in_which_all_terminate_is_terminated():
    pytest.importorskip("lbforaging")
    env = RLlibEnv(gym.make("Foraging-5x5-2p-1f-v3"))
    env.reset(seed=0)
    terminations = truncations = {"__all__": False}
    while not (terminations["__all__"] or truncations["__all__"]):
        _, _, terminations, truncations, _ = env.step(dict.fromkeys(env.agents, 0))
    assert all(terminations.values()) and not any(truncations.values())
