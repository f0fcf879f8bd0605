"""How each variant stands against the reference: in numbers, in a table, and in a sentence."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from isl_envs.training.records import Measure
from isl_envs.training.report import statistics
from isl_envs.training.report.blocks import Table, column_text, figure_text

_COLUMNS = ["runs", "failed", "low", "median", "high", "effect", "p", "direction"]


class Finding(NamedTuple):
    """One problem's result, ready to be shown."""

    problem: str
    sentence: str
    table: pd.DataFrame
    measure: Measure
    """The one by which the variants are ranked."""


def compare(rows: pd.DataFrame, measure: Measure, reference: str) -> pd.DataFrame:
    """A row for each variant of one problem, from that problem's rows of the summary.

    `effect` is the chance that a run beats a run of the reference, and `p` is Holm-corrected. A
    row without a score is a failed run. It counts as the worst result, lest failing be a gain.
    """
    sign = 1 if measure.higher_is_better else -1
    rows = rows.reindex(columns=["variant", "run", measure.key]).set_index("run")
    by_variant = rows.astype({measure.key: float}).groupby("variant", sort=False)[measure.key]
    scores = {variant: values.fillna(-sign * np.inf) for variant, values in by_variant}
    table = pd.DataFrame(np.nan, pd.Index(list(scores), name="variant"), _COLUMNS)
    table["runs"], table["failed"] = by_variant.count(), by_variant.size() - by_variant.count()
    for variant, values in scores.items():
        interval = statistics.median_interval(values.to_numpy())
        table.loc[variant, ["low", "median", "high"]] = interval
        ours, theirs = (sign * s.to_numpy() for s in values.align(scores[reference], join="inner"))
        if variant != reference and len(ours):
            table.loc[variant, "effect"] = statistics.superiority(ours, theirs)
            table.loc[variant, ["p", "direction"]] = statistics.paired_test(ours, theirs)

    tested = table["p"].notna()
    table.loc[tested, "p"] = statistics.holm(table["p"][tested].to_numpy())
    outcome = np.where(table.pop("direction") > 0, "better", "worse")
    outcome = np.where(table["p"] < statistics.SIGNIFICANCE, outcome, "no clear difference")
    table["outcome"] = np.where(table.index == reference, "reference", outcome)
    table["rank"] = (sign * table["median"]).rank(method="min", ascending=False, na_option="bottom")
    return table.astype({"runs": int, "failed": int, "rank": int})


def readable(
    table: pd.DataFrame, rows: pd.DataFrame, measures: tuple[Measure, ...]
) -> pd.DataFrame:
    """The comparison as people read it, with the medians of the further measures."""
    shown = {
        "Runs": table["runs"],
        **({"Failed": table["failed"]} if table["failed"].any() else {}),
        measures[0].label: column_text(table["median"]),
        "95% interval": table["low"].map(figure_text) + " – " + table["high"].map(figure_text),
        "Effect": table["effect"].map(lambda effect: "" if np.isnan(effect) else f"{effect:.2f}"),
        "p": table["p"].map(_p_text),
        "Outcome": table["outcome"],
    }
    for measure in measures[1:]:
        if measure.key in rows and rows[measure.key].notna().any():
            shown[measure.label] = column_text(rows.groupby("variant")[measure.key].median())
    return pd.DataFrame(shown, table.index).rename_axis("Variant").reset_index()


def side_by_side(findings: list[Finding]) -> Iterator[Table]:
    """For each measure that ranks several problems, every variant's median on each of them."""
    for measure in dict.fromkeys(finding.measure for finding in findings):
        medians = {
            finding.problem: finding.table.set_index("Variant")[measure.label]
            for finding in findings
            if finding.measure == measure
        }
        if len(medians) > 1:
            frame = pd.concat(medians, axis=1).fillna("").reset_index(allow_duplicates=True)
            best = "higher" if measure.higher_is_better else "lower"
            yield Table(
                f"{measure.label}: the median on each problem, where {best} is better.", frame
            )


def verdict(table: pd.DataFrame, measure: Measure, reference: str) -> str:
    """What won, in plain words."""
    words = [_winner(table, measure, reference)]
    for variant, row in table[table["failed"] > 0].iterrows():
        words.append(
            f"{_quoted([variant])} failed in {row['failed']} of {row['failed'] + row['runs']} "
            "runs, which count as its worst results."
        )
    return " ".join(words)


def _winner(table: pd.DataFrame, measure: Measure, reference: str) -> str:
    label = re.sub(r", (.*)", r" (\1)", measure.label[0].lower() + measure.label[1:])
    leaders = list(table.index[table["rank"] == 1])
    best, baseline = table.loc[leaders[0]], table.loc[reference]
    score = f"a median {label} of {figure_text(best['median'])}"
    if len(table) == 1:
        return f"{_quoted(leaders)} has {score}."
    tally = _tally(table)
    overlapping = (table["low"] <= best["high"]) & (table["high"] >= best["low"])
    overlapping &= table["outcome"] != "worse"  # the paired test sees more than the intervals
    if close := [name for name in table.index[overlapping] if name not in [*leaders, reference]]:
        tally += f" Close to the best, with overlapping intervals: {_quoted(close)}."
    if reference in leaders:
        lead = "did best" if len(leaders) == 1 else "tied for best"
        return f"The reference, {_quoted([reference])}, {lead}: {score}. {tally}"
    against = f"{score}, against {figure_text(baseline['median'])}"
    against += f" for the reference, {_quoted([reference])}"
    p = _p_text(best["p"])
    test = f"p {p}" if p.startswith("<") else f"p = {p}" if p else "they share no run"
    if best["outcome"] == "better":
        return f"{_quoted(leaders)} did best: {against} ({test}). {tally}"
    doubt = "run for run it is worse" if best["outcome"] == "worse" else "that may be chance"
    return f"{_quoted(leaders)} came first, with {against}, but {doubt} ({test}). {tally}"


def _tally(table: pd.DataFrame) -> str:
    needed = statistics.runs_needed(max(table["p"].count(), 1))
    if (table["runs"] + table["failed"]).max() < needed:
        return f"It takes {needed} runs before any difference among these variants can be clear."
    better, worse = ((table["outcome"] == word).sum() for word in ("better", "worse"))
    others = len(table) - 1
    return f"Clearly better than the reference: {better} of {others}. Clearly worse: {worse}."


def _quoted(names: list[str]) -> str:
    more = f" and {len(names) - 2} more" if len(names) > 3 else ""
    shown = [f"“{name}”" for name in (names[:2] if more else names)]
    return (", " if more else " and ").join(shown) + more


def _p_text(p: float) -> str:
    if 0.0495 <= p < statistics.SIGNIFICANCE:  # which must not be rounded up to it
        return "< 0.05"
    return "" if np.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.2g}"
