"""The shape of a multilayer perceptron, as a graph whose edges are the entries of one vector.

Node 0 is the constant 1, from which every bias comes. Then follow the inputs, the hidden units and
the outputs. A weight vector holds the connections, sorted by the unit that they feed, and then the
biases. A connection that is cut has a weight of zero.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from isl_envs import checks
from isl_envs.arrays import Bools, Floats, Ints
from isl_envs.jit import kernel

MAX_LAYERS = 8
MAX_UNITS = 4096
MAX_CONNECTIONS = 1_000_000


class Layout(NamedTuple):
    widths: Ints
    sources: Ints
    targets: Ints
    starts: Ints
    """The connections into a node run from its entry to the next."""
    rectified: Bools
    """Which nodes are ReLU units. The other hidden units are tanh."""
    connections: int
    first_hidden: int
    first_output: int
    nodes: int

    @property
    def relu_layers(self) -> list[int]:
        layers = np.repeat(np.arange(len(self.widths)), self.widths)
        return np.unique(layers[self.rectified[1:]]).tolist()  # type: ignore[no-any-return]


def hidden_widths(hidden: Any) -> tuple[int, ...]:
    """Check the `hidden` setting: one layer's width, or a list of widths."""
    widths = list(hidden) if isinstance(hidden, list | tuple) else [hidden]
    checks.integer("The number of hidden layers", len(widths), 1, MAX_LAYERS)
    return tuple(checks.integer("hidden", width, 1, MAX_UNITS) for width in widths)


def new_layout(widths: Sequence[int], relu_layers: Sequence[int] = ()) -> Layout:
    """Layers count from 0, the inputs."""
    connections = sum(a * b for a, b in pairwise(widths))
    if connections > MAX_CONNECTIONS:
        raise ValueError(
            f"A {'-'.join(map(str, widths))} network has {connections:,} connections; the limit "
            f"is {MAX_CONNECTIONS:,}. Use fewer columns or a smaller hidden."
        )
    firsts = np.cumsum([1, *widths])
    layers = [np.arange(first, last) for first, last in pairwise(firsts)]
    units = np.arange(firsts[1], firsts[-1])
    sources = np.concatenate([np.tile(below, len(above)) for below, above in pairwise(layers)])
    targets = np.concatenate([np.repeat(above, len(below)) for below, above in pairwise(layers)])
    return Layout(
        widths=np.array(widths, np.int64),
        sources=np.concatenate([sources, np.zeros_like(units)]),
        targets=np.concatenate([targets, units]),
        starts=np.searchsorted(targets, np.arange(firsts[-1] + 1)),
        rectified=np.isin(np.repeat(np.arange(-1, len(widths)), [1, *widths]), relu_layers),
        connections=connections,
        first_hidden=int(firsts[1]),
        first_output=int(firsts[-2]),
        nodes=int(firsts[-1]),
    )


def layers_of(layout: Layout, weights: Floats) -> list[tuple[Floats, Floats]]:
    """Views of each layer's matrix, of shape (below, above), and of its biases."""
    widths, count = layout.widths, layout.connections
    matrices = np.split(weights[:count], np.cumsum(widths[:-1] * widths[1:])[:-1])
    biases = np.split(weights[count:], np.cumsum(widths[1:])[:-1])
    return [
        (matrix.reshape(above, below).T, bias)
        for matrix, bias, (below, above) in zip(matrices, biases, pairwise(widths), strict=True)
    ]


def balance(layout: Layout, weights: Floats) -> None:
    """Rescale ReLU units so that their weights in and out are of one size. No output changes."""
    layers = layers_of(layout, weights)
    for depth in layout.relu_layers * 3:
        (into, biases), (out_of, _) = layers[depth - 1 : depth + 1]
        sizes = np.linalg.norm(out_of, axis=1), np.linalg.norm(into, axis=0)
        factors = np.sqrt(np.divide(*sizes, out=np.ones(len(biases)), where=np.all(sizes, axis=0)))
        into *= factors
        biases *= factors
        out_of /= factors[:, None]


def elimination_order(layout: Layout) -> Ints:
    """The connections by hidden unit, inputs then outputs. Several layers shrink in proportion."""
    turn = np.full(layout.nodes, np.inf)
    shares = np.concatenate([np.arange(1, width + 1) / width for width in layout.widths[1:-1]])
    turn[layout.first_hidden : layout.first_output] = shares.argsort(kind="stable").argsort()
    sources, targets = layout.sources[: layout.connections], layout.targets[: layout.connections]
    return np.argsort(np.minimum(turn[targets], turn[sources] + 0.5), kind="stable")


def random_weights(layout: Layout, generator: np.random.Generator) -> Floats:
    """LeCun's initialisation, with small biases."""
    fan_in = np.diff(layout.starts)[layout.targets]
    return np.asarray(generator.normal(scale=(fan_in + 1) ** -0.5))


def mask_of(layout: Layout, weights: Floats) -> Bools:
    return np.not_equal(weights[: layout.connections], 0)


def size_of(layout: Layout, weights: Floats) -> int:
    """The zero-norm. Biases do not count."""
    return int(np.count_nonzero(weights[: layout.connections]))


def live_nodes(layout: Layout, weights: Floats) -> Bools:
    """The outputs, and the nodes of a tidy network that feed another."""
    live = np.arange(layout.nodes) >= layout.first_output
    live[layout.sources[: layout.connections][mask_of(layout, weights)]] = True
    return live


def touching(layout: Layout, node: int) -> Bools:
    """Which connections enter or leave a node."""
    count = layout.connections
    return np.asarray((layout.sources[:count] == node) | (layout.targets[:count] == node))


def bias_of(layout: Layout, node: int) -> int:
    return layout.connections + node - layout.first_hidden


@kernel
def tidy(layout: Layout, weights: Floats) -> None:
    """Cut, in place, all that lies on no path from an input to an output. No output changes."""
    biases = layout.connections - layout.first_hidden
    fed = np.zeros(layout.nodes, np.bool_)
    for edge in range(layout.connections):
        source, target = layout.sources[edge], layout.targets[edge]
        if source < layout.first_hidden or fed[source]:
            fed[target] |= weights[edge] != 0
        elif weights[edge] != 0:  # a unit without inputs is a constant, which the bias can carry
            net = weights[biases + source]
            constant = max(net, 0.0) if layout.rectified[source] else math.tanh(net)
            weights[biases + target] += weights[edge] * constant
            weights[edge] = 0.0
    used = np.zeros(layout.nodes, np.bool_)
    for edge in range(layout.connections - 1, -1, -1):
        source, target = layout.sources[edge], layout.targets[edge]
        if target >= layout.first_output or used[target]:
            used[source] |= weights[edge] != 0
        else:
            weights[edge] = weights[biases + target] = 0.0
