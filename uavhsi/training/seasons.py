"""Which season each row of a spectra table belongs to."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from uavhsi.arrays import Ints
from uavhsi.engine.origins import origins
from uavhsi.engine.seasons import Season, label_key
from uavhsi.errors import InputError
from uavhsi.estimators.folds import group_codes
from uavhsi.io.tables.spectra_tables import Spectra

#: Dates with fewer rows than this, typically, are the days of one campaign and not seasons.
_FEWEST_ROWS = 5


class Seasons(NamedTuple):
    #: The column that the user named, or empty if flights or dates tell the seasons apart.
    column: str
    #: Each row's index in `known`.
    codes: Ints
    known: tuple[Season, ...]


def find_seasons(spectra: Spectra, column: str | None) -> Seasons:
    """By the column that was named; or else by the flights, or the dates, that the rows state."""
    is_off = column is not None and column.lower() == "none" and column not in spectra.fields
    named = "" if column is None or is_off else str(spectra.column(column).name)
    stated = origins(spectra, named)
    if named:
        labels = stated["season"]
        blank = (labels == "").sum()
        if blank:
            raise InputError(f"{spectra.name}: '{named}' is empty in {blank} rows. Fill it in.")
    elif stated["flight"].any() and not is_off:
        labels = stated["flight"].where(stated["flight"] != "", stated["date"])
    elif stated["date"].value_counts().median() >= _FEWEST_ROWS and not is_off:
        labels = stated["date"]
    else:
        labels = pd.Series("", stated.index)
        stated["date"] = ""
    codes = group_codes(labels.map(label_key), len(labels))
    known: list[Season] = []
    for number, rows in stated.groupby(codes):
        flights, dates, sensors = (
            tuple(sorted(set(rows[name]) - {""})) for name in ("flight", "date", "sensor")
        )
        name = labels[np.argmax(codes == number)]
        is_taken = any(season.name in dates for season in known)
        if not named and name and len(dates) == 1 and not is_taken:
            name = dates[0]  # which says more than a fingerprint
        known.append(Season(name, flights, dates, sensors))
    return Seasons(named, codes, tuple(known))
