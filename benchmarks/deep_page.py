"""The tables, curves and animations of docs/results/deep-isl.md, from the folder of `deep-isl`."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.ticker import EngFormatter
from PIL import Image, ImageDraw, ImageFont, ImageSequence
from timing import print_table

from isl_envs.training import load_study, write_replay
from isl_envs.training.report import plots

IMAGES = Path(__file__).parents[1] / "docs/images"
OURS, CENTRAL = "own, growing", "shared, constant MAPPO"
DRAWN = [OURS, CENTRAL, "own, constant IPPO"]
CAPTION = 26


def tables(results):
    scores = results.summary.groupby(["variant", "problem"], sort=False)["held_out_reward_64"]
    medians = scores.median().unstack()
    cells = scores.apply(lambda s: f"{s.median():,.0f} ({s.min():,.0f}–{s.max():,.0f})").unstack()
    shares = np.exp(np.log(medians / medians.loc[CENTRAL]).mean(axis=1, skipna=False))
    runs = scores.count().unstack().min(axis=1)
    rows = [(name, *cells.loc[name], f"{shares[name]:.2f}", runs[name]) for name in cells.index]
    print_table("Median (range)", ["Team", *cells.columns, f"Share of {CENTRAL}", "Runs"], rows)


def curves(results):
    with mpl.rc_context(plots.STYLE):
        figure, panels = plots.panels(3)
        for axes, name in zip(panels, results.problems, strict=True):
            whole = results.problem(name)
            drawn = {
                part: {v: getattr(whole, part)[v] for v in DRAWN} for part in ("cases", "runs")
            }
            problem = replace(whole, **drawn)  # so that a team has one colour in every panel
            plots.median_curves(axes, problem, "agent_steps", "reward")
            axes.set(title=name, xlabel="Agent-steps", ylim=(0, None))
            axes.xaxis.set_major_formatter(EngFormatter())
        panels[0].set_ylabel("Team's score in training")
        plots.legend(figure)
        figure.savefig(IMAGES / "deep-isl.png", dpi=120)


def film(results, problem, variant):
    with tempfile.TemporaryDirectory() as folder:
        path = write_replay(results, problem, variant, out=Path(folder, "replay.gif"))
        with Image.open(path) as gif:
            return [frame.convert("RGB") for frame in ImageSequence.Iterator(gif)]


def side_by_side(results, problem):
    films = {"Constant team": "own, constant IPPO", "Grown team": OURS}
    frames = []
    for pair in zip(*(film(results, problem, v) for v in films.values()), strict=False):
        width, height = pair[0].size
        frames.append(frame := Image.new("RGB", (2 * width + 10, height + CAPTION), "white"))
        for left, title, picture in zip((0, width + 10), films, pair, strict=True):
            frame.paste(picture, (left, CAPTION))
            ImageDraw.Draw(frame).text((left + 4, 3), title, "black", ImageFont.load_default(16))
    palette = frames[-1].quantize(32)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    path = IMAGES / f"deep-isl-{problem.lower()}.gif"
    first.save(path, save_all=True, append_images=rest, duration=120, loop=0)


if __name__ == "__main__":
    study = load_study(sys.argv[1])
    tables(study)
    curves(study)
    for task in "Deliver", "Lift":
        side_by_side(study, task)
