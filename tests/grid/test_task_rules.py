"""Collect, Deliver and Lift against a plain statement of their rules."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

from isl_envs import collect_v0, deliver_v0, lift_v0, rng

TASKS = {"collect": collect_v0, "deliver": deliver_v0, "lift": lift_v0}
MOVES = [(-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)]


def cells_of(mask):
    return set(map(tuple, np.argwhere(mask).tolist()))


class PlainTask:
    """It borrows only the environment's random numbers, and the order that they give."""

    def __init__(self, task, env, tokens, view, needed):
        self.task, self.count, self.view, self.needed = task, tokens, view, needed
        state = env.state()
        self.shape, self.floor = state.shape[:2], cells_of(state[..., 2] == 0)
        self.tokens, self.depot = cells_of(state[..., 0]), cells_of(state[..., 3])
        self.centre = np.mean(list(self.depot), axis=0)
        self.reach = max(*self.centre, *(np.array(self.shape) - 1 - self.centre))
        self.places, self.carriers = {}, set()

    def free(self):
        return self.floor - self.depot - self.tokens - set(self.places.values())

    def join(self, agent, observation):
        place = tuple(np.rint(self.centre - observation[-3:-1] * self.reach).astype(int).tolist())
        assert place in self.free()
        self.places[agent] = place

    def take(self, cell):
        self.tokens.remove(cell)
        while len(self.tokens) < self.count:
            shares = rng.uniform_pair(np.uint64(rng.reserve(self.stream, 1)), 0)
            self.tokens |= {tuple(int(x) for x in np.multiply(shares, self.shape))} & self.free()

    def step(self, actions, order, stream):
        self.stream, rewards = stream, dict.fromkeys(actions, 0.0)
        for agent in order:
            cell = tuple(np.add(self.places[agent], MOVES[actions[agent]]).tolist())
            if cell in self.floor and not (self.task == "deliver" and cell in self.places.values()):
                self.places[agent] = cell
            cell = self.places[agent]
            present = [other for other, place in self.places.items() if place == cell]
            if self.task != "deliver":
                if cell in self.tokens and len(present) >= self.needed:
                    self.take(cell)
                    for other in present:
                        rewards[other] += 1 / len(present)
            elif agent in self.carriers:
                if cell in self.depot:
                    self.carriers.remove(agent)
                    rewards[agent] = 1
            elif cell in self.tokens:
                self.carriers.add(agent)
                self.take(cell)
        return rewards

    def observe(self, agent, place):
        others = Counter(cell for other, cell in self.places.items() if other != agent)
        seen = []
        for offset in np.ndindex(2 * self.view + 1, 2 * self.view + 1):
            cell = place[0] + offset[0] - self.view, place[1] + offset[1] - self.view
            seen += cell in self.tokens, min(others[cell] / self.needed, 1), cell not in self.floor
        return [*seen, *(self.centre - place) / self.reach, agent in self.carriers]


def shuffled(order, stream):
    draws = np.uint64(rng.reserve(stream, len(order)))
    for turn in range(len(order)):
        other = (int(rng.bits(draws, turn)) >> 32) * (turn + 1) >> 32
        order[turn], order[other] = order[other], order[turn]
    return order


@pytest.mark.parametrize("task", TASKS)
@given(
    seed=st.integers(0, 10**6),
    view=st.integers(1, 3),
    reward=st.sampled_from(["global", "local"]),
    floor=st.sampled_from(
        [{"size": 5}, {"walls": "......\n#...#.\n#.....\n..##..", "depot": (0, 1)}]
    ),
    needed=st.integers(2, 3),
)
def test_episodes_follow_the_plain_rules(task, seed, view, reward, floor, needed):
    random = np.random.default_rng(seed)
    own = {"agents_per_token": needed} if task == "lift" else {}
    env = TASKS[task].parallel_env(
        max_agents=7, initial_agents=5, tokens=4, max_cycles=20, view=view, reward=reward,
        join_steps=random.integers(1, 20, 2), leave_steps=random.integers(1, 20, 2), **floor, **own,
    )  # fmt: skip
    observations = env.reset(seed=seed)[0]
    plain, total = PlainTask(task, env, 4, view, needed if own else 1), 0
    assert len(plain.tokens) == 4 and plain.tokens <= plain.floor - plain.depot
    for agent, seen in observations.items():
        plain.join(agent, seen)

    order = list(env.agents)
    while env.agents:
        actions, stream = {a: random.integers(5) for a in env.agents}, env.streams[0].copy()
        earned = plain.step(actions, shuffled(order, stream), stream)
        observations, rewards, terminations, truncations, infos = env.step(actions)
        total += (score := sum(earned.values()))
        paid = earned if reward == "local" else dict.fromkeys(earned, score)
        assert rewards == pytest.approx(dict.fromkeys(observations, 0) | paid, abs=1e-12)
        assert not any(terminations.values())

        places = dict(plain.places)
        leavers = {agent for agent in actions if truncations[agent] and env.agents}
        for agent in leavers:
            del plain.places[agent]
        returned = cells_of(env.state()[..., 0]) - plain.tokens
        assert len(returned) == len(leavers & plain.carriers) and returned <= plain.free()
        plain.tokens |= returned
        for agent in observations.keys() - actions.keys():
            plain.join(agent, observations[agent])
        if leavers or len(observations) > len(actions):
            order = list(env.agents)
        for agent, place in (places | plain.places).items():
            np.testing.assert_allclose(observations[agent], plain.observe(agent, place), atol=1e-6)
    assert next(iter(infos.values()))["collective_reward"] == pytest.approx(total)


def random_returns(env, copies):
    """[copy, slot], and each copy's score."""
    batch, random, returns = env.batch(copies), np.random.default_rng(0), 0
    batch.reset(range(copies))
    while batch.running:
        step = batch.step(random.integers(5, size=batch.live.shape))
        returns += step.rewards
    return returns, step.scores


@pytest.mark.parametrize(("task", "score"), [("collect", 315), ("deliver", 7.5), ("lift", 33.5)])
def test_random_play_scores_as_documented(task, score):
    scores = random_returns(TASKS[task].parallel_env(), 100)[1]
    assert scores.mean() == pytest.approx(score, abs=3 * stats.sem(scores))


@pytest.mark.parametrize("task", TASKS)
def test_no_number_gives_an_advantage(task):
    crowded = TASKS[task].parallel_env(size=5, max_agents=10, tokens=10, reward="local")
    returns = random_returns(crowded, 500)[0]
    assert returns.mean() > 0.3
    assert stats.friedmanchisquare(*returns.T).pvalue > 0.01


def test_all_orders_of_moving_are_equally_likely():
    batch = collect_v0.parallel_env(size=4, max_agents=4, tokens=1).batch(4800)
    batch.reset(range(4800))
    batch.step(np.zeros((4800, 4), int))
    counts = np.unique(batch.world.board.order, axis=0, return_counts=True)[1]
    assert len(counts) == 24 and stats.chisquare(counts).pvalue > 0.01


def test_tokens_and_agents_start_in_every_free_cell_alike_and_never_together():
    env, counts = collect_v0.parallel_env(size=4, max_agents=3, tokens=3), 0
    for seed in range(400):
        env.reset(seed=seed)
        held = env.state()[..., :2] > 0
        assert held.any(axis=2).sum() == 6
        counts += held
    assert not counts[1:3, 1:3].any()
    assert stats.chisquare(counts[counts > 0]).pvalue > 0.01 and (counts > 0).sum() == 24


def test_observations_do_not_depend_on_the_roster():
    small, large = (lift_v0.parallel_env(max_agents=n, initial_agents=8) for n in (8, 400))
    assert small.observation_space("agent_0") == large.observation_space("agent_0")
    assert small.observation_space("agent_0").shape == (5 * 5 * 3 + 3,)
    np.testing.assert_equal(small.reset(seed=1), large.reset(seed=1))


@given(size=st.integers(9, 40), rooms=st.integers(2, 8), corner=st.integers(0, 38) | st.none())
def test_rooms_are_connected_new_at_each_reset_and_can_be_filled(size, rooms, corner):
    rooms = min(rooms, (size + 1) // 5)
    floor = (size - rooms + 1) ** 2 + 2 * rooms * (rooms - 1)
    depot = None if corner is None else (corner % (size - 1),) * 2
    settings = {"size": size, "rooms": rooms, "depot": depot, "max_agents": 10}
    env, maps = deliver_v0.parallel_env(**settings, tokens=floor - 14), set()
    for seed in (0, None, None, None):
        env.reset(seed=seed)
        _, _, walls, depot, _ = env.state().transpose(2, 0, 1) > 0
        assert ndimage.label(~walls)[1] == 1 and not (walls & depot).any()
        assert (env.state()[..., :4] > 0).sum(axis=2).tolist() == [[1] * size] * size
        maps.add(walls.tobytes())
    assert len(maps) > 1
    with pytest.raises(ValueError, match="free cells"):
        deliver_v0.parallel_env(**settings, tokens=floor - 13)


def test_a_full_map_with_turnover_never_runs_out_of_cells():
    env = deliver_v0.parallel_env(size=4, max_agents=6, tokens=6, turnover=0.5, max_cycles=40)
    assert random_returns(env, 50)[1].sum() > 0


@pytest.mark.parametrize(
    "walls",
    [
        "#....\n.....\n.....\n...##",
        "\ufeff#....\r\n.....\r\n.....\r\n...##\r\n\r\n",
        "\n    #....  \n    .....\n    .....\n    ...##\n    ",
        ["#....", ".....", ".....", "...##"],
        [[1, 0, 0, 0, 0], [0] * 5, [0] * 5, [0, 0, 0, 1.0, True]],
    ],
)
def test_a_map_can_be_written_in_many_ways(walls):
    env = deliver_v0.parallel_env(walls=walls, max_agents=2, tokens=2)
    assert cells_of(env.state()[..., 2]) == {(0, 0), (3, 3), (3, 4)}
    assert cells_of(env.state()[..., 3]) == {(1, 1), (1, 2), (2, 1), (2, 2)}
