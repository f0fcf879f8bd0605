"""A network as equations, with its scaling worked into the coefficients."""

import keyword
import re
import unicodedata
from collections.abc import Iterator
from typing import TYPE_CHECKING

from isl_envs.tables.encoding import Input

if TYPE_CHECKING:
    from isl_envs.pruning.network.model import Network

_OWN_NAMES = re.compile(r"h\d+|missing\d+|row|score|tanh|isnan|min|max|__.*")
_FAR_FROM_ZERO = 20  # standard deviations: such a column is centred first, or digits would cancel
_LINE = 96


def equations(network: "Network", digits: int) -> str:
    def figure(value: float) -> str:
        return f"{value:.{digits}g}"

    def weighted_sum(start: str, bias: float, terms: list[tuple[float, str]], end: str) -> str:
        parts = [f"{'-+'[weight > 0]} {figure(abs(weight))} * {name}" for weight, name in terms]
        whole = " ".join([start + figure(bias), *parts]) + end
        if len(whole) <= _LINE:
            return whole
        return "\n    ".join([start + "(" * (not end), figure(bias), *parts]) + "\n)"

    lines = list(_preparation(network))
    terms = [_term(item, place) for place, item in enumerate(network.inputs)]
    units = 0
    for depth, (matrix, biases) in enumerate(network.layers, start=1):
        below, terms = terms, []
        for k, (weights, bias) in enumerate(zip(matrix.T.tolist(), biases.tolist(), strict=True)):
            used = [(w, *term) for w, term in zip(weights, below, strict=True) if w]
            bias -= sum(w * centre / scale for w, _, centre, scale in used)
            summands = [(w / scale, name) for w, name, _, scale in used]
            if depth < len(network.layers):
                units += 1
                terms.append((f"h{units}", 0.0, 1.0))
                start = "max(0, " if depth in network.layout.relu_layers else "tanh("
                lines.append(weighted_sum(f"h{units} = {start}", bias, summands, ")"))
            elif network.classes is not None:
                lines += ["score = {}"] * (k == 0)
                start = f"score[{network.classes.tolist()[k]!r}] = "
                lines.append(weighted_sum(start, bias, summands, ""))
            else:  # the offset keeps all its digits, as it may dwarf the spread
                far = abs(network.centre) > _FAR_FROM_ZERO * network.scale
                start = f"{_variable(network.target)} = " + f"{network.centre!r} + " * far
                bias = network.scale * bias + network.centre * (not far)
                summands = [(network.scale * w, name) for w, name in summands]
                lines.append(weighted_sum(start, bias, summands, ""))
    if network.classes is not None:
        lines.append(f"{_variable(network.target)} = max(score, key=score.get)")
    return "\n".join(lines) + "\n"


def _variable(name: str) -> str:
    """A name that Python would not take as it is becomes a key of `row`."""
    usable = name.isidentifier() and unicodedata.is_normalized("NFKC", name)
    taken = keyword.iskeyword(name) or _OWN_NAMES.fullmatch(name)
    return name if usable and not taken else f"row[{name!r}]"


def _term(item: Input, place: int) -> tuple[str, float, float]:
    """An expression, and the centre and scale that make it the network's input."""
    name = _variable(item.column)
    if item.text:
        return f"({name} == {item.level!r})", item.centre, item.scale
    if item.level is not None:
        return f"missing{place + 1}", item.centre, item.scale
    if abs(item.centre) > _FAR_FROM_ZERO * item.scale:
        origin = _rounded(item.centre, item.scale * 1e4)
        return f"({name} {'+-'[origin > 0]} {abs(origin)!r})", item.centre - origin, item.scale
    return name, item.centre, item.scale


def _preparation(network: "Network") -> Iterator[str]:
    for name in dict.fromkeys([*network.columns, network.target]):
        kind = network.schema.columns.get(name)
        if kind and (kind.unit or kind.date_format):
            unit = repr(kind.unit)[1:-1] or "seconds since 1970"
            yield f"# {_variable(name)} is in {unit}."
    for place, item in enumerate(network.inputs):
        if item.level is not None and not item.text:
            yield f"missing{place + 1} = isnan({_variable(item.column)})"
    for item in (item for item in network.inputs if item.level is None):
        name = _variable(item.column)
        yield f"if isnan({name}): {name} = {_rounded(item.centre, item.scale)!r}"
        if item.clipped:
            yield f"{name} = min(max({name}, {item.low!r}), {item.high!r})"


def _rounded(value: float, scale: float) -> float:
    """To a millionth of `scale`."""
    return round(value, 6 - int(f"{scale:e}".partition("e")[2]))
