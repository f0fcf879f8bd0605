"""The rules of the paper's cooperative swarms. Particle i of each swarm makes up pair i."""

import math
from typing import NamedTuple

from isl_envs.agents.optimizers.moves import Coefficients, move
from isl_envs.arrays import Bools, Floats, Ints
from isl_envs.jit import kernel
from isl_envs.optimization.arithmetic import clip
from isl_envs.pruning.candidates import (
    CONNECTIONS,
    ERROR,
    EVALUATIONS,
    RISK,
    Scorer,
    score_candidates,
    zero_norm,
)
from isl_envs.rng import Stream, reserve, uniform, uniform_pair

BIT_SPEED_LIMIT = 4.0
TRAINS, PRUNES = 1, 2
LAUNCH_ERROR, WAITED, TURNS, SPENT = range(4)


class Pairs(NamedTuple):
    """A row for each pair."""

    positions: Floats
    velocities: Floats
    best_positions: Floats
    scores: Floats
    """The risk, error and connections of the best position under the pair's present mask."""
    bits: Bools
    bit_velocities: Floats
    best_bits: Bools
    masks: Bools


class Rules(NamedTuple):
    coefficients: Coefficients
    handover: float
    patience: int
    order: Ints
    ordered: bool
    most_connections: int
    active: int
    """`TRAINS`, `PRUNES`, or their sum."""


class Shared(NamedTuple):
    """What the swarms keep as a whole."""

    stream: Stream
    counters: Floats
    """The error at the last launch of training, the rounds since, the turns, the evaluations."""
    answer: Floats
    """The weights of the lowest risk seen, in units of the weight range."""
    answer_score: Floats


@kernel(allocates=False)
def lowest(scores: Floats) -> int:
    best, least = 0, scores[0]
    for i in range(1, len(scores)):
        if scores[i] < least:
            best, least = i, scores[i]
    return best


@kernel(allocates=False)
def leader(scores: Floats) -> int:
    """The pair of lowest risk: the paper's "best network architecture"."""
    return lowest(scores[:, RISK])


@kernel(allocates=False)
def move_training_swarm(pairs: Pairs, rules: Rules, stream: Stream) -> None:
    """One iteration of the real-valued swarm, whose fitness is the error alone."""
    best = pairs.best_positions[lowest(pairs.scores[:, ERROR])]
    for i in range(len(pairs.positions)):
        x, v, own_best = pairs.positions[i], pairs.velocities[i], pairs.best_positions[i]
        move(x, v, own_best, best, rules.coefficients, stream)


@kernel(allocates=False)
def move_bits(
    x: Bools, v: Floats, own: Bools, best: Bools, c: Coefficients, stream: Stream
) -> None:
    """Kennedy and Eberhart's binary move: a bit is 1 with probability sigmoid(velocity)."""
    draws = reserve(stream, 2 * len(x))
    for j in range(len(x)):
        u1, u2 = uniform_pair(draws, j)
        pull = c.cognitive * u1 * (own[j] - x[j]) + c.social * u2 * (best[j] - x[j])
        v[j] = clip(v[j] + pull, -BIT_SPEED_LIMIT, BIT_SPEED_LIMIT)
        x[j] = uniform(draws, len(x) + j) < 1 / (1 + math.exp(-v[j]))


@kernel(allocates=False)
def eliminate(bits: Bools, rules: Rules, mask: Bools) -> None:
    """Ordered elimination cuts as many connections as there are zeros, from one end of the order.

    Random elimination cuts those at which the zeros stand.
    """
    room = zero_norm(bits)
    room = room if room < rules.most_connections else rules.most_connections
    for rank in range(len(bits) - 1, -1, -1):
        connection = rules.order[rank]
        mask[connection] = room > 0 and (rules.ordered or bits[connection])
        room -= mask[connection]


@kernel(allocates=False)
def remember(position: Floats, mask: Bools, memory: Floats) -> None:
    """Copy a position as the network that was scored, with zeros for its cut connections."""
    for j in range(len(mask)):
        memory[j] = position[j] * mask[j]
    for j in range(len(mask), len(position)):
        memory[j] = position[j]


@kernel(allocates=False)
def move_pruning_swarm(pairs: Pairs, rules: Rules, stream: Stream) -> None:
    """One iteration of the binary swarm, whose fitness is the zero-norm alone."""
    sparsest = 0
    for i in range(len(pairs.bits)):
        if zero_norm(pairs.best_bits[i]) < zero_norm(pairs.best_bits[sparsest]):
            sparsest = i
    for i in range(len(pairs.bits)):
        x, v, own_best = pairs.bits[i], pairs.bit_velocities[i], pairs.best_bits[i]
        move_bits(x, v, own_best, pairs.best_bits[sparsest], rules.coefficients, stream)
    for i in range(len(pairs.bits)):
        bits = pairs.bits[i]
        eliminate(bits, rules, pairs.masks[i])
        remember(pairs.best_positions[i], pairs.masks[i], pairs.best_positions[i])
        if zero_norm(bits) < zero_norm(pairs.best_bits[i]):
            for j in range(len(bits)):
                pairs.best_bits[i, j] = bits[j]


@kernel(allocates=False)
def keep_personal_bests(pairs: Pairs, scores: Floats) -> None:
    for i in range(len(scores)):
        if scores[i, RISK] < pairs.scores[i, RISK]:
            for j in range(scores.shape[1]):
                pairs.scores[i, j] = scores[i, j]
            remember(pairs.positions[i], pairs.masks[i], pairs.best_positions[i])


@kernel(allocates=False)
def keep_answer(pairs: Pairs, shared: Shared) -> None:
    best = leader(pairs.scores)
    if pairs.scores[best, RISK] < shared.answer_score[RISK]:
        for j in range(len(shared.answer_score)):
            shared.answer_score[j] = pairs.scores[best, j]
        remember(pairs.best_positions[best], pairs.masks[best], shared.answer)


@kernel(allocates=False)
def hands_over(pairs: Pairs, rules: Rules, shared: Shared) -> bool:
    """Whether the leader's error is down to 70% of its value at launch, or patience has run out."""
    if rules.active != TRAINS + PRUNES:
        return rules.active == PRUNES
    shared.counters[WAITED] += 1
    error, goal = (
        pairs.scores[leader(pairs.scores), ERROR],
        rules.handover * shared.counters[LAUNCH_ERROR],
    )
    return bool(error <= goal or shared.counters[WAITED] >= rules.patience)


@kernel(allocates=False)
def launch_training(pairs: Pairs, shared: Shared) -> None:
    shared.counters[LAUNCH_ERROR] = pairs.scores[leader(pairs.scores), ERROR]
    shared.counters[WAITED] = 0
    keep_answer(pairs, shared)


@kernel(allocates=False)
def report(pairs: Pairs, shared: Shared, row: Floats) -> None:
    """The answer's risk, error and connections, then the sparsest mask's connections."""
    for j in range(3):
        row[j] = shared.answer_score[j]
    row[3] = pairs.scores[lowest(pairs.scores[:, CONNECTIONS]), CONNECTIONS]
    row[4], row[5] = shared.counters[TURNS], len(pairs.scores)


@kernel(allocates=False)
def play(
    pairs: Pairs, rules: Rules, shared: Shared, scorer: Scorer, scores: Floats, rows: Floats
) -> int:
    """Play a round for each row while the budget lasts, and return how many were played."""
    for played in range(len(rows)):
        if scorer.totals[EVALUATIONS] + 2 * len(scores) > scorer.budget:
            return played
        if rules.active & TRAINS:
            move_training_swarm(pairs, rules, shared.stream)
            for i in range(len(scores)):  # only a new personal best needs its exact error
                scores[i, ERROR] = pairs.scores[i, ERROR]
            score_candidates(scorer, pairs.positions, pairs.masks, scores)
            keep_personal_bests(pairs, scores)
            keep_answer(pairs, shared)
        if hands_over(pairs, rules, shared):
            move_pruning_swarm(pairs, rules, shared.stream)
            shared.counters[TURNS] += 1
            for i in range(len(scores)):  # new masks make the personal bests stale
                pairs.scores[i, ERROR] = math.inf
            score_candidates(scorer, pairs.best_positions, pairs.masks, pairs.scores)
            launch_training(pairs, shared)
        report(pairs, shared, rows[played])
        rows[played, 6] = scorer.totals[EVALUATIONS]
    return len(rows)
