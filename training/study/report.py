"""What a study's report says around each problem's figures."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from isl_envs.training.report.blocks import Block, Table, Text
from isl_envs.training.report.comparison import Finding
from isl_envs.training.report.page import Section, render_section
from isl_envs.training.study.config import Study

_TABLE_CAPTION = (
    "Medians over the runs. The interval lies between two of the runs, and holds the true median "
    "with at least 95% confidence; with under six runs it is their whole range, and less sure. "
    "Effect is the chance that a run beats a run of the reference (Vargha and Delaney's A). p is "
    "from Wilcoxon's signed-rank test on runs that share a seed, Holm-corrected within this table; "
    "a clear difference has p < 0.05."
)
_FAILURES_CAPTION = " Further columns, and the figures, show only the runs that finished."


def summary(notes: list[str], findings: list[Finding], overview: Iterable[Block]) -> Section:
    def blocks() -> Iterator[Block]:
        yield from (Text(note, emphasised=True) for note in notes)
        if len(findings) > 1:
            yield from (Text(f"{finding.problem}: {finding.sentence}") for finding in findings)
        yield from overview

    return render_section("Summary", blocks())


def problem(finding: Finding, figures: Section) -> Section:
    caption = _TABLE_CAPTION + (_FAILURES_CAPTION if "Failed" in finding.table else "")
    head: list[Block] = [Text(finding.sentence, emphasised=True), Table(caption, finding.table)]
    return replace(figures, items=render_section(finding.problem, head).items + figures.items)


def setup(study: Study, versions: list[dict[str, str]]) -> Section:
    method = (
        f"{study.runs:,} runs of each case, from seed {study.seed}. A run draws one layout, "
        "instance or split, which all its variants share. config.toml holds the settings, "
        "summary.csv every run, and figures/ each figure as PDF and PNG. Bands around curves are "
        "95% intervals of the median."
    )
    used = (", ".join(f"{name} {version}" for name, version in each.items()) for each in versions)
    return render_section("Setup", [Text(method), *(Text(f"Run with {each}.") for each in used)])
