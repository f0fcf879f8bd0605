"""The forward pass and its derivatives, against NumPy and finite differences."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from isl_envs.agents.pruners import surgery
from isl_envs.pruning.network.descent import Penalty
from isl_envs.pruning.network.forward import CROSS_ENTROPY, MAE, MSE
from isl_envs.pruning.network.layout import (
    elimination_order,
    layers_of,
    new_layout,
    random_weights,
    size_of,
    tidy,
)
from isl_envs.pruning.network.training_set import TrainingSet

ROWS = 150  # two full blocks and a padded one
SHAPES = [[4, 6, 3], [5, 7, 1], [3, 5, 4, 2], [2, 3, 3, 3, 1]]


def problem(widths, loss=MSE, kept=0.7):
    generator, layout = np.random.default_rng(1), new_layout(widths)
    x = generator.normal(size=(widths[0], ROWS)).astype(np.float32)
    y = np.eye(widths[-1])[:, generator.integers(widths[-1], size=ROWS)]
    y = y if widths[-1] > 1 else np.sin(x[:1]) + x[1:2] / 2
    weights = 2 * random_weights(layout, generator)
    weights[: layout.connections] *= generator.random(layout.connections) < kept
    return TrainingSet(layout, x, y, loss), weights


def reference_outputs(task, weights):
    widths, signal, start, bias = task.layout.widths, task.inputs, 0, task.layout.connections
    for depth in range(1, len(widths)):
        below, above = widths[depth - 1 : depth + 1]
        matrix = weights[start : start + below * above].reshape(above, below)
        signal = matrix @ (np.tanh(signal) if depth > 1 else signal) + weights[bias:][:above, None]
        start, bias = start + below * above, bias + above
    return signal


def reference_smooth_loss(task, weights):
    outputs = reference_outputs(task, weights)
    if task.classifies:
        return -(task.targets * log_softmax(outputs, axis=0)).sum() / ROWS
    miss = outputs - task.targets
    return np.mean(np.hypot(miss, 0.1) - 0.1 if task.rows.loss == MAE else miss**2 / 2)


def differences(function, weights, places):
    steps = 1e-5 * np.eye(len(weights))[places]
    return np.array([(function(weights + h) - function(weights - h)) / 2e-5 for h in steps])


@pytest.mark.parametrize("widths", SHAPES)
@pytest.mark.parametrize("loss", [MSE, MAE, CROSS_ENTROPY])
def test_outputs_and_losses_match_numpy(widths, loss):
    task, weights = problem(widths, loss if widths[-1] > 1 else loss % 2)
    outputs = reference_outputs(task, weights)
    np.testing.assert_allclose(task.outputs(weights), outputs, atol=1e-5)
    miss = (softmax(outputs, axis=0) if task.classifies else outputs) - task.targets
    expected = {
        MSE: (miss**2).sum() / ROWS,
        MAE: np.abs(miss).sum() / ROWS,
        CROSS_ENTROPY: reference_smooth_loss(task, weights),
    }
    assert task.loss(weights) == pytest.approx(expected[task.rows.loss], rel=1e-5)


@pytest.mark.parametrize(
    ("widths", "loss"),
    [([4, 6, 3], CROSS_ENTROPY), ([4, 6, 40], CROSS_ENTROPY), ([5, 7, 1], MSE), ([5, 7, 1], MAE)],
)
def test_a_weighted_row_counts_as_a_repeated_one(widths, loss):
    task, weights = problem(widths, loss)
    counts = np.arange(ROWS) % 4
    weighted = task.with_rows(task.inputs, task.targets, counts.astype(float))
    repeated = task.subset(np.repeat(np.arange(ROWS), counts))
    assert weighted.error(weights) == pytest.approx(repeated.error(weights), rel=1e-3)
    for ours, theirs in zip(
        *(surgery.quadratic(t, weights, 0) for t in (weighted, repeated)), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_relu_units_and_several_numbers_have_the_right_gradient():
    task, weights = problem([3, 5, 4, 2])
    layout = new_layout([3, 5, 4, 2], [1])
    task = TrainingSet(layout, task.inputs, task.targets, MSE, classifies=False)

    def loss(weights):
        (a, b), (c, d), (e, f) = layers_of(layout, weights)
        outputs = np.tanh(np.maximum(task.inputs.T @ a + b, 0) @ c + d) @ e + f
        return ((outputs - task.targets.T) ** 2).sum() / ROWS / 2

    places, gradient = task.linearise(weights)
    np.testing.assert_allclose(gradient, differences(loss, weights, places), atol=2e-5)


def test_huge_weights_saturate_and_stay_finite():
    task, weights = problem([4, 6, 3], CROSS_ENTROPY)
    expected = reference_smooth_loss(task, 1e3 * weights)
    assert task.loss(1e3 * weights) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("loss", [MSE, CROSS_ENTROPY])
def test_the_best_constant_has_an_error_of_one(loss):
    task, weights = problem([4, 6, 3], loss, kept=0)
    task.train(weights, Penalty(), 100)
    assert task.error(weights) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("widths", SHAPES)
@pytest.mark.parametrize("loss", [MSE, MAE])
def test_gradient_matches_finite_differences(widths, loss):
    task, weights = problem(widths, loss)
    places, gradient = task.linearise(weights)
    expected = differences(lambda w: reference_smooth_loss(task, w), weights, places)
    np.testing.assert_allclose(gradient, expected, atol=2e-5)


@pytest.mark.parametrize("widths", SHAPES)
def test_hessian_is_gauss_newtons(widths):
    task, weights = problem(widths)
    places, _, hessian = surgery.quadratic(task, weights, 0.0)
    jacobian = differences(lambda w: reference_outputs(task, w), weights, places)
    p = softmax(reference_outputs(task, weights), axis=0)
    middle = np.eye(len(p))[..., None] * p - task.classifies * p * p[:, None]
    expected = np.einsum("air,ijr,bjr->ab", jacobian, middle, jacobian) / ROWS
    np.testing.assert_allclose(hessian, expected, atol=1e-4)


def test_descent_reaches_scipys_minimum_and_leaves_cuts_alone():
    task, weights = problem([4, 2, 1], kept=1)
    weights[3] = 0
    free, count = np.flatnonzero(weights), task.layout.connections
    reached = task.train(weights, Penalty(l2=0.01), 500)

    def objective(point):
        trial = np.zeros(len(weights))
        trial[free] = point
        return reference_smooth_loss(task, trial) + 0.01 * (trial[:count] ** 2).sum() / 2

    assert weights[3] == 0
    assert reached == pytest.approx(objective(weights[free]), rel=1e-4)
    assert reached == pytest.approx(minimize(objective, weights[free]).fun, rel=0.01)


@pytest.mark.parametrize("widths", SHAPES)
def test_tidying_changes_no_output(widths):
    task, weights = problem(widths, kept=0.25)
    tidied = weights.copy()
    tidy(task.layout, tidied)
    assert size_of(task.layout, tidied) < size_of(task.layout, weights)
    np.testing.assert_allclose(reference_outputs(task, tidied), reference_outputs(task, weights))


def test_elimination_goes_by_hidden_unit_inputs_first():
    # Inputs of unit 1 are 0 to 2, and its outputs 6 and 8.
    assert elimination_order(new_layout([3, 2, 2])).tolist() == [0, 1, 2, 6, 8, 3, 4, 5, 7, 9]


def test_surgeon_predicts_the_rise_in_error_of_a_linear_problem():
    generator = np.random.default_rng(0)
    x = generator.normal(size=(60, 6)) @ generator.normal(size=(6, 6))
    y = x @ generator.normal(size=6) + generator.normal(size=60)

    def refit(cut):
        kept, w = np.setdiff1d(range(6), cut), np.zeros(6)
        w[kept] = np.linalg.lstsq(x[:, kept], y)[0]
        return w, np.mean((x @ w - y) ** 2) / 2

    (w, error), inverse, cut = refit([]), np.linalg.inv(x.T @ x / 60), []
    for _ in range(4):
        saliency = surgery.surgeon_saliency(w, inverse)
        rises = {q: refit([*cut, q])[1] - error for q in range(6) if q not in cut}
        np.testing.assert_allclose(saliency[list(rises)], list(rises.values()), rtol=1e-7)
        cut.append(min(rises, key=rises.get))
        surgery.surgeon_cut(w, inverse, cut[-1])
        expected, error = refit(cut)
        np.testing.assert_allclose(w, expected, atol=1e-9)


def test_regrowth_finds_the_missing_input():
    task, weights = problem([5, 7, 1], kept=0)
    weights[[0, 35]] = 1  # input 1 -> unit 1 -> output; the target also needs input 2
    task.train(weights, Penalty(l2=1e-3), 100)
    surgery.regrow(task, weights, Penalty(l2=1e-3), 1, np.random.default_rng(0))
    assert np.flatnonzero(weights[:42]).tolist() == [0, 1, 35]
