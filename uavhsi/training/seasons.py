"""Which season each row of a spectra table belongs to."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from uavhsi.arrays import Ints
from uavhsi.engine.seasons import DATE, FLIGHT, SENSOR, Season, label_key
from uavhsi.errors import InputError
from uavhsi.estimators.folds import group_codes
from uavhsi.io.tables import cells
from uavhsi.io.tables.spectra_tables import Spectra

#: Dates with fewer rows than this, typically, are the days of one campaign and not seasons.
_FEWEST_ROWS = 5


class Seasons(NamedTuple):
    #: The column that the user named, or empty if flights or dates tell the seasons apart.
    column: str
    #: Each row's index in `known`.
    codes: Ints
    known: tuple[Season, ...]


def stated(spectra: Spectra, name: str) -> pd.Series:
    """A column as text, which is empty where a cell is, or where the table lacks the column."""
    found = [column for column in spectra.fields if cells.key(column) == cells.key(name)]
    if not found:
        return pd.Series("", range(len(spectra.values)))
    column = spectra.fields[name if name in found else found[0]].reset_index(drop=True)
    text = column.astype("string").fillna("").str.strip()
    return text.str.removesuffix(".0").str.removesuffix(" 00:00:00").astype(str)


def find_seasons(spectra: Spectra, column: str | None) -> Seasons:
    """By the column that was named; or else by the flights, or the dates, that the rows state."""
    origins = pd.DataFrame({name: stated(spectra, name) for name in (FLIGHT, DATE, SENSOR)})
    named = ""
    if column is not None and (column.strip().lower() != "none" or column in spectra.fields):
        named = str(spectra.column(column).name)
        labels = stated(spectra, named)
        if blank := (labels == "").sum():
            raise InputError(f"{spectra.name}: '{named}' is empty in {blank} rows. Fill it in.")
    elif column is not None:
        labels = pd.Series("", origins.index)
    elif origins[FLIGHT].any():
        labels = origins[FLIGHT].where(origins[FLIGHT] != "", origins[DATE])
    elif origins[DATE].value_counts().median() >= _FEWEST_ROWS:
        labels = origins[DATE]
    else:
        labels = pd.Series("", origins.index)
        origins[DATE] = ""
    codes = group_codes(labels.map(label_key), len(labels))
    known = []
    for number, rows in origins.groupby(codes):
        flights, dates, sensors = (tuple(sorted(set(rows[name]) - {""})) for name in origins)
        name = labels[np.argmax(codes == number)]
        if not named and name and len(dates) == 1:
            name = dates[0]  # which says more than a fingerprint
        known.append(Season(name, flights, dates, sensors))
    return Seasons(named, codes, tuple(known))
