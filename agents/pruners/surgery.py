"""Changes to a network's structure, guided by a quadratic model of its penalised loss."""

from typing import NamedTuple

import numpy as np

from isl_envs.arrays import Bools, Floats, Ints
from isl_envs.pruning.network.descent import Penalty
from isl_envs.pruning.network.layout import Layout, bias_of, live_nodes, mask_of
from isl_envs.pruning.network.training_set import TrainingSet

_SEED_WEIGHT = 1e-3  # a new connection must not be zero, which means cut
_CANDIDATES = 64
_ROUGH_OUTPUTS = 8192
_NEW_UNIT_INPUTS = 8


class Quadratic(NamedTuple):
    """The loss around a network, over its live edges."""

    places: Ints
    gradient: Floats
    hessian: Floats


def quadratic(
    data: TrainingSet, weights: Floats, decay: float, mask: Bools | None = None, rough: bool = False
) -> Quadratic:
    """The Gauss-Newton approximation, with weight decay on the diagonal.

    A `rough` one uses part of a large table.
    """
    linearised = data.linearise(weights, mask)
    stride = 1 + rough * len(data) * int(data.layout.widths[-1]) // _ROUGH_OUTPUTS
    hessian = np.zeros((len(linearised.places),) * 2)
    for jacobian in data.jacobians(linearised, stride):
        hessian += jacobian @ jacobian.T
    diagonal = hessian.reshape(-1)[:: len(hessian) + 1]
    # The products are single precision: a little more keeps the matrix positive definite.
    diagonal += decay * (linearised.places < data.layout.connections) + 1e-6 * diagonal + 1e-9
    return Quadratic(linearised.places, linearised.gradient, hessian)


def damage_saliency(w: Floats, hessian_diagonal: Floats) -> Floats:
    """Optimal Brain Damage: the rise in loss when one weight is zeroed and no other moves."""
    return hessian_diagonal * w**2 / 2


def surgeon_saliency(w: Floats, inverse: Floats) -> Floats:
    """Optimal Brain Surgeon: the rise in loss when one weight is zeroed and the others adapt."""
    return w**2 / (2 * inverse.diagonal())


def surgeon_cut(w: Floats, inverse: Floats, q: int) -> None:
    """Zero weight q and adapt the others, then take q out of the inverse Hessian. In place."""
    column = inverse[q] / inverse[q, q]
    w -= w[q] * column
    inverse -= np.outer(column, inverse[q])
    w[q], inverse[q], inverse[:, q], inverse[q, q] = 0.0, 0.0, 0.0, 1.0


def cut_smallest(layout: Layout, weights: Floats, count: int) -> None:
    live = np.flatnonzero(mask_of(layout, weights))
    weights[live[np.argsort(np.abs(weights[live]), kind="stable")[:count]]] = 0


def cut_by_damage(data: TrainingSet, weights: Floats, penalty: Penalty, count: int) -> None:
    linearised = data.linearise(weights)
    squares = np.sum(
        [np.einsum("er,er->e", part, part) for part in data.jacobians(linearised)], axis=0
    )
    saliency = damage_saliency(weights[linearised.places], squares + penalty.l2)
    saliency[linearised.places >= data.layout.connections] = np.inf
    weights[linearised.places[np.argsort(saliency, kind="stable")[:count]]] = 0


def cut_by_surgeon(
    data: TrainingSet, weights: Floats, penalty: Penalty, count: int, bias: Floats | None = None
) -> None:
    """Cut the `count` connections of least saliency. As the others adapt, like units merge.

    A `bias` multiplies the saliencies, and then a rough Hessian is good enough.
    """
    places, _, hessian = quadratic(data, weights, penalty.l2, rough=bias is not None)
    w, inverse = weights[places], np.linalg.inv(hessian).astype(float, copy=False)
    factors: Floats = np.ones(len(w)) if bias is None else bias[places]
    barred = np.where(places < data.layout.connections, 0.0, np.inf)
    cuts = []
    for _ in range(count):
        cuts.append(q := int(np.argmin(factors * surgeon_saliency(w, inverse) + barred)))
        surgeon_cut(w, inverse, q)
        barred[q] = np.inf
    adapted = weights.copy()
    adapted[places], weights[places[cuts]] = w, 0.0
    # The quadratic model can be so wrong that a bare cut is better.
    if data.train(adapted, penalty, 0) < data.train(weights, penalty, 0):
        weights[:] = adapted


def regrow(
    data: TrainingSet, weights: Floats, penalty: Penalty, count: int, generator: np.random.Generator
) -> None:
    """Add connections that promise the greatest fall in loss: the surgeon's rule in reverse."""
    layout, mask = data.layout, mask_of(data.layout, weights)
    usable = _usable_nodes(layout, weights)
    absent = np.flatnonzero((usable[layout.sources] & usable[layout.targets])[: len(mask)] & ~mask)
    mask[generator.permutation(absent)[:_CANDIDATES]] = True
    places, gradient, hessian = quadratic(data, weights, penalty.l2, mask, rough=True)
    new = (weights[places] == 0) & (places < layout.connections)
    cross = hessian[~new][:, new]
    explained = (cross * np.linalg.solve(hessian[~new][:, ~new], cross)).sum(axis=0)
    gains = gradient[new] ** 2 / np.maximum(hessian.diagonal()[new] - explained, 1e-12)
    gains *= generator.lognormal(sigma=0.5, size=len(gains))
    weights[places[new][np.argsort(-gains)[:count]]] = _SEED_WEIGHT


def add_unit(layout: Layout, weights: Floats, generator: np.random.Generator) -> None:
    """Revive a unit in one layer, and in any that is empty. It starts almost silent."""
    firsts = np.cumsum([1, *layout.widths])
    chosen, usable = generator.integers(1, len(layout.widths) - 1), _usable_nodes(layout, weights)
    for layer in range(1, len(layout.widths) - 1):
        below, here = (usable[firsts[i] : firsts[i + 1]] for i in (layer - 1, layer))
        if here.all() or (here.any() and layer != chosen):
            continue
        unit = firsts[layer] + here.argmin()
        usable[unit] = True
        inputs = generator.permutation(np.flatnonzero(below))[:_NEW_UNIT_INPUTS]
        weights[layout.starts[unit] + inputs] = (
            generator.normal(size=len(inputs)) / len(inputs) ** 0.5
        )
        weights[bias_of(layout, unit)] = generator.normal()
        outputs = (layout.sources == unit) & usable[layout.targets]
        weights[outputs] = 0.1 * generator.normal(size=outputs.sum())


def _usable_nodes(layout: Layout, weights: Floats) -> Bools:
    usable = live_nodes(layout, weights)
    usable[: layout.first_hidden] = True
    return usable
