"""A finished network with its preprocessing: what is inspected, saved and deployed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from isl_envs import checks, storage
from isl_envs.arrays import Array, Floats
from isl_envs.pruning.network.forward import new_workspace, pack_inputs
from isl_envs.pruning.network.layout import (
    MAX_LAYERS,
    Layout,
    live_nodes,
    new_layout,
    size_of,
    tidy,
)
from isl_envs.pruning.network.training_set import run
from isl_envs.tables.dataset import as_cells
from isl_envs.tables.encoding import Input, encode

_MAX_WIDTH = 10**6


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    layout: Layout
    weights: Floats
    inputs: tuple[Input, ...]
    target: str
    classes: Array | None
    """`None` for regression, where the prediction is `centre + scale × output`."""
    centre: float = 0.0
    scale: float = 1.0

    def __repr__(self) -> str:
        return f"<Network {self.shape} with {self.connections:,} connections>"

    @property
    def shape(self) -> str:
        return "-".join(map(str, self.layout.widths))

    @property
    def connections(self) -> int:
        return size_of(self.layout, self.weights)

    @property
    def units(self) -> int:
        """The number of hidden units."""
        return self.layout.first_output - self.layout.first_hidden

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        return list(dict.fromkeys(item.column for item in self.inputs))

    @property
    def output_names(self) -> list[str]:
        return [self.target] if self.classes is None else list(map(str, self.classes))

    @property
    def layers(self) -> list[tuple[Floats, Floats]]:
        """Each layer's matrix, of shape (below, above), and its biases."""
        widths, count = self.layout.widths, self.layout.connections
        matrices = np.split(self.weights[:count], np.cumsum(widths[:-1] * widths[1:])[:-1])
        biases = np.split(self.weights[count:], np.cumsum(widths[1:])[:-1])
        return [
            (matrix.reshape(above, below).T, bias)
            for matrix, bias, (below, above) in zip(matrices, biases, pairwise(widths), strict=True)
        ]

    def compact(self) -> Self:
        """The same predictor without its dead units and unused inputs."""
        layout, weights = self.layout, self.weights.copy()
        tidy(layout, weights)
        live = live_nodes(layout, weights)
        live[0] = True
        widths = np.add.reduceat(np.append(live, 0), np.cumsum([1, *layout.widths[:-1]]))
        return replace(
            self,
            layout=new_layout((widths * (layout.widths > 0)).tolist()),
            weights=weights[live[layout.sources] & live[layout.targets]],
            inputs=tuple(item for item, kept in zip(self.inputs, live[1:], strict=False) if kept),
        )

    def predict(self, table: Any) -> Array:
        """Predict for a DataFrame, or a mapping from column names to arrays."""
        outputs = self._outputs(table)
        if self.classes is None:
            return np.asarray(self.centre + self.scale * outputs[0])
        return np.asarray(self.classes[outputs.argmax(axis=0)])

    def predict_proba(self, table: Any) -> Floats:
        if self.classes is None:
            raise ValueError("A network for regression gives no probabilities.")
        return np.asarray(softmax(self._outputs(table).T, axis=1))

    def _outputs(self, table: Any) -> Floats:
        if not isinstance(table, pd.DataFrame | Mapping):
            raise checks.WrongType(
                f"Pass a DataFrame or a dict of columns, not {type(table).__name__}."
            )
        given = {str(name): name for name in table}
        if absent := [name for name in self.columns if name not in given]:
            raise ValueError(f"The network needs the columns {', '.join(map(repr, absent))}.")
        kinds = {item.column: item.text for item in self.inputs}
        columns = {name: as_cells(table[given[name]], text) for name, text in kinds.items()}
        lengths = {len(cells) for cells in columns.values()} or {len(pd.DataFrame(table))}
        if len(lengths) > 1:
            raise ValueError(f"The columns differ in length: {sorted(lengths)}.")
        rows = lengths.pop()
        inputs = pack_inputs(encode(self.inputs, columns, rows))
        return run(self.layout, new_workspace(self.layout), self.weights, inputs, rows).astype(
            float
        )

    def save(self, path: storage.PathLike, **extra: Any) -> None:
        """Write one file, without pickle. `extra` goes into its header."""
        header = {"kind": "Network", "widths": self.layout.widths, "inputs": self.inputs}
        header |= {name: getattr(self, name) for name in ("target", "classes", "centre", "scale")}
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        storage.write_atomically(path, storage.pack(header | extra, {"weights": self.weights}))

    @classmethod
    def load(cls, path: storage.PathLike) -> Self:
        header, arrays = storage.read(path)
        if header.get("kind") != "Network":
            raise ValueError(f"{path} holds {header.get('kind')}, not a pruned network.")
        try:
            return cls._checked(header, arrays["weights"].astype(float, casting="safe"))
        except (KeyError, TypeError, ValueError) as error:
            raise storage.DamagedFile(f"{path} is damaged: {error}") from error

    @classmethod
    def _checked(cls, header: dict[str, Any], weights: Floats) -> Self:
        checks.integer("layers", len(header["widths"]), 3, MAX_LAYERS + 2)
        layout = new_layout([checks.integer("width", w, 0, _MAX_WIDTH) for w in header["widths"]])
        inputs = tuple(
            Input(str(column), bool(text), level if level is None else str(level),
                  checks.number("centre", centre), checks.number("scale", scale, 5e-324))
            for column, text, level, centre, scale in header["inputs"]
        )  # fmt: skip
        classes = None if header["classes"] is None else np.array(header["classes"])
        found = weights.shape, len(inputs), (1,) if classes is None else classes.shape
        if (
            found != (layout.sources.shape, layout.widths[0], (layout.widths[-1],))
            or not layout.widths[-1]
        ):
            raise ValueError("its weights, inputs or classes do not fit its layers.")
        if not np.isfinite(weights).all() or any(i.text and i.level is None for i in inputs):
            raise ValueError("a weight is not finite, or a text input has no level.")
        centre, scale = (checks.number(name, header[name]) for name in ("centre", "scale"))
        return cls(layout, weights, inputs, str(header["target"]), classes, centre, scale)
