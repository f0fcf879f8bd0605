"""Teams that follow a script and learn nothing. They give a learner's score a scale."""

from isl_envs.agents.scripted.teams import ScriptedTeam, Sweep

__all__ = ["ScriptedTeam", "Sweep"]
