"""What a study's report says, section by section."""

from collections.abc import Iterator
from dataclasses import replace

from isl_envs.training.families import family_of
from isl_envs.training.families.base import Family
from isl_envs.training.records import Problem
from isl_envs.training.report.blocks import Block, Table, Text
from isl_envs.training.report.page import Section, render_section, write_page
from isl_envs.training.study.results import StudyResults

_TABLE_CAPTION = (
    "Medians over the runs, with a bootstrap interval. Effect is the chance that a run beats a run "
    "of the reference (Vargha and Delaney's A). p is from Wilcoxon's signed-rank test on runs that "
    "share a seed, Holm-corrected within this table; a clear difference has p < 0.05."
)


def write_study_report(results: StudyResults, drawn: dict[str, Section]) -> None:
    """`drawn` holds the figures of each problem."""
    sections = [render_section("Summary", _summary(results))]
    for problem, sentence, table in results.findings:
        head = render_section(problem, [Text(sentence, True), Table(_TABLE_CAPTION, table)])
        sections.append(replace(drawn[problem], items=head.items + drawn[problem].items))
    sections.append(render_section("Setup", _setup(results)))
    study = results.study
    write_page(
        results.folder.path, study.title, study.description, [s for s in sections if s.items]
    )


def _summary(results: StudyResults) -> Iterator[Block]:
    study, found = results.study, results.findings
    skipped = results.about.get("skipped", {})
    expected = study.runs * sum(case.problem not in skipped for case in study.cases)
    if len(results.summary) < expected:
        yield Text(f"Only {len(results.summary):,} of {expected:,} runs have finished.", True)
    yield from (Text(failure, True) for failure in results.failures)
    yield from (Text(f"Skipped {problem}: {why}", True) for problem, why in skipped.items())
    if len(found) > 1:
        yield from (Text(f"{finding.problem}: {finding.sentence}") for finding in found)

    groups: dict[type[Family], list[Problem]] = {}
    for problem in map(results.problem, results.problems):
        groups.setdefault(type(family_of(problem.env["id"])), []).append(problem)
    for family, problems in groups.items():
        yield from family().overview(problems)


def _setup(results: StudyResults) -> Iterator[Block]:
    study = results.study
    yield Text(
        f"{study.runs:,} runs of each case, from seed {study.seed}. A run draws one layout, "
        "instance or split, which all its variants share. config.toml holds the settings, "
        "summary.csv every run, and figures/ each figure as PDF and PNG. Bands around curves are "
        "95% intervals of the median."
    )
    for versions in results.about["versions"]:
        yield Text("Run with " + ", ".join(f"{name} {v}" for name, v in versions.items()) + ".")
