import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from isl_envs.training.records import Measure
from isl_envs.training.report import statistics
from isl_envs.training.report.comparison import Finding, compare, readable, side_by_side, verdict

SAMPLES = st.lists(st.integers(0, 5), min_size=1, max_size=9).map(np.array)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=6))
def test_holm_matches_the_closed_test_of_all_subsets(p_values):
    tests = range(len(p_values))
    subsets = [s for size in tests for s in itertools.combinations(tests, size + 1)]
    bonferroni = {s: min(len(s) * min(p_values[i] for i in s), 1) for s in subsets}
    expected = [max(p for s, p in bonferroni.items() if i in s) for i in tests]
    np.testing.assert_allclose(statistics.holm(np.array(p_values)), expected)


@given(SAMPLES, SAMPLES)
def test_superiority_matches_a_count_of_all_pairs(ours, theirs):
    wins = [(a > b) + (a == b) / 2 for a in ours for b in theirs]
    assert statistics.superiority(ours, theirs) == pytest.approx(np.mean(wins))


SCORES = st.sampled_from([-np.inf, 0, 1, 2, 3, 5, 8])


@given(st.lists(st.tuples(SCORES, SCORES), min_size=1, max_size=11))
def test_the_paired_test_matches_all_flips_of_sign(pairs):
    differences = np.array([a - b for a, b in pairs if a != b])
    ranks = stats.rankdata(np.abs(differences))
    sums = np.array(list(itertools.product([-1, 1], repeat=len(ranks)))) @ ranks
    lead = np.sign(differences) @ ranks
    expected = np.mean(np.abs(sums) >= abs(lead)), np.sign(lead)
    ours, theirs = np.array(pairs).T
    assert statistics.paired_test(ours, theirs) == pytest.approx(expected)
    assert statistics.paired_test(ours / 10 + 0.1, theirs / 10 + 0.1) == pytest.approx(expected)


@pytest.mark.parametrize(("wins", "losses"), [(5, 0), (7, 1), (160, 130), (170, 135), (600, 530)])
def test_with_all_differences_tied_it_is_the_sign_test(wins, losses):
    differences = np.repeat([1.0, -1.0, 0.0], [wins, losses, 3])
    p, _ = statistics.paired_test(differences, np.zeros_like(differences))
    assert p == pytest.approx(stats.binomtest(wins, wins + losses).pvalue, rel=0.005)


@pytest.mark.parametrize("others", [1, 2, 4, 15])
def test_the_verdict_says_when_the_runs_are_too_few_for_any_clear_difference(others):
    def judged(runs):
        rows = pd.DataFrame(itertools.product(range(others + 1), range(runs)))
        rows = rows.set_axis(["score", "run"], axis=1).assign(variant=lambda r: r["score"].map(str))
        table = compare(rows, measure := Measure("score", "Score"), "0")
        return verdict(table, measure, "0"), set(table["outcome"][1:])

    needed = statistics.runs_needed(others)
    sentence, outcomes = judged(needed - 1)
    assert f"It takes {needed} runs" in sentence and outcomes == {"no clear difference"}
    sentence, outcomes = judged(needed)
    assert f"{others} of {others}" in sentence and outcomes == {"better"}


def test_a_variant_that_loses_every_run_is_not_called_close_to_the_best():
    runs = np.arange(10)
    scores = {"best": runs, "behind": runs - 0.1, "level": runs + np.tile([-0.2, 0.1], 5)}
    rows = pd.DataFrame(scores | {"run": runs}).melt("run", var_name="variant")
    table = compare(rows, measure := Measure("value", "Score"), "best")
    assert table["outcome"].tolist() == ["reference", "worse", "no clear difference"]
    sentence = verdict(table, measure, "best")
    assert "“level”" in sentence and "“behind”" not in sentence


def test_problems_with_one_measure_stand_side_by_side():
    def finding(problem, measure, **scores):
        rows = pd.DataFrame({"variant": list(scores), "run": 0, measure.key: list(scores.values())})
        return Finding(
            problem, "", readable(compare(rows, measure, "a"), rows, (measure,)), measure
        )

    gain, cost = Measure("gain", "Gain"), Measure("cost", "Cost", higher_is_better=False)
    findings = [finding("p", gain, a=2, b=3), finding("q", cost, a=4), finding("r", gain, a=5)]
    (table,) = side_by_side(findings)
    assert table.frame.to_dict("list") == {"Variant": ["a", "b"], "p": ["2", "3"], "r": ["5", ""]}


def test_rounding_errors_are_no_difference():
    assert statistics.paired_test(np.full(20, 0.1 + 0.2), np.full(20, 0.3)) == (1, 0)


@pytest.mark.parametrize("runs", range(1, 14))
def test_the_interval_is_the_narrowest_that_covers_the_median(runs):
    below = np.array(list(itertools.product([0, 1], repeat=runs))).sum(axis=1)
    low, _, high = statistics.median_interval(np.arange(runs)[::-1])

    def coverage(low, high):
        return np.mean((low < below) & (below <= high))

    assert coverage(low, high) >= 0.95 if runs >= 6 else (low, high) == (0, runs - 1)
    assert coverage(low + 1, high - 1) < 0.95


def test_the_statistics_of_the_largest_study_take_little_memory():
    rows = pd.DataFrame({"variant": ["old", "new"] * 100_000, "score": np.arange(200_000) % 7})
    tracemalloc.start()
    table = compare(rows.assign(run=rows.index // 2), Measure("score", "Score"), "old")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table["runs"].tolist() == [100_000] * 2
    assert peak < 100e6


@pytest.mark.parametrize("higher_is_better", [True, False])
def test_failing_on_the_hard_runs_counts_against_a_variant(higher_is_better):
    scores = np.arange(20.0) * (-1 if higher_is_better else 1)
    fragile = np.where(np.arange(20) < 9, scores, np.nan)
    variants = np.repeat(["steady", "fragile", "broken"], 20)
    rows = pd.DataFrame(
        {"variant": variants, "run": [*range(20)] * 3, "score": [*scores, *fragile, *[np.nan] * 20]}
    )
    measure = Measure("score", "Score", higher_is_better)
    table = compare(rows, measure, "steady")
    assert table["rank"].tolist() == [1, 2, 2]
    assert table["outcome"].tolist() == ["reference", "worse", "worse"]
    assert table["failed"].tolist() == [0, 11, 20]
    assert "“fragile” failed in 11 of 20 runs" in verdict(table, measure, "steady")


@pytest.mark.parametrize(
    ("shift", "higher_is_better", "outcome", "words"),
    [
        (1, True, "better", "“new” did best"),
        (1, False, "worse", "The reference, “old”, did best"),
        (0.01, True, "no clear difference", "may be chance"),
    ],
)
def test_the_verdict_says_what_won(shift, higher_is_better, outcome, words):
    old = np.arange(12.0)
    new = old + shift + 0.1 * (-1) ** np.arange(12)
    rows = pd.DataFrame(
        {"variant": ["old"] * 12 + ["new"] * 12, "run": [*range(12)] * 2, "score": [*old, *new]}
    )
    measure = Measure("score", "Score", higher_is_better)
    table = compare(rows.drop(index=[0, 11]), measure, "old")  # the pairs must stay aligned
    assert table["outcome"].tolist() == ["reference", outcome]
    assert words in verdict(table, measure, "old")
