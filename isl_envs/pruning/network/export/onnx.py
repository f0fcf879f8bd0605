"""Export to ONNX, preprocessing included."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from isl_envs import checks
from isl_envs.tables.encoding import Input

if TYPE_CHECKING:
    from isl_envs.pruning.network.model import Network

_OPSET, _IR_VERSION = 19, 9  # the first in which Equal compares strings
_OUTPUTS = ("prediction", "probabilities")
_SINGLE_REACH = 4096  # standard deviations from zero, at which float32 resolves 1/4096 of one


def onnx_model(network: "Network", matrix: Sequence[str] | None) -> bytes:
    graph, inputs, layers = _Graph(), network.inputs, network.layers
    if not inputs:  # a constant still reads one column, to learn the number of rows
        name = (matrix or [*(n for n in network.schema.names if n != network.target), "rows"])[0]
        text = name in network.schema.columns and network.schema.columns[name].text
        inputs = (Input(name, text, "" if text else None, 0.0, 1.0),)
        layers = [(np.zeros((1, len(layers[-1][1]))), layers[-1][1])]

    raw = _read_matrix(graph, inputs, matrix) if matrix else _read_columns(graph, inputs, network)
    if any(flags := np.array([item.level == "" and not item.text for item in inputs])):
        raw = graph.add("Where", flags, graph.cast(graph.add("IsNaN", raw), "f8"), raw)
    lows, highs = np.array([item.bounds for item in inputs]).T
    centred = graph.add("Sub", raw, np.array([item.centre for item in inputs]))
    scaled = graph.cast(graph.add("Div", centred, np.array([item.scale for item in inputs])), "f4")
    filled = graph.add("Where", graph.add("IsNaN", scaled), np.float32(0), scaled)
    signal = graph.add("Min", graph.add("Max", filled, lows.astype("f4")), highs.astype("f4"))
    for depth, (weights, biases) in enumerate(layers):
        if depth:
            signal = graph.add("Relu" if depth in network.layout.relu_layers else "Tanh", signal)
        signal = graph.add("Gemm", signal, weights.astype("f4"), biases.astype("f4"))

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
    return graph.to_bytes()


def _read_matrix(graph: "_Graph", inputs: Sequence[Input], columns: Sequence[str]) -> str:
    """float32, unless that would blur a column, as it does timestamps."""
    if text := [item.column for item in inputs if item.text]:
        raise ValueError(f"A matrix of numbers cannot hold the categories of {text[0]!r}.")
    single = all(
        abs(item.centre) <= _SINGLE_REACH * item.scale and 1e-30 < item.scale < 1e30
        for item in inputs
    )
    kept = np.array([columns.index(item.column) for item in inputs])
    matrix = graph.input("X", np.dtype("f4" if single else "f8"), len(columns))
    return graph.cast(graph.add("Gather", matrix, kept, axis=1), "f8")


def _read_columns(graph: "_Graph", inputs: Sequence[Input], network: "Network") -> str:
    kinds = {item.column: np.dtype(object if item.text else "f8") for item in inputs}
    ports = {
        name: graph.input(f"{name} (input)" if name in _OUTPUTS else name, kind)
        for name, kind in kinds.items()
    }
    vectors = {name: graph.add("Unsqueeze", port, np.array([1])) for name, port in ports.items()}
    values = []
    for item in inputs:
        value = vectors[item.column]
        if item.text:
            equal = graph.add("Equal", value, np.array(network.schema.spellings(item), object))
            value = graph.add("ReduceSum", graph.cast(equal, "f8"), np.array([1]))
        values.append(value)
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
