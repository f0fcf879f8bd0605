"""The pieces from which reports are built. All their text is escaped on the page."""

import math
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Text:
    text: str
    emphasised: bool = False


@dataclass(frozen=True)
class Code:
    text: str
    """Shown with its line breaks, in a fixed-width font."""


@dataclass(frozen=True)
class Table:
    caption: str
    frame: pd.DataFrame
    """Shown without its index. Floats are shown to a few significant digits."""


@dataclass(frozen=True)
class Plot:
    name: str
    """Names the files under `figures/`."""
    caption: str
    figure: Figure


Block = Text | Code | Table | Plot


def figure_text(value: float) -> str:
    """Three significant digits, or all whole ones. 1 stays 1.00, as it is mostly a share."""
    if math.isnan(value):
        return ""
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if abs(value) < 1e8 and (abs(value) >= 100 or value == round(value) != 1):
        return f"{value:,.0f}"
    return f"{value:#.3g}".rstrip(".")


def column_text(values: pd.Series) -> pd.Series:
    """`figure_text` for a column, in which 1 is a count if there are larger whole numbers only."""
    counts = values.max() > 1 and (values.dropna() % 1 == 0).all()
    return values.map(lambda value: "1" if counts and value == 1 else figure_text(value))
