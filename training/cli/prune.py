"""The commands that prune a network on the user's table, and apply it to another."""

from pathlib import Path
from typing import Annotated

import typer

_READING = "Reading the file"

File = Annotated[Path, typer.Argument(metavar="FILE.csv", help="A table, one case to a row.")]
Separator = Annotated[
    str | None,
    typer.Option(help="Between cells.", show_default="detected", rich_help_panel=_READING),
]
Decimal = Annotated[
    str | None, typer.Option(help="'.' or ','.", show_default="detected", rich_help_panel=_READING)
]
Header = Annotated[
    bool | None,
    typer.Option(
        help="Whether the first row names the columns.",
        show_default="detected",
        rich_help_panel=_READING,
    ),
]
Encoding = Annotated[str, typer.Option(help="Such as cp1252 or utf-16.", rich_help_panel=_READING)]
Missing = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CELL",
        help='A cell that means "missing", besides NA, ? and the like.',
        rich_help_panel=_READING,
    ),
]


def _columns(help_text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="COLUMN", help=help_text)
    return option


def prune(
    file: File,
    target: Annotated[
        str, typer.Option(metavar="COLUMN", help="What to predict. Without a header: 1, 2, ...")
    ],
    out: Annotated[
        Path | None,
        typer.Option(help="The folder for model and report.", show_default="results/FILE"),
    ] = None,
    task: Annotated[
        str | None, typer.Option(help="classification or regression.", show_default="detected")
    ] = None,
    max_connections: Annotated[int | None, typer.Option(help="The most that may be left.")] = None,
    hidden: Annotated[
        list[int] | None,
        typer.Option(
            help="The dense network's hidden units. Repeat for more layers.", show_default="20"
        ),
    ] = None,
    method: Annotated[
        str, typer.Option(help="search, swarms, magnitude, obd, obs or dense.")
    ] = "search",
    tolerance: Annotated[
        float | None, typer.Option(help="More gives a smaller network.", show_default="0.01")
    ] = None,
    test_size: Annotated[
        float, typer.Option(help="The share of rows held out for the score.")
    ] = 0.25,
    seed: Annotated[int, typer.Option(help="Fixes the split and the search.")] = 0,
    onnx: Annotated[bool, typer.Option("--onnx", help="Also write model.onnx.")] = False,
    drop: Annotated[list[str] | None, _columns("Leave a column out.")] = None,
    keep: Annotated[
        list[str] | None, _columns("Keep a column that looks like an identifier.")
    ] = None,
    text: Annotated[list[str] | None, _columns("Read a column as categories.")] = None,
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    encoding: Encoding = "utf-8-sig",
    missing: Missing = None,
) -> None:
    """Find a tiny network that predicts one column of a table from the others."""
    from isl_envs import checks
    from isl_envs.pruning.env import PruningEnv
    from isl_envs.pruning.network.layout import hidden_widths
    from isl_envs.tables.dataset import from_table
    from isl_envs.tables.dialect import Dialect
    from isl_envs.tables.files import read_table
    from isl_envs.training.prune import job, methods

    learner = methods.make_learner(method, max_connections=max_connections, tolerance=tolerance)
    widths = hidden_widths(hidden or 20)
    checks.number("test-size", test_size, 0.01, 0.9)
    checks.seed("seed", seed)
    if onnx:
        checks.require("onnx", "onnx", "--onnx")
    dialect = Dialect(separator, decimal, header, encoding, missing or ())
    named = [[name] for name in (target, *(drop or ()), *(keep or ()), *(text or ()))]
    table = read_table(file, dialect, text=[*(text or ()), *(drop or ())], names=named)
    for name in text or ():
        checks.choice("text", name, table.columns)
    dataset = from_table(table, target, task, drop=drop or (), keep=keep or ())
    typer.echo("\n".join(dataset.notes))
    env = PruningEnv(dataset, widths, seed, test_size=test_size)
    folder = job.claim_folder(out, file.stem)  # a bad path should fail before the work, not after
    outcome = job.run(env, dataset, learner, seed)
    typer.echo(f"\n{outcome.scores.to_string(index=False, float_format='{:.4g}'.format)}\n")
    typer.echo(outcome.summary)
    about = {"columns": list(table.columns), "missing": dialect.missing}
    written = job.write(outcome, folder, file.name, onnx, **about)
    typer.echo(f"Wrote {', '.join(map(str, written))}")


def predict(
    model: Annotated[Path, typer.Argument(help="model.npz, or the folder that holds it.")],
    file: File,
    out: Annotated[Path | None, typer.Option(help="A CSV file.", show_default="the screen")] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column for each class.")
    ] = False,
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    encoding: Encoding = "utf-8-sig",
    missing: Missing = None,
) -> None:
    """Apply a pruned network to a table. It needs only the columns that survived."""
    from isl_envs import storage
    from isl_envs.tables.dialect import Dialect
    from isl_envs.training.prune.apply import MODEL_FILE, predict_file

    for source in file, model, model / MODEL_FILE:
        if out and out.exists() and source.is_file() and out.samefile(source):
            raise ValueError(f"--out would overwrite {source}, which is being read.")
    dialect = Dialect(separator, decimal, header, encoding, missing or ())
    predictions, notes = predict_file(model, file, dialect, probabilities)
    typer.echo("\n".join(notes), err=True)
    contents = predictions.to_csv(index=False, lineterminator="\n")
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        storage.write_atomically(out, contents.encode())
    else:
        typer.echo(contents, nl=False)
