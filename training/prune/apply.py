"""The work of `isl predict`: a saved network applied to a file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from isl_envs import storage
from isl_envs.pruning.network import Network
from isl_envs.tables.dialect import Dialect
from isl_envs.tables.files import read_table

MODEL_FILE = "model.npz"


def predict_file(
    model: Path, file: Path, dialect: Dialect, probabilities: bool
) -> tuple[pd.DataFrame, list[str]]:
    """A row of predictions for each row that is not blank, and notes on how the file was read."""
    path = model / MODEL_FILE if model.is_dir() else model
    network, (header, _) = Network.load(path), storage.read(path)
    trained_on = list(map(str, header.get("columns", network.columns)))
    text = {item.column for item in network.inputs if item.text}
    table = read_table(
        file,
        replace(dialect, missing=[*dialect.missing, *map(str, header.get("missing", ()))]),
        text=text,
        numbers={*network.columns} - text,
        only=network.columns,
        names=[trained_on, [name for name in trained_on if name != network.target]],
    )
    if absent := [name for name in network.columns if name not in table.columns]:
        advice = (
            "" if table.has_header else " Without a header, give all the training file's columns."
        )
        raise ValueError(
            f"{file} lacks {', '.join(map(repr, absent))}, which the model needs.{advice}"
        )

    notes, rows = table.notes, pd.DataFrame(table.columns, index=table.lines)
    for name, cells in table.columns.items():
        if blank := int((cells == "").sum() if name in text else np.isnan(cells).sum()):
            notes.append(f"{name!r} is missing in {blank:,} rows.")
        seen = header.get("levels", {}).get(name)
        if seen and (new := sorted({*cells} - {*seen, ""})):
            notes.append(
                f"Warning: {name!r} has values that training never saw, such as {new[0]!r}."
            )

    predicted = network.predict(rows)
    if predicted.dtype.kind == "U":
        predicted = pd.Series(predicted).map(storage.as_text).to_numpy()
    predictions = pd.DataFrame({storage.as_text(network.target): predicted})
    if probabilities:
        predictions[[f"P({name})" for name in network.output_names]] = network.predict_proba(rows)
    return predictions, notes
