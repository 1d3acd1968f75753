"""A model over the rows of a table."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats, PathLike
from uavhsi.engine.applicability import Scatter
from uavhsi.engine.model import Model, load_model
from uavhsi.engine.plan import Program
from uavhsi.errors import notice
from uavhsi.io.tables import cells
from uavhsi.io.tables.reading import Table
from uavhsi.io.tables.spectra_tables import MASK, Spectra, load_spectra, paired


def on_tables(
    model: Model, spectra: Spectra, second: Table | None, steps: Any = None
) -> tuple[Program, Floats]:
    """The model's program, and the checked (samples, bands) values that it runs on."""
    dates = [spectra, *([] if second is None else [paired(spectra, load_spectra(second))])]
    program = model.program(*dates, steps=steps)
    for date in dates:
        model.check_values(date.values, date.name)
    return program, np.hstack(
        [
            np.where((date.values == 0).all(axis=1, keepdims=True), np.nan, date.values)
            for date in dates
        ]
    )


def predict(model: Model | PathLike, table: Table, *, second: Table | None = None) -> pd.DataFrame:
    """The table with ``predicted``, its 90% interval (``lower``, ``upper``) and ``applicable``.

    A row that is unlike every training sample is not applicable, but keeps its prediction.

    Args:
        second: The same samples at the later date, for a model that takes two.
    """
    model, spectra = load_model(model), load_spectra(table)
    program, values = on_tables(model, spectra, second)
    if MASK in spectra.fields and (spectra.fields[MASK] != model.mask).any():
        notice(
            f"{spectra.name} was extracted with another mask than the training samples "
            f"({model.mask or 'none'})."
        )
    added: dict[str, Any]
    if judge := model.judge(spectra.wavelengths):
        predicted, lower, upper, applicable, dissimilarity, _ = judge.around(
            program, Scatter(), False
        )(values).T
        added = {
            "predicted": predicted,
            "lower": lower,
            "upper": upper,
            "applicable": applicable == 1,
            "dissimilarity": dissimilarity,
        }
        if outside := np.sum(applicable == 0):
            notice(f"{outside} rows are unlike every training sample. See 'applicable'.")
    else:
        added = dict(
            zip(
                ["predicted", *(output.name for output in model.plan.outputs[1:])],
                program(values).T,
            )
        )
    if missing := np.isnan(added["predicted"]).sum():
        notice(
            f"{missing} rows lack a needed band or give an undefined value, and have no prediction."
        )
    return replace(spectra, fields=cells.with_columns(spectra.fields, added)).table
