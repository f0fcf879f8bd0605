"""The work of `isl prune`: prune, compare with other models, and write the results."""

import copy
from dataclasses import dataclass
from itertools import chain, count
from multiprocessing.pool import ThreadPool
from pathlib import Path

from isl_envs import storage
from isl_envs.agents.pruners.baselines import DenseNetwork
from isl_envs.agents.pruners.gradual import GradualPruning
from isl_envs.pruning.env import PruningEnv
from isl_envs.pruning.network import Network
from isl_envs.tables.encoding import encode
from isl_envs.training.prune.apply import MODEL_FILE
from isl_envs.training.prune.comparison import Comparison
from isl_envs.training.prune.methods import Method, Pruned
from isl_envs.training.prune.rivals import fit_rivals

_NAMED_COLUMNS = 12


@dataclass(frozen=True)
class Findings:
    notes: list[str]
    pruned: Pruned
    comparison: Comparison
    network: Network
    """The one that is saved: the one that was scored, unless it was fitted again to all rows."""
    summary: str


def run(env: PruningEnv, method: Method, seed: int, all_rows: PruningEnv | None) -> Findings:
    split = env.split
    test = encode(env.network().inputs, split.test_columns, len(split.test)).T
    with ThreadPool(1) as beside:  # on a copy, which no time limit binds
        rivals = beside.apply_async(fit_rivals, (copy.copy(env.task), test, seed))
        pruned = method.prune(env, seed)
        dense = pruned.networks[-1]  # where L-BFGS is too slow for pruning, it is for this too
        if not isinstance(method.learner(env.task), GradualPruning):
            dense = (
                Method(DenseNetwork(choose="risk"), verbose=method.verbose).prune(env, seed).chosen
            )
        comparison = Comparison(env, pruned.chosen, dense, rivals.get())
    summary = (
        f"Trained on {len(env.task):,} rows and scored on {len(split.test):,} others. "
        f"The pruned network {_keeps(pruned.chosen, env)}."
    )
    network = pruned.chosen
    if all_rows:
        network = method.prune(all_rows, seed).chosen
        summary += (
            f" The saved model was then fitted in the same way to all {len(all_rows.task):,} rows, "
            f"so it has no score of its own. It {_keeps(network, all_rows)}."
        )
    notes = [f"In the test rows, {note}" for note in pruned.chosen.surprises(split.test_columns)]
    return Findings(notes, pruned, comparison, network, summary)


def _keeps(network: Network, env: PruningEnv) -> str:
    names = [
        *map(repr, network.columns[:_NAMED_COLUMNS]),
        *["..."] * (len(network.columns) > _NAMED_COLUMNS),
    ]
    size = f"{network.connections:,} of {env.task.layout.connections:,} connections"
    return f"keeps {size}, and reads {', '.join(names) or 'no column'}"


def claim_folder(out: Path | None, name: str) -> Path:
    """The folder to write. The default is always a new one, so that no earlier model is lost."""
    if out is None:
        names = chain([name], (f"{name}-{number}" for number in count(2)))
        out = next(path for name in names if not (path := Path("results", name)).exists())
    elif (out / "about.json").exists():
        raise ValueError(f"{out} holds a study, whose report would be lost. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    return out


def write(findings: Findings, folder: Path, onnx: bool, c: bool) -> list[str]:
    """Write the model and the scores, and name the files."""
    network, model, scores = findings.network, folder / MODEL_FILE, folder / "scores.csv"
    network.save(model)
    storage.write_atomically(scores, findings.comparison.figures().to_csv(index=False).encode())
    written, onnx_file, c_file = (
        [str(model), str(scores)],
        model.with_suffix(".onnx"),
        model.with_suffix(".c"),
    )
    # An export from an earlier run would pass for this model.
    onnx_file.unlink(missing_ok=True)
    if c_file.is_file() and b"Written by isl-envs" in c_file.read_bytes():
        c_file.unlink()
    if onnx:
        network.to_onnx(onnx_file)
        written.append(str(onnx_file))
    if c:
        size = network.to_c(c_file)
        written.append(f"{c_file} ({size.constants:,} bytes of constants, {size.stack:,} of stack)")
    return written
