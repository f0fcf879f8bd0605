"""The built-in network, with its own backward pass: ReLU layers under a linear head."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from isl_envs.agents.deep.products import (
    BLOCK,
    Masks,
    Singles,
    add_product,
    add_transposed_product,
    aligned,
    padded,
)
from isl_envs.arrays import Array, Ints
from isl_envs.jit import kernel


class Batch(NamedTuple):
    """Rows of some observations, of which network `n` takes `rows[bounds[n]:bounds[n + 1]]`."""

    observations: Singles
    rows: Ints
    bounds: Ints


class Architecture(Protocol):
    """How a row of weights turns observations into outputs."""

    length: int
    description: str
    """It is saved with the weights, so that they are never read in another way."""

    def fresh(self, random: np.random.Generator) -> Singles:
        """A row of weights to start from."""

    def forward(self, weights: Singles, batch: Batch, learning: bool = False) -> Singles:
        """The outputs for each row of the batch. `learning` says that `backward` will follow."""

    def backward(self, slopes: Singles, gradients: Singles) -> None:
        """Add a loss's gradients, given its slope along each output of the last `forward`."""


class _Work(NamedTuple):
    widths: Ints
    """Of the input, of each padded layer, and of the output."""
    starts: Ints
    """Where each layer begins in a row of weights."""
    columns: Ints
    """How many activations of one observation lie below each layer, and how many in all."""
    errors: Singles
    transposed: Singles
    masks: Masks


class Perceptron:
    """A network's weights are one row: each layer's matrix and then its biases.

    Layers are padded to a multiple of `BLOCK` units. Those never fire, so their weights stay zero.
    """

    def __init__(self, inputs: int, hidden: Sequence[int], outputs: int) -> None:
        self._units, self.description = [inputs, *hidden], f"net_arch={list(hidden)}"
        widths = np.array([inputs, *map(padded, hidden), outputs])
        starts = np.cumsum([0, *(widths[:-1] + 1) * widths[1:]])
        columns = np.cumsum([0, *map(padded, self._units)])
        self.length = padded(int(starts[-1]))
        errors, masks = aligned(2, BLOCK * padded(max(hidden))), np.zeros(BLOCK, np.uint64)
        self._work = _Work(widths, starts, columns, errors, aligned(self.length), masks)
        self._activations = aligned(0)

    def layers(self, weights: Array) -> list[tuple[Array, Array]]:
        """Views of each layer's [output, input] matrix and biases, without the padding."""
        layers = []
        for layer, (inputs, units) in enumerate(pairwise(self._units)):
            matrix, biases = _layer(weights, self._work, layer)
            layers.append((matrix[:inputs, :units].T, biases[:units]))
        matrix, biases = _layer(weights, self._work, len(layers))
        return [*layers, (matrix[:, : self._units[-1]], biases)]

    def fresh(self, random: np.random.Generator) -> Singles:
        """Orthogonal weights, scaled as in Stable-Baselines3 for a nearly uniform policy."""
        weights = aligned(self.length)
        *hidden, (head, _) = self.layers(weights)
        gains = [(matrix, 2**0.5) for matrix, _ in hidden] + [(head[:-1], 0.01), (head[-1:], 1.0)]
        for matrix, gain in gains:
            tall = matrix if len(matrix) > matrix.shape[1] else matrix.T
            q, r = np.linalg.qr(random.standard_normal(tall.shape))
            tall[:] = gain * q * np.sign(np.diag(r))
        return weights

    def forward(self, weights: Singles, batch: Batch, learning: bool = False) -> Singles:
        if len(self._activations) < (needed := len(batch.rows) * self._work.columns[-1]):
            self._activations = aligned(needed)
        outputs = np.empty((len(batch.rows), self._work.widths[-1]), np.float32)
        _forward(weights, batch, self._work, self._activations, outputs)
        self._last = weights, batch.bounds
        return outputs

    def backward(self, slopes: Singles, gradients: Singles) -> None:
        _backward(*self._last, self._work, self._activations, slopes, gradients)


@kernel(allocates=False, fastmath={"reassoc", "contract", "nsz"})
def _forward(
    weights: Singles, batch: Batch, work: _Work, activations: Singles, outputs: Singles
) -> None:
    head = len(work.widths) - 2
    for network in range(len(batch.bounds) - 1):
        for first in range(batch.bounds[network], batch.bounds[network + 1], BLOCK):
            rows = min(BLOCK, batch.bounds[network + 1] - first)
            below = _below(activations, work, 0, first, rows)
            for i in range(rows):
                seen = batch.observations[batch.rows[first + i]]
                for j in range(len(seen)):
                    below[i, j] = seen[j]
            for layer in range(head):
                matrix, biases = _layer(weights[network], work, layer)
                above = _below(activations, work, layer + 1, first, rows)
                for i in range(rows):
                    for j in range(len(biases)):
                        above[i, j] = biases[j]
                add_product(below, matrix, above, work.masks)
                units = above.reshape(above.size)
                for j in range(len(units)):
                    units[j] *= np.float32(units[j] > 0)  # `max` and `if` compile to slow code
                below = above
            matrix, biases = _layer(weights[network], work, head)
            for i in range(rows):
                for output in range(len(biases)):
                    total = biases[output]
                    for j in range(matrix.shape[1]):
                        total += below[i, j] * matrix[output, j]
                    outputs[first + i, output] = total


@kernel(allocates=False, fastmath={"contract"})
def _backward(
    weights: Singles,
    bounds: Ints,
    work: _Work,
    activations: Singles,
    slopes: Singles,
    gradients: Singles,
) -> None:
    head = len(work.widths) - 2
    for network in range(len(bounds) - 1):
        if bounds[network] < bounds[network + 1]:
            _transpose(weights[network], work)
        for first in range(bounds[network], bounds[network + 1], BLOCK):
            rows = min(BLOCK, bounds[network + 1] - first)
            errors = slopes[first : first + rows]
            for layer in range(head, -1, -1):
                below = _below(activations, work, layer, first, rows)
                matrix, biases = _layer(gradients[network], work, layer)
                for i in range(rows):
                    for j in range(len(biases)):
                        biases[j] += errors[i, j]
                if layer == head:
                    add_transposed_product(errors, below, matrix, work.masks)
                else:
                    add_transposed_product(below, errors, matrix, work.masks)
                if layer:
                    errors = _pass_down(errors, below, work, layer)


@kernel(inline="always")
def _pass_down(errors: Singles, below: Singles, work: _Work, layer: int) -> Singles:
    """From the loss's slopes along a layer's sums, those along the sums of the layer below."""
    lower, fired = work.errors[layer % 2, : below.size], below.reshape(below.size)
    for j in range(len(lower)):
        lower[j] = 0
    matrix = _by_output(work.transposed, work, layer)
    add_product(errors, matrix, lower.reshape(below.shape), work.masks)
    for j in range(len(lower)):
        lower[j] *= np.float32(fired[j] > 0)
    return lower.reshape(below.shape)


@kernel(allocates=False)
def _transpose(weights: Singles, work: _Work) -> None:
    for layer in range(1, len(work.widths) - 1):
        matrix, by_output = (
            _layer(weights, work, layer)[0],
            _by_output(work.transposed, work, layer),
        )
        head = layer == len(work.widths) - 2
        for i in range(len(by_output)):
            for j in range(by_output.shape[1]):
                by_output[i, j] = matrix[i, j] if head else matrix[j, i]


@kernel(inline="always")
def _by_output(weights: Singles, work: _Work, layer: int) -> Singles:
    inputs, outputs, start = work.widths[layer], work.widths[layer + 1], work.starts[layer]
    return weights[start : start + inputs * outputs].reshape(outputs, inputs)


@kernel(inline="always")
def _layer(weights: Singles, work: _Work, layer: int) -> tuple[Singles, Singles]:
    """A matrix has a row for each input, except that the narrow head's has one for each output."""
    matrix, end = _by_output(weights, work, layer), work.starts[layer + 1]
    biases = weights[end - len(matrix) : end]
    if layer < len(work.widths) - 2:
        matrix = matrix.reshape(matrix.shape[1], len(matrix))
    return matrix, biases


@kernel(inline="always")
def _below(activations: Singles, work: _Work, layer: int, first: int, rows: int) -> Singles:
    """The inputs of a layer, for the block of rows that begins at `first`."""
    start, columns = first * work.columns[-1], work.columns
    inputs = activations[start + rows * columns[layer] : start + rows * columns[layer + 1]]
    return inputs.reshape(rows, columns[layer + 1] - columns[layer])
