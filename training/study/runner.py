"""Running a study: check it, find what is left to do, do that, and report."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rich import progress as bars
from rich.console import Console

from isl_envs import checks, storage
from isl_envs.training.families import family_of
from isl_envs.training.records import Run
from isl_envs.training.study import config, inputs
from isl_envs.training.study.cluster import Cluster
from isl_envs.training.study.config import Source, Study
from isl_envs.training.study.folder import Folder
from isl_envs.training.study.results import StudyResults
from isl_envs.training.study.tasks import Outcome, Task, execute, seed_of, warm_up
from isl_envs.training.workers import Workers


class StudyFailed(RuntimeError):
    """Some runs failed. All others finished, and `results` holds them."""

    def __init__(self, results: StudyResults) -> None:
        super().__init__("\n".join(results.failures))
        self.results = results


def run_study(
    study: Source,
    out: storage.PathLike | None = None,
    *,
    runs: int | None = None,
    jobs: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    cluster: Any = None,
    report: bool = True,
    quiet: bool = False,
) -> StudyResults:
    """Run a study, or resume it from what `out` holds.

    Args:
        study: A preset's name, a TOML file, or a dict of the same form.
        out: The study's folder; by default `results/NAME`.
        runs: The number of runs of each case. Raising it extends a study.
        jobs: The number of processes; by default one for each core.
        overrides: Settings by dotted key, such as `{"env.size": 30}`.
        cluster: A Dask scheduler's address, or a Dask client.
        report: Whether to write `report.html` and its figures.
        quiet: Whether to hide the progress bar and the notes.
    """
    overrides = dict(overrides or {})
    if runs is not None:
        overrides["runs"] = checks.integer("runs", runs, 1)
    plan, name = config.read(study, overrides), "study"
    if not isinstance(study, Mapping):
        path = config.locate(study)
        plan = dataclasses.replace(plan, cases=inputs.beside(path.parent, plan.cases))
        name = path.stem
    folder = Folder(Path("results", name) if out is None else out)
    console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, soft_wrap=True)

    with ExitStack() as stack:
        workers = stack.enter_context(Workers(jobs))
        if cluster is None:
            workers.start(warm_up)
        plan, skipped = _checked(plan)
        remote = None if cluster is None else stack.enter_context(Cluster(cluster))
        if "runs" not in overrides and folder.runs > plan.runs:  # it was extended before
            plan = dataclasses.replace(plan, runs=folder.runs)
        stack.enter_context(folder.claimed(plan, inputs.fingerprints(plan.cases)))
        for problem, reason in skipped.items():
            console.print(f"Skipping {problem}: {reason}")

        tasks = [task for task in _tasks(plan) if task.case.problem not in skipped]
        left = [task for task in tasks if not _is_done(folder, task, console)]
        outcomes = remote.map(left, plan.cases) if remote else workers.map(execute, left)
        with _progress_bar(console) as bar:
            row = bar.add_task("", total=len(tasks), completed=len(tasks) - len(left))
            failures: list[dict[str, Any]] = []
            for task, outcome in outcomes:
                failures += _store(folder, task, outcome)
                bar.advance(row)
        folder.note(skipped=skipped, failures=sorted(failures, key=lambda f: f["run"]))

        results = StudyResults(folder.path)
        if report:
            results.write_report(workers)
        else:
            results.write_summary()
    if failures:
        raise StudyFailed(results)
    return results


def _checked(study: Study) -> tuple[Study, dict[str, str]]:
    """Try every case before any runs. Return the study with its defaults, and what to skip."""
    cases, skipped = [], dict[str, str]()
    families: dict[str, type] = {}
    for case in study.cases:
        try:
            family = family_of(case.env["id"])
            if families.setdefault(case.problem, type(family)) is not type(family):
                raise ValueError("A problem's variants must share a kind of environment.")
            cases.append(family.with_defaults(case))
            if case.problem not in skipped:
                family.check(cases[-1], seed_of(study.seed, 0))
        except checks.Unavailable as error:
            skipped[case.problem] = str(error)
        except (ValueError, TypeError) as error:
            cause = str(error).partition(" was raised from the environment creator")[0]
            raise ValueError(f"In {case.problem} / {case.variant}: {cause}") from error
    if skipped.keys() == study.references.keys():
        raise ValueError(" ".join(dict.fromkeys(skipped.values())))
    return dataclasses.replace(study, cases=cases), skipped


def _tasks(study: Study) -> Iterator[Task]:
    """Run by run, so that an unfinished study is balanced and its time left is well estimated."""
    for run in range(study.runs):
        seed = seed_of(study.seed, run)
        keeps_model = study.keep_models is None or run < study.keep_models
        yield from (Task(case, run, seed, keeps_model) for case in study.cases)


def _is_done(folder: Folder, task: Task, console: Console) -> bool:
    try:
        Run.load(folder.run_file(task.case, task.run))
        if task.keeps_model:
            storage.read(folder.model_file(task.case, task.run))
    except FileNotFoundError:
        return False
    except storage.DamagedFile as error:
        console.print(f"{error} Running it again.")
        return False
    return True


def _store(folder: Folder, task: Task, outcome: Outcome | None) -> Iterable[dict[str, Any]]:
    """Write a run, or return its failure. The run's file comes last, as it marks the run done."""
    case, outcome = task.case, outcome or Outcome(error="Its worker died, perhaps out of memory.")
    if outcome.error:
        where = {"problem": case.problem, "variant": case.variant, "run": task.run}
        return [where | {"error": outcome.error, "traceback": outcome.traceback}]
    for place, contents in (folder.model_file, outcome.model), (folder.run_file, outcome.run):
        if contents:
            path = place(case, task.run)
            path.parent.mkdir(parents=True, exist_ok=True)
            storage.write_atomically(path, contents)
    return []


def _progress_bar(console: Console) -> bars.Progress:
    return bars.Progress(
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TextColumn("runs, time left"),
        bars.TimeRemainingColumn(),
        console=console,
        refresh_per_second=2,
        speed_estimate_period=24 * 3600,
    )
