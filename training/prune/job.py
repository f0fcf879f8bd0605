"""The work of `isl prune`: prune, compare with the dense network, and write the results."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from isl_envs.agents.base import Learner
from isl_envs.agents.pruners.baselines import DenseNetwork
from isl_envs.pruning.env import PruningEnv
from isl_envs.pruning.network import Network
from isl_envs.pruning.network.drawing import draw
from isl_envs.tables.dataset import Dataset
from isl_envs.tables.encoding import MAX_LEVELS
from isl_envs.training.prune import methods
from isl_envs.training.prune.apply import MODEL_FILE
from isl_envs.training.prune.export import write_onnx
from isl_envs.training.prune.figures import picture
from isl_envs.training.report import plots
from isl_envs.training.report.blocks import Block, Plot, Table, Text
from isl_envs.training.report.page import render_section, write_page

_NAMED_COLUMNS = 12
_LISTED_WEIGHTS = 300


@dataclass(frozen=True)
class Findings:
    dataset: Dataset
    network: Network
    front: pd.DataFrame
    scores: pd.DataFrame
    """The pruned network, the dense one and a constant, on the held-out rows."""
    summary: str


def run(env: PruningEnv, dataset: Dataset, learner: Learner, seed: int) -> Findings:
    pruned, dense = methods.prune(env, learner, seed), methods.prune(env, DenseNetwork(), seed)
    network, label = pruned.chosen, _score_label(dataset)
    rivals = {"pruned": network, "dense": dense.chosen, "constant": dense.networks[0]}
    scores = pd.DataFrame(
        {
            "Network": name,
            "Shape": rival.shape,
            "Connections": rival.connections,
            "Columns": len(rival.columns),
            label: env.test_score(rival),
        }
        for name, rival in rivals.items()
    )
    names = [*map(repr, network.columns[:_NAMED_COLUMNS])] + ["..."] * (
        len(network.columns) > _NAMED_COLUMNS
    )
    summary = (
        f"Trained on {len(env.task):,} rows and scored on {len(dataset.target) - len(env.task):,} "
        f"others. The pruned network keeps {network.connections:,} of "
        f"{env.task.layout.connections:,} connections, and reads {', '.join(names) or 'no column'}."
    )
    front = pruned.front.assign(**{label: [env.test_score(n) for n in pruned.networks]})
    return Findings(dataset, network, front, scores, summary)


def claim_folder(out: Path | None, name: str) -> Path:
    """The folder to write. The default is always a new one, so that no earlier model is lost."""
    if out is None:
        names = chain([name], (f"{name}-{number}" for number in count(2)))
        out = next(path for name in names if not (path := Path("results", name)).exists())
    elif (out / "about.json").exists():
        raise ValueError(f"{out} holds a study, whose report would be lost. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    return out


def write(findings: Findings, folder: Path, source: str, onnx: bool, **about: Any) -> list[Path]:
    """`about` is what `isl predict` should know of the training file."""
    network, cells = findings.network, findings.dataset.columns
    levels = {
        name: pd.unique(cells[name]) for name in network.columns if cells[name].dtype == object
    }
    few = {name: seen for name, seen in levels.items() if len(seen) <= MAX_LEVELS}
    written = [folder / MODEL_FILE]
    network.save(written[0], levels=few, **about)
    if onnx:
        written.append(folder / "model.onnx")
        write_onnx(network, written[-1], list(cells))
    else:  # one from an earlier run would pass for this model
        (folder / "model.onnx").unlink(missing_ok=True)
    sections = [
        render_section("Result", _result(findings)),
        render_section("Error against size", _front(findings)),
        render_section("The network in numbers", _numbers(network)),
        render_section("How the file was read", map(Text, findings.dataset.notes)),
    ]
    title = f"Predicting {network.target} from {source}"
    return [*written, write_page(folder, title, "A pruned multilayer perceptron.", sections)]


def _score_label(dataset: Dataset) -> str:
    return "Held-out accuracy" if dataset.classifies else "Held-out MAE"


def _result(findings: Findings) -> Iterator[Block]:
    yield Text(findings.summary, emphasised=True)
    yield Table("No choice was made on the held-out rows.", findings.scores)
    yield picture(draw(findings.network, zoom=3), "The pruned network.")


def _front(findings: Findings) -> Iterator[Block]:
    front, label = findings.front, _score_label(findings.dataset)
    shown = front[front["connections"] > 0]
    figure, (errors, scores) = plots.panels(2)
    for column in ("training_error", "validation_error"):
        errors.plot(shown["connections"], shown[column], ".-", label=column.replace("_", " "))
    scores.plot(shown["connections"], shown[label], ".-", color="black")
    scores.axhline(findings.scores[label].iloc[1], color="grey", linestyle="--", label="dense")
    for axes, name in [(errors, "Error"), (scores, label)]:
        axes.set(
            xlabel="Connections", ylabel=name, xlim=(0.9, 1.2 * max(front["connections"].max(), 10))
        )
        axes.axvline(max(findings.network.connections, 0.9), color="tab:green", label="chosen")
        plots.log_scale(axes, "x")
    plots.legend(figure)
    caption = (
        "The best network found of each size. An error of 1 is a constant prediction's. "
        "For another size, pass --max-connections or --tolerance."
    )
    yield Plot("front", caption, figure)
    yield Table(
        "The same in figures.",
        front.rename(columns=lambda name: name[0].upper() + name[1:].replace("_", " ")),
    )


def _numbers(network: Network) -> Iterator[Block]:
    layout = network.layout
    ending = "The largest output names the class."
    if network.classes is None:
        ending = f"The prediction is {network.centre:.6g} + {network.scale:.6g} × the output."
    yield Text(
        "An input is (value − centre) / scale, where a condition's value is 1 or 0. A hidden unit "
        f"is the tanh of its weighted sum, and an output is a plain weighted sum. {ending}"
    )
    if network.inputs:
        rows = [(item.name, f"{item.centre:.6g}", f"{item.scale:.6g}") for item in network.inputs]
        yield Table("Inputs.", pd.DataFrame(rows, columns=["Input", "Centre", "Scale"]))
    units = [f"unit {i + 1}" for i in range(network.units)]
    names = np.array(
        ["(bias)", *(item.name for item in network.inputs), *units, *network.output_names]
    )
    edges = np.flatnonzero(network.weights)
    edges = edges[np.argsort(layout.targets[edges], kind="stable")]
    if 0 < len(edges) <= _LISTED_WEIGHTS:
        weights = {
            "Into": names[layout.targets],
            "From": names[layout.sources],
            "Weight": network.weights,
        }
        yield Table("Weights.", pd.DataFrame(weights).iloc[edges])
