"""What a spectra table says of where each row comes from."""

import pandas as pd

from uavhsi.engine.seasons import plain_label
from uavhsi.io.tables import cells
from uavhsi.io.tables.spectra_tables import FLIGHT, SENSOR, Spectra

DATE = "date"
#: A calendar date in any usual order, perhaps with a time after it.
_CALENDAR = r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d{4}|\d\d?\.\d\d?\.\d{4})(?:[ T].*)?"


def origins(spectra: Spectra, season_column: str = "") -> pd.DataFrame:
    """For each row, the fields of an `Origin` as text, which is empty where nothing is stated."""
    fields = spectra.fields.reset_index(drop=True)
    date = _stated(fields, DATE)
    return pd.DataFrame(
        {
            "flight": _stated(fields, FLIGHT),
            "date": date if date.any() else _calendar_dates(fields),
            "sensor": _stated(fields, SENSOR),
            "season": _stated(fields, season_column),
        }
    )


def _stated(fields: pd.DataFrame, name: str) -> pd.Series:
    alike = [column for column in fields if name and cells.key(column) == cells.key(name)]
    if not alike:
        return pd.Series("", fields.index)
    return _text(fields[name if name in alike else alike[0]])


def _text(column: pd.Series) -> pd.Series:
    return column.astype("string").fillna("").astype(str).map(plain_label)


def _calendar_dates(fields: pd.DataFrame) -> pd.Series:
    """The one column that holds dates, whatever its name. Of several, any may be a sowing date."""
    texts = [_text(column) for _, column in fields.items() if column.dtype.kind in "OM"]
    dates = [text for text in texts if text.str.fullmatch(_CALENDAR).all()]
    return dates[0] if len(dates) == 1 else pd.Series("", fields.index)
