"""Pictures of a search, in the plane of the first two variables. Darker ground is lower."""

from functools import lru_cache

import numpy as np
from matplotlib import colormaps
from PIL import Image as Pillow
from PIL import ImageDraw
from scipy.spatial import KDTree

from isl_envs.arrays import Floats, Image
from isl_envs.optimization.problems import Benchmark, Problem

SIDE = 400

_SAMPLES = 200  # along each side of a benchmark's ground
_CELLS = 80  # along each side of the mosaic


def ground(problem: Problem, optimum: Floats, trail: Floats) -> Pillow.Image:
    """A benchmark's two-dimensional form, or a mosaic of the values seen so far.

    The user's function may be costly, so drawing never calls it.
    """
    if isinstance(problem, Benchmark):
        return _slice(problem.name, tuple(optimum[:2])).copy()
    if not len(trail):
        return Pillow.new("RGB", (SIDE, SIDE), "gray")
    _, nearest = KDTree(trail[:, :2]).query(_plane(_CELLS))
    return _shade(trail[nearest, 2].reshape(_CELLS, _CELLS), Pillow.Resampling.NEAREST)


def frame(
    canvas: Pillow.Image, tried: Floats, best: Floats | None, members: Floats | None
) -> Image:
    pen = ImageDraw.Draw(canvas)

    def mark(actions: Floats, radius: float, **style: str | int) -> None:
        plane = np.pad(actions[:, :2], [(0, 0), (0, 1)])[:, :2]
        for x, y in ((plane * [1, -1] + 1) * (SIDE - 1) / 2).tolist():
            pen.ellipse([x - radius, y - radius, x + radius, y + radius], **style)  # type: ignore[arg-type]

    mark(tried, 1, fill="white")
    if members is not None:
        mark(members, 4, fill="orange", outline="black")
    if best is not None:
        mark(best[None], 8, outline="red", width=2)
    return np.array(canvas)


@lru_cache(maxsize=16)
def _slice(function: str, optimum: tuple[float, ...]) -> Pillow.Image:
    actions = _plane(_SAMPLES)[:, : len(optimum)].copy()
    heights = Benchmark(function, len(optimum), 1, None).values(actions, np.array([optimum]))
    return _shade(heights.reshape(_SAMPLES, _SAMPLES), Pillow.Resampling.BILINEAR)


def _plane(side: int) -> Floats:
    """The action at each pixel, row by row from the top left."""
    axis = np.linspace(-1, 1, side)
    return np.stack(np.meshgrid(axis, -axis), axis=-1).reshape(-1, 2)


def _shade(heights: Floats, resampling: Pillow.Resampling) -> Pillow.Image:
    """Colour by rank, which shows the shape whatever the scale."""
    levels, ranks = np.unique(heights, return_inverse=True)
    colours = colormaps["viridis"](0.85 * ranks / len(levels), bytes=True)[..., :3]
    return Pillow.fromarray(colours).resize((SIDE, SIDE), resampling)
