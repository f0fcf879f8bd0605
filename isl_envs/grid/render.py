"""Pictures of a grid, as text and as pixels."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from isl_envs.arrays import Array, Floats, Image

METADATA: dict[str, Any] = {"render_modes": ["ansi", "human", "rgb_array"], "render_fps": 10}

_SHADES = 16
VISITED, WALL, DEPOT, TOKEN = range(_SHADES, _SHADES + 4)

_PAPER, _LINE, _INK = (250, 249, 246), (232, 230, 224), (40, 44, 52)
_AGENT, _NEWCOMER, _POOR, _RICH = (27, 79, 140), (222, 45, 140), (254, 243, 214), (226, 110, 8)
_GROUNDS = np.vstack(
    [
        _PAPER,
        np.linspace(_POOR, _RICH, _SHADES - 1),
        (219, 231, 243),
        (84, 90, 102),
        (132, 204, 150),
    ]
)
_CARGO = (255, 176, 46)
_CROWDS, _RADII = (1, 2, 3, 5, 9), (0.24, 0.21, 0.34, 0.39, 0.44)
_SIDE, _BANNER = 440, 28


class Scene(NamedTuple):
    values: Floats
    """[row, column]: tokens of many values, as shares of the largest."""
    ground: Array
    """[row, column]: VISITED, WALL, DEPOT, TOKEN for one worth 1, or else 0."""
    agents: Array
    """The cell of each member, as row × columns + column. So are the next two."""
    carriers: Array
    newcomers: Array
    caption: str

    @property
    def crowd(self) -> Array:
        return self.tally(self.agents)

    def tally(self, cells: Array) -> Array:
        return np.bincount(cells, minlength=self.values.size).reshape(self.values.shape)


def text(scene: Scene) -> str:
    """A digit counts the agents in a cell, `@` is ten or more, and `c` carries a token.

    On the token grid, `.:*#` are richer tokens. In a task, `*` is one, `#` a wall, `D` the depot.
    """
    crowd = scene.crowd
    rows = np.array(list(" .:*#"))[np.ceil(4 * scene.values).astype(int)]
    for kind, symbol in {WALL: "#", DEPOT: "D", TOKEN: "*"}.items():
        rows[scene.ground == kind] = symbol
    rows = np.where(crowd, np.array(list(" 123456789@"))[np.minimum(crowd, 10)], rows)
    rows.flat[scene.carriers] = "c"
    edge = "+" + "-" * (2 * rows.shape[1] + 1) + "+"
    lines = (f"| {' '.join(row)} |" for row in rows.tolist())
    return "\n".join([edge, *lines, edge, scene.caption])


def picture(scene: Scene) -> Image:
    height, width = scene.values.shape
    shades = np.rint((_SHADES - 1) * np.sqrt(scene.values)).astype(int)
    features = (
        np.where(scene.ground, scene.ground, shades),
        np.searchsorted(_CROWDS, scene.crowd, "right"),
        scene.tally(scene.carriers) > 0,
        scene.tally(scene.newcomers) > 0,
    )
    kinds = (TOKEN + 1, len(_CROWDS) + 1, 2, 2)
    looks, where = np.unique(np.ravel_multi_index(features, kinds), return_inverse=True)
    side = max(_SIDE // max(height, width), 1)
    tiles = np.array([_tile(side, *np.unravel_index(look, kinds)) for look in looks])
    board = tiles[where].swapaxes(1, 2).reshape(height * side, width * side, 3)

    banner = np.full((_BANNER, width * side, 3), _PAPER, np.uint8)
    caption = np.hstack([_glyph(letter) for letter in f"  {scene.caption}"])
    banner[:, : caption.shape[1]] = caption[:, : width * side]
    return np.vstack([banner, board])


@cache
def _glyph(letter: str) -> Array:
    font = ImageFont.load_default(15)
    image = Pillow.new("RGB", (round(font.getlength(letter)), _BANNER), _PAPER)
    ImageDraw.Draw(image).text((0, 4), letter, fill=_INK, font=font)
    return np.asarray(image)


@lru_cache(256)
def _tile(side: int, ground: int, crowd: int, carries: bool, is_new: bool) -> Image:
    """One cell. Agents are a dot, two dots or a growing disc, with any cargo inside it."""
    tile = np.full((side, side, 3), _PAPER if ground == TOKEN else _GROUNDS[ground], float)
    if side >= 6 and ground != WALL:
        tile[0] = tile[:, 0] = _LINE
    down, across = np.abs(np.indices((side, side)) - side // 2)
    circle, diamond = np.hypot(down, across - side * 0.2 * (crowd == 2)), down + across

    def paint(shape: Array, radius: float, colour: tuple[int, int, int]) -> None:
        tile[:] += np.clip(radius * side + 0.75 - shape, 0, 1)[..., None] * (colour - tile)

    if ground == TOKEN:
        paint(diamond, 0.42, _RICH)
    if crowd:
        radius = 0.38 if carries else _RADII[crowd - 1]
        if is_new:
            paint(circle, radius + 0.2, _NEWCOMER)
        paint(circle, radius, _AGENT)
    if carries:
        paint(diamond, 0.24, _CARGO)
    return tile.round().astype(np.uint8)
