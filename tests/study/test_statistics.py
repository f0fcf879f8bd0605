import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from isl_envs.training.records import Measure
from isl_envs.training.report import statistics
from isl_envs.training.report.comparison import compare, verdict

SAMPLES = st.lists(st.integers(0, 5), min_size=1, max_size=9).map(np.array)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_matches_statsmodels(p_values):
    expected = multipletests(p_values, method="holm")[1]
    np.testing.assert_allclose(statistics.holm(np.array(p_values)), expected)


@given(SAMPLES, SAMPLES)
def test_superiority_matches_a_count_of_all_pairs(ours, theirs):
    wins = [(a > b) + (a == b) / 2 for a in ours for b in theirs]
    assert statistics.superiority(ours, theirs) == pytest.approx(np.mean(wins))


def test_the_paired_test_matches_all_flips_of_sign():
    differences = np.array([0.3, -1.1, 2.5, 1.7, 0.9, 3.1, -0.2, 2.0])
    ranks = stats.rankdata(np.abs(differences))
    sums = np.abs(np.array(list(itertools.product([-1, 1], repeat=8))) @ ranks)
    expected = np.mean(sums >= abs(np.sign(differences) @ ranks))
    assert statistics.paired_test(differences, np.zeros(8)) == pytest.approx((expected, 1))
    assert statistics.paired_test(differences, differences) == (1, 0)


def test_intervals_cover_the_true_median():
    samples = np.random.default_rng(0).normal(size=(30, 2000))
    low, _, high = statistics.median_band(samples)
    assert 0.945 < np.mean((low < 0) & (high > 0)) < 0.975
    ends = [statistics.bootstrap_median(column) for column in samples.T[:300]]
    assert 0.9 < np.mean([low < 0 < high for low, _, high in ends]) < 0.99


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
