"""Tabular Q-learners, their social rules, and the model that the tuned ones share."""

from isl_envs.agents.tabular.learners import QLearners

__all__ = ["QLearners"]
