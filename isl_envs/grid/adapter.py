"""What the grid offers through every interface."""

from collections.abc import Mapping
from typing import Any

from isl_envs.arrays import Array, Floats
from isl_envs.grid import render
from isl_envs.grid.world import World
from isl_envs.viewer import Viewer


class GridAdapter:
    def __init__(self, copies: int, render_mode: str | None, settings: Mapping[str, Any]) -> None:
        self.world = World(copies, settings)
        self._viewer = Viewer(render_mode, render.METADATA)
        self.render_mode = self._viewer.mode
        self.state_space = self.world.state_space

    @property
    def token_values(self) -> Floats:
        """The layout. Assign an array to change the tokens from the next episode on."""
        return self.world.token_values

    @token_values.setter
    def token_values(self, layout: Any) -> None:
        self.world.token_values = layout

    @property
    def max_cycles(self) -> int:
        return self.world.horizon

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self.world.set_horizon(steps)

    @property
    def streams(self) -> Array:
        """All the chance that outlasts an episode. Write saved values into it to resume."""
        return self.world.grid.streams

    def state(self) -> Array:
        """[row, column, channel]: the tokens left and the agents, each from 0 to 1."""
        return self.world.state()

    def render(self) -> Any:
        return render.render(self.world, self._viewer)

    def close(self, **_: Any) -> None:
        self._viewer.close()

    def _show(self) -> None:
        if self.render_mode == "human":
            render.render(self.world, self._viewer)
