"""Pictures of the grid, as text and as pixels."""

from functools import cache
from typing import Any

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from isl_envs.arrays import Array, Image
from isl_envs.grid.world import World
from isl_envs.viewer import Viewer

METADATA: dict[str, Any] = {
    "render_modes": ["ansi", "human", "rgb_array"],
    "render_fps": 10,
    "family": "isl_envs.training.families.grid:GridFamily",
}

_PAPER, _LINE, _INK = (250, 249, 246), (232, 230, 224), (40, 44, 52)
_VISITED, _AGENT = (219, 231, 243), (27, 79, 140)
_POOR, _RICH = np.array([254, 243, 214]), np.array([226, 110, 8])
_SHADES, _CROWDS = 16, 5
_SIDE, _BANNER = 440, 28


def render(world: World, viewer: Viewer, copy: int = 0) -> str | Image | None:
    if viewer.mode is None:
        return None
    return text(world, copy) if viewer.mode == "ansi" else viewer.present(picture(world, copy))


def text(world: World, copy: int) -> str:
    """A digit counts the agents in a cell, `@` is ten or more, and `.:*#` are richer tokens."""
    tokens, crowd = world.board(copy)
    symbols = np.array(list(" .:*#123456789@"))
    rows = symbols[np.where(crowd > 0, 4 + np.minimum(crowd, 10), np.ceil(4 * tokens).astype(int))]
    edge = "+" + "-" * (2 * tokens.shape[1] + 1) + "+"
    lines = (f"| {' '.join(row)} |" for row in rows.tolist())
    return "\n".join([edge, *lines, edge, _caption(world, copy)])


def picture(world: World, copy: int) -> Image:
    """Tokens are orange, visited cells pale blue, and agents dots that grow with their number."""
    tokens, crowd = world.board(copy)
    height, width = tokens.shape
    visited = world.grid.arrivals[copy].reshape(height, width) < 0
    ground = np.where(visited, _SHADES, np.rint((_SHADES - 1) * np.sqrt(tokens)).astype(int))
    dots = np.minimum(np.ceil(np.log2(crowd + 1)).astype(int), _CROWDS - 1)
    side = max(_SIDE // max(height, width), 1)
    board = _tiles(side)[ground, dots].swapaxes(1, 2).reshape(height * side, width * side, 3)

    banner = np.full((_BANNER, width * side, 3), _PAPER, np.uint8)
    caption = np.hstack([_glyph(letter) for letter in f"  {_caption(world, copy)}"])
    banner[:, : caption.shape[1]] = caption[:, : width * side]
    return np.vstack([banner, board])


def _caption(world: World, copy: int) -> str:
    collected = world.collected()[copy]
    return f"step {world.steps}/{world.horizon}    agents {world.live}    collected {collected:.3g}"


@cache
def _glyph(letter: str) -> Array:
    font = ImageFont.load_default(15)
    image = Pillow.new("RGB", (round(font.getlength(letter)), _BANNER), _PAPER)
    ImageDraw.Draw(image).text((0, 4), letter, fill=_INK, font=font)
    return np.asarray(image)


@cache
def _tiles(side: int) -> Image:
    """[ground, dot]: every look that a cell can have."""
    shades = np.linspace(_POOR, _RICH, _SHADES - 1)
    tiles = np.empty((_SHADES + 1, _CROWDS, side, side, 3))
    tiles[:] = np.vstack([_PAPER, shades, _VISITED])[:, None, None, None]
    if side >= 6:
        tiles[:, :, 0] = tiles[:, :, :, 0] = _LINE
    offsets = np.arange(side) - side // 2
    distance = np.hypot(*np.meshgrid(offsets, offsets))
    for dot, radius in enumerate(np.linspace(0.24, 0.44, _CROWDS - 1) * side, 1):
        cover = np.clip(radius + 0.75 - distance, 0, 1)[..., None]
        tiles[:, dot] += cover * (_AGENT - tiles[:, dot])
    return tiles.round().astype(np.uint8)
