"""Export to ONNX, preprocessing included."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from isl_envs import checks, storage
from isl_envs.pruning.network import Network
from isl_envs.tables.encoding import FARTHEST, Input

_OPSET, _IR_VERSION = 19, 9  # the first in which Equal compares strings
_OUTPUTS = ("prediction", "probabilities")


def write_onnx(
    network: Network, path: storage.PathLike, columns: Sequence[str], *, as_matrix: bool = False
) -> None:
    """Write a model with the outputs `prediction` and, for classes, `probabilities`.

    It reads one float32 matrix `X` of `columns` or else, for each of them that the network uses,
    a vector of doubles or of strings under that column's name.
    """
    graph, network = _Graph(), network.compact()
    inputs, layers = network.inputs, network.layers
    if not inputs:  # a constant still reads one column, to learn the number of rows
        inputs = (Input(columns[0], False, None, 0.0, 1.0),)
        layers = [(np.zeros((1, len(layers[-1][1]))), layers[-1][1])]

    raw = _read_matrix(graph, inputs, columns) if as_matrix else _read_columns(graph, inputs)
    centred = graph.add("Sub", raw, np.array([item.centre for item in inputs]))
    scaled = graph.cast(graph.add("Div", centred, np.array([item.scale for item in inputs])), "f4")
    filled = graph.add("Where", graph.add("IsNaN", scaled), np.float32(0), scaled)
    signal = graph.add("Clip", filled, np.float32(-FARTHEST), np.float32(FARTHEST))
    for depth, (matrix, biases) in enumerate(layers):
        signal = graph.add("Tanh", signal) if depth else signal
        signal = graph.add("Gemm", signal, matrix.astype("f4"), biases.astype("f4"))

    if network.classes is None:
        output = graph.cast(graph.add("Squeeze", signal, np.array([1])), "f8")
        output = graph.add("Add", graph.add("Mul", output, network.scale), network.centre)
        graph.output("prediction", output, np.dtype("f8"))
    else:
        classes = np.array(network.classes.tolist())
        classes = classes.astype(object) if classes.dtype.kind == "U" else classes
        likeliest = graph.add("ArgMax", signal, axis=1, keepdims=0)
        graph.output("prediction", graph.add("Gather", classes, likeliest), classes.dtype)
        graph.output("probabilities", graph.add("Softmax", signal), np.dtype("f4"), len(classes))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    storage.write_atomically(path, graph.to_bytes())


def _read_matrix(graph: "_Graph", inputs: Sequence[Input], columns: Sequence[str]) -> str:
    kept = np.array([columns.index(item.column) for item in inputs])
    matrix = graph.input("X", np.dtype("f4"), len(columns))
    return graph.cast(graph.add("Gather", matrix, kept, axis=1), "f8")


def _read_columns(graph: "_Graph", inputs: Sequence[Input]) -> str:
    kinds = {item.column: np.dtype(object if item.text else "f8") for item in inputs}
    vectors = {
        name: graph.input(f"{name} (input)" if name in _OUTPUTS else name, kind)
        for name, kind in kinds.items()
    }
    values = []
    for item in inputs:
        value = vectors[item.column]
        if item.text:
            value = graph.add("Equal", value, np.array(item.level, object))
        elif item.level is not None:
            value = graph.add("IsNaN", value)
        values.append(graph.add("Unsqueeze", graph.cast(value, "f8"), np.array([1])))
    return graph.add("Concat", *values, axis=1)


class _Graph:
    """Builds an ONNX graph from NumPy values, and names its tensors."""

    def __init__(self) -> None:
        self._onnx = checks.require("onnx", "onnx", "Export to ONNX")
        self._helper = self._onnx.helper
        self._graph = self._helper.make_graph([], "pruned network", [], [])

    def add(self, operator: str, *operands: Any, **attributes: Any) -> str:
        names = [o if isinstance(o, str) else self._constant(o) for o in operands]
        name = f"/n{len(self._graph.node)}"
        self._graph.node.append(self._helper.make_node(operator, names, [name], **attributes))
        return name

    def cast(self, tensor: str, dtype: str) -> str:
        return self.add("Cast", tensor, to=self._helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def input(self, name: str, dtype: np.dtype[Any], *widths: int) -> str:
        self._graph.input.append(self._port(name, dtype, widths))
        return name

    def output(self, name: str, tensor: str, dtype: np.dtype[Any], *widths: int) -> None:
        self._graph.node.append(self._helper.make_node("Identity", [tensor], [name]))
        self._graph.output.append(self._port(name, dtype, widths))

    def to_bytes(self) -> bytes:
        opsets = [self._helper.make_opsetid("", _OPSET)]
        model = self._helper.make_model(self._graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())

    def _constant(self, value: Any) -> str:
        name = f"/c{len(self._graph.initializer)}"
        self._graph.initializer.append(self._onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def _port(self, name: str, dtype: np.dtype[Any], widths: Sequence[int]) -> Any:
        kind = self._helper.np_dtype_to_tensor_dtype(dtype)
        return self._helper.make_tensor_value_info(name, kind, ["rows", *widths])
