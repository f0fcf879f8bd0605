"""Reading a study's folder, finished or not."""

from collections import Counter
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from isl_envs import checks, storage
from isl_envs.agents.base import Learner
from isl_envs.training.families import family_of
from isl_envs.training.records import Case, Problem, Run
from isl_envs.training.study import inputs
from isl_envs.training.study.folder import Folder
from isl_envs.training.study.tasks import seed_of
from isl_envs.training.workers import Workers

if TYPE_CHECKING:
    import pandas as pd

    from isl_envs.training.report.comparison import Finding
    from isl_envs.training.report.page import Section


class StudyResults:
    """The runs in a study's folder. Reading them imports none of the code that the study names."""

    def __init__(self, path: storage.PathLike) -> None:
        self.folder = Folder(path)
        self.study = self.folder.study()
        self.about = self.folder.about()
        self._runs: dict[tuple[str, str], dict[int, Run]] = {}

    def __repr__(self) -> str:
        return f"StudyResults({str(self.folder.path)!r})"

    @property
    def report(self) -> Path:
        return self.folder.report

    @cached_property
    def summary(self) -> "pd.DataFrame":
        """A row for each problem, variant and run, as in `summary.csv`."""
        import pandas as pd

        seeds = [seed_of(self.study.seed, run) for run in range(self.study.runs)]
        rows = [
            {"problem": case.problem, "variant": case.variant, "run": i, "seed": seeds[i]}
            | run.metrics
            for case in self.study.cases
            for i, run in self.runs(case).items()
        ]
        return pd.DataFrame(rows, columns=None if rows else ["problem", "variant", "run", "seed"])

    @cached_property
    def curves(self) -> "pd.DataFrame":
        """A row for each stored point of each run."""
        import pandas as pd

        frames = {
            (case.problem, case.variant, i): pd.DataFrame(run.curves)
            for case in self.study.cases
            for i, run in self.runs(case).items()
        }
        labels = ["problem", "variant", "run"]
        if not frames:
            return pd.DataFrame(columns=labels)
        return pd.concat(frames, names=labels).reset_index(labels).reset_index(drop=True)

    def comparison(self, problem: str | None = None) -> "pd.DataFrame":
        """Each variant's median, interval, effect size and corrected p-value on one problem."""
        from isl_envs.training.report.comparison import compare

        found = self.problem(problem)
        rows = self.summary[self.summary["problem"] == found.name]
        return compare(rows, family_of(found.env["id"]).measures[0], found.reference)

    @cached_property
    def findings(self) -> "list[Finding]":
        """For each problem, a sentence on what won and the table behind it."""
        from isl_envs.training.report.comparison import Finding, readable, verdict

        found = []
        for problem in map(self.problem, self.problems):
            measures, table = family_of(problem.env["id"]).measures, self.comparison(problem.name)
            rows = self.summary[self.summary["problem"] == problem.name]
            sentence = verdict(table, measures[0], problem.reference)
            found.append(Finding(problem.name, sentence, readable(table, rows, measures)))
        return found

    @property
    def problems(self) -> list[str]:
        """The problems that have a finished run."""
        return list(dict.fromkeys(case.problem for case in self.study.cases if self.runs(case)))

    @property
    def failures(self) -> list[str]:
        """A line for each way in which a case's runs failed."""
        failed = self.about.get("failures", [])
        counts = Counter((f["problem"], f["variant"], f["error"]) for f in failed)
        return [
            f"{problem} / {variant} failed in {count} of {self.study.runs} runs. {error}"
            for (problem, variant, error), count in sorted(counts.items())
        ]

    def runs(self, case: Case) -> dict[int, Run]:
        """A case's finished runs, by number."""
        key = case.problem, case.variant
        if key not in self._runs:
            paths = {run: self.folder.run_file(case, run) for run in range(self.study.runs)}
            try:
                self._runs[key] = {i: Run.load(path) for i, path in paths.items() if path.exists()}
            except storage.DamagedFile as error:
                raise storage.DamagedFile(f"{error} `isl run` will run it again.") from error
        return self._runs[key]

    def problem(self, name: str | None = None) -> Problem:
        name = self._problem_name(name)
        cases = {c.variant: c for c in self.study.cases if c.problem == name and self.runs(c)}
        if not cases:
            raise ValueError(f"No run of {name} has finished.")
        reference = self.study.references[name]
        runs = {variant: list(self.runs(case).values()) for variant, case in cases.items()}
        return Problem(name, reference if reference in cases else next(iter(cases)), cases, runs)

    def case(self, problem: str | None = None, variant: str | None = None) -> Case:
        """A case by name; by default the first problem's best variant."""
        found = self.problem(problem)
        variant = variant or self.comparison(found.name)["rank"].idxmin()
        return found.cases[checks.choice("variant", variant, found.cases)]

    def learner(
        self,
        problem: str | None = None,
        variant: str | None = None,
        run: int = 0,
        *,
        allow_code: bool = False,
    ) -> Learner:
        """A run's trained learner. `allow_code` permits importing the code that its case names."""
        case = self.case(problem, variant)
        path = self.folder.model_file(case, checks.integer("run", run, 0, self.study.runs - 1))
        if not path.exists():
            raise ValueError(f"Run {run} has no trained model: see the study's keep_models.")
        code = inputs.named_code([case])
        if code and not allow_code:
            raise ValueError(
                f"This needs {', '.join(sorted(code))}, which the study names. If you trust that "
                "code, pass --allow-code (in Python, allow_code=True)."
            )
        blank = family_of(case.env["id"]).make_learner(case)
        functions: dict[str, Any] = {k: v for k, v in blank.settings.items() if callable(v)}
        return blank.load(path, **functions)

    def write_summary(self) -> None:
        names = {key: self.summary[key].map(storage.as_text) for key in ("problem", "variant")}
        table = self.summary.assign(**names).to_csv(index=False, lineterminator="\n")
        storage.write_atomically(self.folder.summary, table.encode())

    def write_report(self, workers: Workers | None = None) -> Path:
        """Write the summary and the report. Workers draw while this process does the statistics."""
        drawing = (workers or Workers(1)).map(
            partial(_draw, self.folder.path), self.study.references
        )
        self.write_summary()
        from isl_envs.training.study.report import write_study_report

        _ = self.findings
        drawn = {problem: section for problem, section in drawing if section}
        if not drawn.keys() >= set(self.problems):
            raise OSError("A worker died while drawing the report. Try `isl report --jobs 1`.")
        write_study_report(self, drawn)
        return self.report

    def _problem_name(self, name: str | None) -> str:
        if name is None:
            return next(iter(self.problems or self.study.references))
        return checks.choice("problem", name, self.study.references)


def load_study(path: storage.PathLike) -> StudyResults:
    """Open a study's folder."""
    return StudyResults(path)


def _draw(path: Path, name: str) -> "Section | None":
    from isl_envs.training.report.page import render_section

    results = StudyResults(path)
    if not any(results.runs(case) for case in results.study.cases if case.problem == name):
        return None
    problem = results.problem(name)
    return render_section(name, family_of(problem.env["id"]).blocks(problem))
