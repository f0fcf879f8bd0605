"""The model that tuned learners share, and the kernels that learn it, plan in it and act on it.

The model holds where each action has led, and what the team was paid for first reaching each
state in an episode. It is built from observations and rewards alone.
"""

from typing import NamedTuple

import numpy as np

from isl_envs import rng
from isl_envs.agents.tabular.kernels import Turn
from isl_envs.arrays import Array, Bools, Floats, Ints
from isl_envs.jit import kernel

ERROR, AMOUNT, NEW = range(3)
PAID_AGAIN, SLIPS, STREAK = range(3)
_MOST_VOTES = 16


class Model(NamedTuple):
    successors: Array
    """[state, action]: where it has mostly led. An untried action leads nowhere new."""
    votes: Array
    """[state, action]: the lead of that successor over all others. 0 while untried."""
    rewards: Floats
    """[state]: the team's reward for the episode's first arrival."""
    known: Bools
    """[state]: whether that reward is up to date."""
    seen: Bools
    reached: Bools
    """[state]: whether anyone has arrived in this episode."""
    paid: Floats
    """[state]: scratch for one step's rewards."""
    finds: Floats
    """[2, action]: how often an untried action found a new state, and how often it was tried."""
    totals: Floats
    """This episode's error in predicting rewards, their amount, and how much was new."""
    evidence: Floats
    """The most that a state has paid a second time, this episode's moves that led somewhere
    unexpected, and the rewarded episodes since the model was last wrong."""
    policies: Array
    """[member, step, state]: the action that a member's plan takes."""
    leaders: Ints
    """[member]: whose plan it follows, mostly its own, or −1."""


@kernel(allocates=False)
def follow_plans(
    model: Model, turn: Turn, agents: int, step: int, explore: bool, stream: rng.Stream
) -> None:
    """Replace the tables' choices: with something new to try, or else with the plan's action."""
    draws = rng.reserve(stream, agents)
    for i in range(agents):
        state, leader = turn.states[i], model.leaders[turn.members[i]]
        spare = leader != turn.members[i]  # it has no route of its own to keep to
        action = _most_promising(model, state, spare, rng.bits(draws, i)) if explore else -1
        if action >= 0:
            turn.actions[i] = action
            if model.votes[state, action] == 0:
                model.votes[state, action] = -1  # taken, so the next agent here tries another
        elif leader >= 0 and step < model.policies.shape[1]:
            action = model.policies[leader, step, state]
            leads_to = model.successors[state]
            # Between two ways to the same state, the agent's own table knows better.
            if action < len(leads_to) and leads_to[action] != leads_to[turn.actions[i]]:
                turn.actions[i] = action


@kernel(allocates=False)
def _most_promising(model: Model, state: int, spare: bool, draws: np.uint64) -> int:
    """An untried action, likely one that has often found new states; or −1.

    Failing that, a spare member takes any way to a state that this episode has not reached.
    """
    chosen, best = -1, -1.0
    for action in range(model.votes.shape[1]):
        promise, votes = -1.0, model.votes[state, action]
        if votes == 0:
            success = (model.finds[0, action] + 1) / (model.finds[1, action] + 2)
            promise = 1 + success * (1 + rng.uniform(draws, action))
        elif spare and votes > 0 and not model.reached[model.successors[state, action]]:
            promise = rng.uniform(draws, action)
        if promise > best:
            chosen, best = action, promise
    return chosen


@kernel(allocates=False)
def record(model: Model, turn: Turn, agents: int, rewards: Floats, reached: Array) -> None:
    """Pool one step of every agent."""
    for i in range(agents):
        _vote(model, turn.states[i], turn.actions[i], reached[i])
        model.seen[turn.states[i]] = model.seen[reached[i]] = True
        model.paid[reached[i]] += rewards[i]

    for state in reached[:agents]:
        paid, first = model.paid[state], not model.reached[state]
        expected = model.rewards[state] if first else 0.0
        if model.known[state]:
            model.totals[ERROR] += abs(paid - expected)
            model.totals[AMOUNT] += max(abs(paid), abs(expected))
        else:
            model.totals[NEW] += 1
        if first:
            model.rewards[state] = paid
        else:
            model.evidence[PAID_AGAIN] = max(model.evidence[PAID_AGAIN], abs(paid))
        model.known[state] = model.reached[state] = True
        model.paid[state] = 0.0


def record_ends(model: Model, rewards: Floats, reached: Array, ended: Bools) -> None:
    """Pool the terminations of a step."""
    model.votes[reached[ended]] |= 1  # nothing is left to try after the end
    if not ended.all():  # nobody can try such a goal twice, and it may well pay the others too
        model.evidence[PAID_AGAIN] = rewards[ended].max(initial=model.evidence[PAID_AGAIN])


@kernel(allocates=False, forceinline=True)
def _vote(model: Model, state: int, action: int, successor: int) -> None:
    """Boyer and Moore's majority vote, which rare slips do not overturn."""
    votes = model.votes[state, action]
    if votes <= 0:
        model.finds[0, action] += not model.seen[successor]
        model.finds[1, action] += 1
        model.totals[NEW] += 1
    if votes > 0 and model.successors[state, action] == successor:
        model.votes[state, action] = min(votes + 1, _MOST_VOTES)
        return
    model.evidence[SLIPS] += votes > 0
    if votes > 1:
        model.votes[state, action] = votes - 1
    else:
        model.successors[state, action], model.votes[state, action] = successor, 1


@kernel
def back_up(model: Model, worth: Floats, novelty: Floats, policy: Array) -> None:
    """Fill `policy` by Q-backups over the pooled experience, from the last step to the first.

    A state pays once, so each value carries the set of states on its way onward. Past 1,024
    states, the sets are hashed. Novelty pays by the steps that are left to explore it.
    """
    horizon, count = policy.shape
    words = min((count + 63) // 64, 16)
    values, onward = np.zeros((2, count)), np.zeros((2, count, words), np.uint64)
    for step in range(horizon, -1, -1):
        now, later = step % 2, 1 - step % 2
        time_left, word = (horizon - step) / horizon, -1
        for state in range(count):
            if state % 64 == 0:
                word = (word + 1) % words
            if not model.seen[state]:
                continue
            bit = np.uint64(1) << np.uint64(state % 64)
            pay = worth[state] + novelty[state] * time_left if step else 0.0
            best, chosen = -np.inf, 0
            for action in range(model.successors.shape[1]):
                successor = model.successors[state, action]
                value = values[later, successor] + (
                    0 if onward[later, successor, word] & bit else pay
                )
                if value > best:
                    best, chosen = value, action
            successor = model.successors[state, chosen]
            for i in range(words):
                onward[now, state, i] = onward[later, successor, i]
            onward[now, state, word] |= bit
            # Where every known way returns here, the first arrival must still pay.
            values[now, state] = max(best, pay) if novelty[state] else best
            if step < horizon:
                policy[step, state] = chosen


@kernel(allocates=False)
def trace(model: Model, policy: Array, start: int, visits: Bools) -> None:
    """Mark the states that a policy is expected to visit."""
    state = np.uint32(start)
    for step in range(len(policy)):
        if policy[step, state] < model.successors.shape[1]:
            state = model.successors[state, policy[step, state]]
            visits[state] = True
