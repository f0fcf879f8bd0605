"""The commands that run studies and show them."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import gymnasium
import typer
from rich import box
from rich.console import Console
from rich.table import Table

from isl_envs.configs import PRESETS

if TYPE_CHECKING:
    from isl_envs.training.study.results import StudyResults

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A study's folder.")]
Jobs = Annotated[int | None, typer.Option(help="Processes to use.", show_default="all cores")]
AllowCode = Annotated[
    bool, typer.Option("--allow-code", help="Import the code that the study names.")
]


def list_all() -> None:
    """List the presets and the environments."""
    console, presets = _console(), Table("Preset", "What it shows", box=box.SIMPLE_HEAD)
    presets.columns[0].no_wrap = True
    for name, path in PRESETS.items():
        presets.add_row(name, tomllib.loads(path.read_text("utf-8"))["title"])
    environments = Table("Environment", box=box.SIMPLE_HEAD)
    for spec in gymnasium.registry.values():
        if spec.namespace == "isl":
            environments.add_row(spec.id)
    console.print(presets, environments)


def run(
    study: Annotated[str, typer.Argument(metavar="PRESET|FILE.toml", help="See `isl list`.")],
    out: Annotated[
        Path | None, typer.Option(help="The study's folder.", show_default="results/NAME")
    ] = None,
    runs: Annotated[
        int | None, typer.Option(help="Runs of each variant. Raise it to extend a study.")
    ] = None,
    jobs: Jobs = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, as in env.size=30."),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler.")
    ] = None,
    discard_stale: Annotated[
        bool,
        typer.Option("--discard-stale", help="Delete the runs of cases that have changed."),
    ] = False,
) -> None:
    """Run a study, or resume it, and write its report."""
    from isl_envs.training.study.config import parse_override
    from isl_envs.training.study.runner import StudyFailed, run_study

    overrides = dict(map(parse_override, settings or ()))
    try:
        _show(
            run_study(
                study, out, runs=runs, jobs=jobs, overrides=overrides, cluster=cluster,
                discard_stale=discard_stale,
            )
        )  # fmt: skip
    except StudyFailed as error:
        _show(error.results)
        about = error.results.folder.path / "about.json"
        typer.echo(f"Error: {error}\nThe tracebacks are in {about}.", err=True)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        typer.echo("Interrupted. Finished runs are kept, and the same command resumes.", err=True)
        raise typer.Exit(130) from None


def report(folder: Folder, jobs: Jobs = None, allow_code: AllowCode = False) -> None:
    """Write the summary and the report again, from the runs that have finished."""
    from isl_envs.training.study.results import StudyResults
    from isl_envs.training.workers import Workers

    results = StudyResults(folder)
    with Workers(jobs) as workers:
        results.write_report(workers, allow_code=allow_code)
    _show(results)


def replay(
    folder: Folder,
    problem: Annotated[str | None, typer.Option(show_default="the first")] = None,
    variant: Annotated[str | None, typer.Option(show_default="the best")] = None,
    run: Annotated[int, typer.Option(help="The run's number.")] = 0,
    out: Annotated[
        Path | None, typer.Option(help="The GIF.", show_default="in DIR/replays")
    ] = None,
    allow_code: AllowCode = False,
) -> None:
    """Write a GIF of a trained population."""
    from isl_envs.training.study.replay import write_replay
    from isl_envs.training.study.results import StudyResults

    path = write_replay(StudyResults(folder), problem, variant, run, out=out, allow_code=allow_code)
    typer.echo(f"Replay: {path}")


def _show(results: "StudyResults") -> None:
    console = _console()
    for finding in results.findings:
        shown = finding.table.loc[:, :"Outcome"].drop(columns="Runs")
        table = Table(
            *shown.columns,
            title=finding.problem,
            box=box.SIMPLE_HEAD,
            title_style="bold",
            title_justify="left",
        )
        for row in shown.itertuples(index=False):
            table.add_row(*map(str, row))
        console.print(table, finding.sentence, "", sep="\n")
    typer.echo(f"Report: {results.report}")


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 120
    return console
